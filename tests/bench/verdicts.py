"""Is the verdict true? Compiles operator cases with the defaults, and runs each binary that passed on fresh inputs.

Run it from the root, as `python -m tests.bench.verdicts FOLDER`. It prints a line for each case, and exits with 1 if a
binary that passed is wrong. A case that passed is judged here by NumPy alone, and not by the product's meter.
"""

import argparse
import collections
import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from tests.bench import emulate, toolchain_environment
from tests.support.service import Service


def judge(binary, fresh, precision):
    """In the toolchain's environment."""
    right_db, right_share = (25, 0.95) if precision == "fp16" else (20, 0.9)
    arrays = np.load(fresh)
    inputs, wanted = ([arrays[key] for key in arrays if key.startswith(kind)] for kind in ("in_", "out_"))
    verdicts = []
    for golden, output in zip(wanted, emulate.outputs(binary, inputs), strict=True):
        expected, found = golden.astype(float).ravel(), output.astype(float).ravel()
        if golden.dtype.kind != "f":
            share = np.mean(expected == found) if golden.size else 1
            verdicts.append((share >= right_share, f"{share:.0%} equal"))
        else:
            same = (expected == found) | (np.isnan(expected) & np.isnan(found))
            noise = np.linalg.norm((expected - found)[~same])
            decibels = 20 * np.log10(np.linalg.norm(expected[np.isfinite(expected)]) / noise) if noise != 0 else np.inf
            verdicts.append((decibels >= right_db, f"{decibels:.0f} dB"))
    print(f"{'right' if all(right for right, _ in verdicts) else 'WRONG'}: {', '.join(text for _, text in verdicts)}")


def try_case(service, model, precision):
    out = model.with_suffix(".out")
    flags = [] if precision == "fp16" else ["--precision", precision, "--calibration", "random"]
    done = service.cli("compile", model, "--soc", "SM8650", *flags, "-o", out, "--json", status=None)
    (target,) = json.loads(done.stdout)["targets"]
    if done.returncode:
        line = f"{target['diagnosis']['cause']}: {target['diagnosis']['summary']}"
    else:
        binary = out / "SM8650" / target["report"]["binary"]
        command = [sys.executable, "-m", __spec__.name, "--judge", binary, model.with_suffix(".fresh.npz"), precision]
        judged = subprocess.run(command, env=toolchain_environment.ENVIRONMENT, cwd=out, capture_output=True, text=True)
        line = judged.stdout.splitlines()[-1] if judged.returncode == 0 else f"WRONG: {judged.stderr[-200:]!r}"
    print(f"{model.name}\t{line}", flush=True)
    return model.suffix, line.partition(":")[0]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--executorch", type=int, default=100, help="how many of its cases")
    parser.add_argument("--onnx", type=int, default=100, help="how many of its operators")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--precision", default="fp16", help="another is calibrated on seeded values")
    flags = parser.parse_args()
    # It takes seconds to import.
    from tests.bench import operator_cases

    folder = flags.folder.absolute()
    folder.mkdir(parents=True, exist_ok=True)
    models = operator_cases.save_executorch(folder, flags.executorch, flags.seed)
    models += operator_cases.save_onnx(folder, flags.onnx, flags.seed) if flags.onnx else []
    with Service(folder, farm=None) as service, ThreadPoolExecutor(2) as pool:
        counts = collections.Counter(pool.map(lambda model: try_case(service, model, flags.precision), models))
    for (suffix, outcome), count in sorted(counts.items()):
        print(f"{count:4} {suffix:6} {outcome}")
    return any(outcome == "WRONG" for _, outcome in counts)


if __name__ == "__main__":
    sys.exit(judge(*map(Path, sys.argv[2:4]), sys.argv[4]) if sys.argv[1:2] == ["--judge"] else main())
