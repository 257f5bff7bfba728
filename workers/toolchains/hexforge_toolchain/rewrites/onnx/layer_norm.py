"""LayerNormalization<axis = 1>(x)  ->  Reshape(LayerNormalization<axis = -1>(Reshape(x))), and so for an RMS norm

Its mean and inverse deviation, if they are read, get nodes of their own.
"""

import math
from typing import Any

from hexforge_toolchain.formats.onnx import nodes
from hexforge_toolchain.rewrites.onnx.replacement import Replacement, each_node

REASON = "QNN's layer and RMS norms take only the last axis, and give only one output."


def _wanted(node: Any) -> bool:
    is_norm = node.op_type in ("LayerNormalization", "RMSNormalization")
    return is_norm and (nodes.attribute(node, "axis", -1) != -1 or len(node.output) > 1)


def _build(op: Replacement) -> list[str] | None:
    shape, epsilon = op.values.shape(op.x), op.argument("epsilon", 1e-5)
    axis = op.argument("axis", -1) % len(shape)
    if axis == len(shape) - 1 and len(op.node.output) == 1:
        return None
    size = math.prod(shape[axis:])
    weights = [op.reshape(op("Expand", name, shape[axis:]), [size]) for name in op.node.input[1:] if name]
    flat = op.reshape(op.x, [*shape[:axis], size])
    normal = op.reshape(op(op.node.op_type, flat, *weights, epsilon=epsilon), shape)
    if op.read.isdisjoint(op.node.output[1:]):
        return [normal]
    mean = op("ReduceMean", flat, axes=[axis])
    centred = op("Sub", flat, mean)
    deviation = op("Sqrt", op("Add", op("ReduceMean", op("Mul", centred, centred), axes=[axis]), epsilon))
    reduced = shape[:axis] + [1] * (len(shape) - axis)
    return [normal, op.reshape(mean, reduced), op.reshape(op("Div", 1.0, deviation), reduced)]


applies, apply = each_node(_wanted, _build)
