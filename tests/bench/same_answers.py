"""Compiles the zoo's models by the tuned path and by upstream's plain one, and compares their emulator outputs.

Run it from the root, as `python -m tests.bench.same_answers FOLDER`. The folder may be the zoo's. It keeps the models
and each cell's result, so a second run with the same toolchain does only what is missing.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np

from tests.bench import emulate, zoo
from tests.bench.toolchain_environment import ENVIRONMENT


def _compile(files: Path, precision: str, inputs: dict[str, Any], folder: Path, *, tuned: bool) -> tuple[Any, float]:
    """Gives the finished step, and the CPU time of quantizing and compiling."""
    from hexforge_toolchain import toolchain

    from tests.workers.toolchains import workbench

    tensors = [workbench.tensor(name, *array.shape, dtype=str(array.dtype)) for name, array in inputs.items()]
    graph = workbench.graph(next(files.glob("model.*")), tensors, files / "calibration.npz")
    folder.mkdir()
    start = time.process_time()
    with mock.patch.object(toolchain, "is_tuned", lambda: tuned):
        done = workbench.Workbench(folder).build(graph, precision).succeeded()
    return done, time.process_time() - start


def _compare(files: Path, precision: str) -> zoo.Json:
    from hexforge_toolchain import tasks

    tasks.warm()
    inputs = dict(np.load(files / "held_out.npz"))
    if (files / "model.onnx").exists():
        import onnx

        inputs = {value.name: inputs[value.name] for value in onnx.load(files / "model.onnx").graph.input}
    with tempfile.TemporaryDirectory() as scratch:
        # The tuned path goes first, so that only the plain one can gain from PyTorch's own caches.
        tuned, tuned_seconds = _compile(files, precision, inputs, Path(scratch) / "tuned", tuned=True)
        plain, plain_seconds = _compile(files, precision, inputs, Path(scratch) / "plain", tuned=False)
        layers = {(done.folder / "layers.json").read_text() for done in (tuned, plain)}
        return {
            "sameOutputs": emulate.same(*(emulate.outputs(done.binary, [*inputs.values()]) for done in (tuned, plain))),
            "sameReport": len(layers) == 1 and tuned.report["fallbacks"] == plain.report["fallbacks"],
            "tunedCpuSeconds": tuned_seconds,
            "plainCpuSeconds": plain_seconds,
        }


def _run_cell(folder: Path, model: zoo.Model, precision: str, result: Path) -> None:
    """In a process of its own, which gets QNN's libraries and gives its memory back."""
    files = zoo.exported(model, folder)
    command = [sys.executable, "-m", __spec__.name, files, "--cell", precision, result]
    with result.with_suffix(".log").open("wb") as log:
        if subprocess.run(command, env={**ENVIRONMENT, "OMP_NUM_THREADS": "1"}, stdout=log, stderr=log).returncode:
            raise SystemExit(f"{result.stem} failed: see {log.name}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", default="", help="run only the cells whose name holds this, such as vit-fp16")
    parser.add_argument("--cell", nargs=2, help=argparse.SUPPRESS)
    options = parser.parse_args()
    folder = options.folder.resolve()
    if options.cell:
        precision, result = options.cell
        Path(result).write_text(json.dumps(_compare(folder, precision)))
        return
    describe = "from hexforge_toolchain import toolchain; print(toolchain.describe()['fingerprint'][:12], end='')"
    answers = folder / "answers" / subprocess.check_output([sys.executable, "-c", describe], env=ENVIRONMENT, text=True)
    answers.mkdir(parents=True, exist_ok=True)
    print("| Model | Precision | Plain | Tuned | Outputs | Layers and fallbacks |\n" + "|---" * 6 + "|")
    differs = False
    for model, precision in [(each, name) for each in zoo.MODELS for name in each.precisions]:
        path = answers / f"{model.key}-{precision}.json"
        if options.only in path.stem and not path.exists():
            _run_cell(folder, model, precision, path)
        if path.exists():
            cell = json.loads(path.read_text())
            verdicts = ["same" if cell[key] else "DIFFERENT" for key in ("sameOutputs", "sameReport")]
            seconds = [f"{cell[key]:.0f} s" for key in ("plainCpuSeconds", "tunedCpuSeconds")]
            print(f"| {' | '.join([model.title, f'`{precision}`', *seconds, *verdicts])} |", flush=True)
            differs |= "DIFFERENT" in verdicts
    sys.exit(differs)


if __name__ == "__main__":
    main()
