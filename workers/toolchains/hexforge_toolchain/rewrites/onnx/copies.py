"""Dropout(x), Sum(x), a reduction of no axes  ->  x, and LogSoftmax(x) of one class  ->  x - x"""

from typing import Any

from hexforge_toolchain.formats.onnx import nodes
from hexforge_toolchain.rewrites.onnx.replacement import Replacement, each_node

REASON = "These have nothing to work out, but QNN refuses them or gets them wrong."
_OF_MANY = ("Sum", "Mean", "Max", "Min")
_REDUCTIONS = ("ReduceSum", "ReduceMean", "ReduceMax", "ReduceMin", "ReduceProd")


def _wanted(node: Any) -> bool:
    if node.op_type in _REDUCTIONS:
        return bool(nodes.attribute(node, "noop_with_empty_axes"))
    return node.op_type in ("Dropout", "LogSoftmax") or (node.op_type in _OF_MANY and len(node.input) == 1)


def _build(op: Replacement) -> str | None:
    if op.node.op_type == "LogSoftmax":
        # Before opset 13 it takes all the axes from that one on.
        by_axis = op.values.schema(op.node).since_version >= 13 and op.values.has_shape(op.x)
        return op("Sub", op.x, op.x) if by_axis and op.values.shape(op.x)[op.argument("axis", -1)] == 1 else None
    return None if op.argument("training_mode") or op.argument("axes") else op.x


applies, apply = each_node(_wanted, _build)
