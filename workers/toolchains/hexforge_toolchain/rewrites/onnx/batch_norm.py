"""BatchNormalization(x, scale, bias, mean, variance), where an input decides one of them  ->  its formula"""

from typing import Any

from hexforge_toolchain.formats.onnx import nodes
from hexforge_toolchain.rewrites.onnx.replacement import Replacement, each_node

REASON = "QNN's batch norm takes only constant weights and statistics."


def _wanted(node: Any) -> bool:
    return node.op_type == "BatchNormalization" and len(node.output) == 1 and not nodes.attribute(node, "training_mode")


def _build(op: Replacement) -> str | None:
    if op.values.varying.isdisjoint(op.node.input[1:]):
        return None
    by_channel = [-1, *[1] * (len(op.values.shape(op.x)) - 2)]
    _, scale, bias, mean, variance = op.node.input
    factor = op("Div", scale, op("Sqrt", op("Add", variance, op.argument("epsilon", 1e-5))))
    mean, factor, bias = (op.reshape(name, by_channel) for name in (mean, factor, bias))
    return op("Add", op("Mul", op("Sub", op.x, mean), factor), bias)


applies, apply = each_node(_wanted, _build)
