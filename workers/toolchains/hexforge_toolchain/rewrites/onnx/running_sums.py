"""CumSum<reverse = 1, exclusive = 1>(x)  ->  a plain CumSum of x, reversed and moved on by one"""

from typing import Any

import numpy as np

from hexforge_toolchain.formats.onnx import nodes
from hexforge_toolchain.rewrites.onnx.replacement import Replacement, each_node

REASON = "QNN's running sum goes only forwards, and always counts the element itself."


def _wanted(node: Any) -> bool:
    return node.op_type == "CumSum" and any(nodes.attribute(node, name) for name in ("exclusive", "reverse"))


def _build(op: Replacement) -> str:
    x, shape = op.x, op.values.shape(op.x)
    axis = op.values.constant(op.node.input[1]).item() % len(shape)
    order = np.arange(shape[axis])[:: -1 if op.argument("reverse") else 1]
    if op.argument("exclusive"):
        zeros = np.zeros([*shape[:axis], 1, *shape[axis + 1 :]], op.values.dtype(x))
        x = op("Gather", op("Concat", x, zeros, axis=axis), np.append(shape[axis], order[:-1]), axis=axis)
    else:
        x = op("Gather", x, order, axis=axis)
    sums = op("CumSum", x, np.array(axis))
    return op("Gather", sums, order, axis=axis) if op.argument("reverse") else sums


applies, apply = each_node(_wanted, _build)
