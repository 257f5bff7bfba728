"""Stands in for hexforge_toolchain.tasks: a compile that takes no CPU, and whose binary follows from its model."""

import contextlib
import time
from pathlib import Path

# While a test keeps this file, no compile ends, and each holds its bytes in memory.
HOLD = Path(__file__).parents[2] / "hold"


def warm():
    pass


def run(task, inputs, outputs, set_stage, *, again):
    set_stage("pretending to compile")
    print("compiling")
    time.sleep(0.2)
    with contextlib.suppress(FileNotFoundError):
        while True:
            _held = HOLD.read_bytes()
            time.sleep(0.02)
    [model] = inputs.rglob("*.onnx")
    (outputs / "model_ctx.onnx").write_bytes(b"compiled " + model.read_bytes())
    return {"files": [{"name": "model_ctx.onnx"}], "compile": {"partitions": 1}}
