"""Pow(x, 2)  ->  Pow(x, 2.0)"""

from typing import Any

import onnx

from hexforge_toolchain.formats.onnx import nodes
from hexforge_toolchain.formats.onnx.model import Model
from hexforge_toolchain.rewrites.driver import Context
from hexforge_toolchain.rewrites.onnx.replacement import Replacement, has, replace

REASON = "QNN takes no integer exponent for a float."


def applies(model: Model, _context: Context) -> bool:
    stored = nodes.stored(model.proto.graph)
    floats = {name for name, tensor in stored.items() if tensor and tensor.data_type == onnx.TensorProto.FLOAT}
    return has(model, lambda node: _wanted(node) and node.input[1] not in floats)


def apply(model: Model, _context: Context) -> list[Any]:
    return replace(model, _wanted, _build)


def _wanted(node: Any) -> bool:
    return bool(node.op_type == "Pow")


def _build(op: Replacement) -> str | None:
    dtype, exponent = op.values.dtype(op.x), op.node.input[1]
    if dtype.kind != "f" or op.values.dtype(exponent).kind != "i" or exponent in op.values.varying:
        return None
    return op("Pow", op.x, op.values.constant(exponent).astype(dtype))
