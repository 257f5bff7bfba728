"""Keeps what the compiler predicts for one model: `python -m tests.bench.estimating.predict FILE NAME PRECISION...`."""

import json
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import torch

from tests.bench.estimating.models import ARCHITECTURES
from tests.workers.toolchains.workbench import SOCS, Workbench, graph, tensor


def _export(name: str, path: Path) -> dict[str, Any]:
    torch.manual_seed(0)
    module, example = ARCHITECTURES[name].make().eval(), ARCHITECTURES[name].example()
    names = [f"inputs_{number}" for number in range(len(example))]
    if path.suffix == ".onnx":
        torch.onnx.export(module, example, path, input_names=names, opset_version=20, dynamo=False)
    else:
        torch.export.save(program := torch.export.export(module, example), path)
        names = list(program.graph_signature.user_inputs)
    arrays = {own: value.numpy() for own, value in zip(names, example, strict=True)}
    np.savez(path.with_name("samples.npz"), **arrays)
    inputs = [tensor(own, *array.shape, dtype=array.dtype.name) for own, array in arrays.items()]
    return graph(path, inputs, path.with_name("samples.npz"))


def _predict(bench: Workbench, model: dict[str, Any], precision: str) -> dict[str, Any]:
    if precision != "fp16":
        if "failure" in (done := bench.quantize(model, precision)).result:
            return {"withheld": "It could not be quantized."}
        model = model | {"model": str(done.folder / f"quantized{Path(model['model']).suffix}")}
    # The published times are of binaries without our repairs, and those for fp16's accuracy cost cycles.
    options = {"precision": precision, "noRepair": precision == "fp16"}
    done = bench.run(estimate={"graphs": [model], "socs": [SOCS["QCS9100"]], "options": options})
    return done.result.get("estimate", {"withheld": "It could not be compiled."})


def main(file: Path, name: str, precisions: list[str]) -> None:
    """The file's name says which format to go through: `NAME.onnx.json` or `NAME.pt2.json`."""
    with tempfile.TemporaryDirectory() as folder:
        bench = Workbench(Path(folder))
        model = _export(name, bench.folder / f"model{file.suffixes[-2]}")
        found = {precision: _predict(bench, model, precision) for precision in precisions}
    file.write_text(json.dumps({"kind": ARCHITECTURES[name].kind, "estimates": found}))


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2], sys.argv[3:])
