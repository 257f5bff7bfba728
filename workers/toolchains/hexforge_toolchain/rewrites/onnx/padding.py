"""Pad<mode = "edge">(x)  ->  Gather(x, [0, 0, 1, ..., n - 1, n - 1]) along each axis

Constant padding that names its axes gets an amount for every axis.
"""

from typing import Any

import numpy as np

from hexforge_toolchain.formats.onnx import nodes
from hexforge_toolchain.rewrites.onnx.replacement import Replacement, each_node

REASON = "QNN pads wrongly with edge values, cannot wrap around or reflect in five dimensions, and takes no axes."


def _wanted(node: Any) -> bool:
    is_constant = nodes.attribute(node, "mode", b"constant") == b"constant"
    return node.op_type == "Pad" and (not is_constant or any(node.input[3:]))


def _build(op: Replacement) -> str | None:
    x, shape, mode, axes = op.x, op.values.shape(op.x), op.argument("mode", "constant"), op.argument("axes")
    pads = np.zeros((2, len(shape)), np.int64)
    pads[:, axes or slice(None)] = np.reshape(op.argument("pads"), (2, -1))
    if mode == "constant":
        return op("Pad", x, pads.ravel(), *filter(None, op.node.input[2:3]))
    if mode == "reflect" and len(shape) < 5 and pads.min() >= 0 and not axes:
        return None
    for axis in np.flatnonzero(pads.any(0)).tolist():
        # What is cut off is gone before the rest is padded.
        start, cut = (-pads[:, axis]).clip(0)
        x = op("Gather", x, np.pad(np.arange(start, shape[axis] - cut), pads[:, axis].clip(0), mode), axis=axis)
    return x


applies, apply = each_node(_wanted, _build)
