"""LayerNormalization<axis = 1>(x)  ->  Reshape(LayerNormalization<axis = -1>(Reshape(x))), without unread outputs"""

import math
from typing import Any

from hexforge_toolchain.formats.onnx import nodes
from hexforge_toolchain.formats.onnx.model import Model
from hexforge_toolchain.rewrites.driver import Context
from hexforge_toolchain.rewrites.onnx.replacement import Replacement, has, replace

REASON = "QNN's layer norm takes only the last axis, and gives only one output."


def applies(model: Model, _context: Context) -> bool:
    return has(model, _wanted)


def apply(model: Model, _context: Context) -> list[Any]:
    return replace(model, _wanted, _build)


def _wanted(node: Any) -> bool:
    return node.op_type == "LayerNormalization" and (nodes.attribute(node, "axis", -1) != -1 or len(node.output) > 1)


def _build(op: Replacement) -> str | None:
    shape = op.values.shape(op.x)
    axis = op.argument("axis", -1) % len(shape)
    if axis == len(shape) - 1 and len(op.node.output) == 1:
        return None
    size = math.prod(shape[axis:])
    weights = [op.reshape(op("Expand", name, shape[axis:]), [size]) for name in op.node.input[1:] if name]
    flat = op.reshape(op.x, [*shape[:axis], size])
    return op.reshape(op("LayerNormalization", flat, *weights, epsilon=op.argument("epsilon", 1e-5)), shape)
