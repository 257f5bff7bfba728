"""Hardmax(x)  ->  Cast(Equal(ArgMax(x), [0, 1, ...])), and the last ArgMax(x)  ->  n - 1 - ArgMax(x reversed)"""

import math
from typing import Any

import numpy as np
from onnx import helper

from hexforge_toolchain.formats.onnx import nodes
from hexforge_toolchain.rewrites.onnx.replacement import Replacement, each_node

REASON = "QNN has no Hardmax, and finds only the first of equal extremes."


def _wanted(node: Any) -> bool:
    return node.op_type == "Hardmax" or bool(nodes.attribute(node, "select_last_index"))


def _build(op: Replacement) -> str:
    shape = op.values.shape(op.x)
    if op.node.op_type != "Hardmax":
        axis = op.argument("axis", 0) % len(shape)
        backwards = op("Gather", op.x, np.arange(shape[axis])[::-1], axis=axis)
        found = op(op.node.op_type, backwards, axis=axis, keepdims=op.argument("keepdims", 1))
        return op("Sub", np.array(shape[axis] - 1), found)
    # Before opset 13 it takes all the axes from that one on.
    by_axis = op.values.opset >= 13
    axis = op.argument("axis", -1 if by_axis else 1) % len(shape)
    length = shape[axis] if by_axis else math.prod(shape[axis:])
    found = op("ArgMax", op.reshape(op.x, [math.prod(shape[:axis]), length, -1]), axis=1)
    hot = op("Equal", found, np.arange(length)[:, None])
    return op.reshape(op("Cast", hot, to=helper.np_dtype_to_tensor_dtype(op.values.dtype(op.x))), shape)


applies, apply = each_node(_wanted, _build)
