"""Pad<mode = "edge">(x)  ->  Gather(x, [0, 0, 1, ..., n - 1, n - 1]) along each axis"""

from typing import Any

import numpy as np

from hexforge_toolchain.formats.onnx import nodes
from hexforge_toolchain.formats.onnx.model import Model
from hexforge_toolchain.rewrites.driver import Context
from hexforge_toolchain.rewrites.onnx.replacement import Replacement, has, replace

REASON = "QNN pads wrongly with edge values, cannot wrap around, and cannot reflect in five dimensions."


def applies(model: Model, _context: Context) -> bool:
    return has(model, _wanted)


def apply(model: Model, _context: Context) -> list[Any]:
    return replace(model, _wanted, _build)


def _wanted(node: Any) -> bool:
    return node.op_type == "Pad" and nodes.attribute(node, "mode") not in (None, b"constant")


def _build(op: Replacement) -> str | None:
    x, shape, mode, pads = op.x, op.values.shape(op.x), op.argument("mode"), op.argument("pads")
    if min(pads) < 0 or (mode == "reflect" and len(shape) < 5):
        return None
    axes = op.argument("axes", range(len(shape)))
    for axis, before, after in zip(axes, pads[: len(axes)], pads[len(axes) :], strict=True):
        if before or after:
            x = op("Gather", x, np.pad(np.arange(shape[axis]), (before, after), mode), axis=axis % len(shape))
    return x
