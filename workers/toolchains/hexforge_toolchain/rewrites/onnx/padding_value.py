"""Pad(x, 30)  ->  Pad(x, 0) + a constant that is 30 on the border and 0 within"""

import math
from typing import Any

import numpy as np

from hexforge_toolchain.formats.onnx import nodes
from hexforge_toolchain.rewrites import mask_fill
from hexforge_toolchain.rewrites.onnx.replacement import Replacement, each_node

REASON = "A quantized Pad keeps the range of its input, which clips its value."


def _wanted(node: Any) -> bool:
    return node.op_type == "Pad" and nodes.attribute(node, "mode", b"constant") == b"constant" and any(node.input[2:3])


def _build(op: Replacement) -> str | None:
    _, given, value, axes = [*op.node.input, ""][:4]
    if axes or not op.values.varying.isdisjoint((given, value)) or op.values.dtype(op.x).kind != "f":
        return None
    shape, pads, fill = (
        op.values.shape(op.x),
        op.values.constant(given).reshape(2, -1),
        op.values.constant(value).item(),
    )
    # A very low one is a mask's, or is there to lose every maximum, which a clipped one does too.
    if not fill or not mask_fill.fill_for("8a8w") < fill < math.inf or pads.min() < 0:
        return None
    inside = np.zeros(np.where(pads.any(0), shape, 1))
    return op("Add", op("Pad", op.x, given), np.pad(inside, pads.T, constant_values=fill))


applies, apply = each_node(_wanted, _build, at=lambda precision: precision != "fp16")
