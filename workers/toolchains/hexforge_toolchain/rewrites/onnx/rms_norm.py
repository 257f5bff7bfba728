"""x / Sqrt(ReduceMean(x * x) + epsilon) along the last axis  ->  SimplifiedLayerNormalization(x)"""

from typing import Any

import numpy as np

from hexforge_toolchain.formats.onnx.model import Model
from hexforge_toolchain.formats.onnx.values import Values
from hexforge_toolchain.rewrites.driver import Context
from hexforge_toolchain.rewrites.onnx.replacement import Replacement, replace

REASON = "The squares in an RMS norm overflow fp16, but not within the NPU's own operator for it."


def applies(model: Model, context: Context) -> bool:
    operators = {node.op_type for node in model.proto.graph.node}
    return context.settings.precision == "fp16" and operators >= {"ReduceMean", "Sqrt"}


def apply(model: Model, _context: Context) -> list[Any]:
    return replace(model, lambda node: node.op_type in ("Div", "Mul"), _build)


def _build(op: Replacement) -> str | None:
    values, (x, root) = op.values, op.node.input
    if op.node.op_type == "Mul":
        *one, root = _inputs(values, root, "Reciprocal", "Div") or [""]
        if one and _number(values, one[0]) != 1:
            return None
    (total,) = _inputs(values, root, "Sqrt") or [""]
    mean, epsilon = _inputs(values, total, "Add") or ["", ""]
    square, *_ = _inputs(values, mean, "ReduceMean") or [""]
    base, other = _inputs(values, square, "Pow", "Mul") or ["", ""]
    if not base or _number(values, epsilon) is None or _uncast(values, base) != _uncast(values, x):
        return None
    squares = other == base if values.producers[square].op_type == "Mul" else _number(values, other) == 2
    shape = values.shape(x)
    # After a subtraction it is a layer norm, which ONNX Runtime fuses whole.
    if not squares or values.shape(mean) != [*shape[:-1], 1] or len(shape) > 4 or _inputs(values, x, "Sub"):
        return None
    return op("SimplifiedLayerNormalization", x, np.ones(shape[-1]), axis=-1, epsilon=_number(values, epsilon))


def _inputs(values: Values, name: str, *operators: str) -> list[str]:
    """Those of the node that gives this tensor, if it is one of these operators."""
    node = values.producers.get(name)
    return list(node.input) if node and node.op_type in operators else []


def _number(values: Values, name: str) -> float | None:
    return None if name in values.varying or values.constant(name).size != 1 else float(values.constant(name).item())


def _uncast(values: Values, name: str) -> str:
    (source,) = _inputs(values, name, "Cast") or [name]
    return source if values.dtype(source) == values.dtype(name) else name
