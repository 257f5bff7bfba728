"""Fits the compiler's predictions to Qualcomm's published times, and writes the fits and their held-out errors.

Run it from the root, as `python -m tests.bench.estimating FOLDER`. The folder keeps each model's predictions, so a
second run compiles only what is missing. Nothing is timed, so a busy machine gives the same figures.
"""

import argparse
import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from tests.bench import zoo
from tests.bench.estimating import fitting, published
from tests.bench.estimating.models import ARCHITECTURES
from tests.bench.toolchain_environment import ENVIRONMENT, ROOT, TOOLCHAIN

_FITS = ROOT / "common/qnn/estimates/fits.toml"
_FEWEST_MODELS = 10
_HEADING = f"""\
# Made by `python -m tests.bench.estimating`. docs/estimates.md has the method.
#
# The times that these are fitted to were measured through ONNX Runtime by Qualcomm Technologies, Inc., and published in
# the perf.yaml files of qai-hub-models {published.VERSION} (BSD-3-Clause).
# The predictions are those of the toolchain {TOOLCHAIN.name}.
#
# An estimate is `ms`, plus the two factors times the cycles and the traffic that the compiler predicts. Of the models
# that were left out in turn, nine in ten were measured between `low` and `high` times that.
"""


@dataclass(frozen=True)
class Point:
    model: str
    precision: str
    estimate: dict[str, Any]
    # By SoC.
    ms: dict[str, float]


def _predict(folder: Path, name: str) -> None:
    if not (file := folder / f"{name}.onnx.json").exists():
        command = [sys.executable, "-m", "tests.bench.estimating.predict", file, name, *published.times(folder, name)]
        with file.with_suffix(".log").open("w") as log:
            subprocess.run(command, env=ENVIRONMENT | {"OMP_NUM_THREADS": "1"}, stdout=log, stderr=log, check=False)


def _points(folder: Path) -> list[Point]:
    points = []
    for name in ARCHITECTURES:
        file = folder / f"{name}.onnx.json"
        estimates = json.loads(file.read_text())["estimates"] if file.exists() else {}
        for precision, ms in sorted(published.times(folder, name).items()):
            points.append(Point(name, precision, estimates.get(precision, {"withheld": "It did not end."}), ms))
    return points


def _fit(soc: str, points: list[Point]) -> tuple[str, list[str]]:
    """Its entry in the file, and its row in the table."""
    ms, models = np.array([point.ms[soc] for point in points]), [point.model for point in points]
    features = np.array([[int(point.estimate[key]) / 1e6 for key in ("cycles", "trafficBytes")] for point in points])
    held_out, is_quantized = fitting.HeldOut.of(features, ms, models), points[0].precision != "fp16"
    by_work = fitting.HeldOut.of(np.array([[point.estimate["multiplyAdds"] / 1e9] for point in points]), ms, models)
    names = ("ms", "ms_per_megacycle", "ms_per_megabyte", "low", "high")
    numbers = zip(names, (*fitting.fit(features, ms), *held_out.bounds), strict=True)
    entry = {"soc": soc, "device": published.DEVICES[soc], "quantized": is_quantized, "models": len(set(models))}
    entry |= {name: round(float(value), 5) for name, value in numbers}
    entry["most_cycles"] = max(int(point.estimate["cycles"]) for point in points)
    count = f"{len(set(models))}" + (f", in {len(points)} builds" if is_quantized else "")
    row = [soc, published.DEVICES[soc], "quantized" if is_quantized else "fp16", count, str(held_out), str(by_work)]
    return "\n[[fit]]\n" + "".join(f"{key} = {json.dumps(value)}\n" for key, value in entry.items()), row


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--no-run", action="store_true", help="only fit what has been predicted")
    parser.add_argument("--page", type=Path, help="a Markdown page whose table to rewrite")
    options = parser.parse_args()
    (folder := options.folder.resolve()).mkdir(parents=True, exist_ok=True)
    points = _points(folder)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        list(pool.map(lambda name: _predict(folder, name), () if options.no_run else ARCHITECTURES))
    points = _points(folder)
    entries, rows = (
        [],
        [["SoC", "Measured on", "Precision", "Models", "The estimate", "Multiply-adds alone"], ["---"] * 6],
    )
    for is_float in True, False:
        kind = [point for point in points if (point.precision == "fp16") == is_float and "cycles" in point.estimate]
        for soc in published.DEVICES:
            if len({point.model for point in kind if soc in point.ms}) >= _FEWEST_MODELS:
                entry, row = _fit(soc, [point for point in kind if soc in point.ms])
                entries.append(entry)
                rows.append(row)
    _FITS.write_text(_HEADING + "".join(entries))
    withheld = [f"{point.model} at {point.precision}" for point in points if "cycles" not in point.estimate]
    text = "\n".join(f"| {' | '.join(row)} |" for row in rows) + f"\n\nWithout an estimate: {', '.join(withheld)}."
    print(text)
    if options.page:
        zoo.rewrite_page(options.page, "errors", text)


if __name__ == "__main__":
    main()
