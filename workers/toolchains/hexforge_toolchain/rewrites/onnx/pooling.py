"""AveragePool(x), MaxPool(x)  ->  along each axis, Gather each window's elements, and ReduceSum or ReduceMax them"""

from typing import Any

import numpy as np

from hexforge_toolchain.formats.onnx import nodes
from hexforge_toolchain.formats.onnx.model import Model
from hexforge_toolchain.rewrites.driver import Context
from hexforge_toolchain.rewrites.onnx import windows
from hexforge_toolchain.rewrites.onnx.replacement import Replacement, has, replace
from hexforge_toolchain.samples import Array

REASON = "QNN pools wrongly where windows pass the edge in some ways, and has no dilated pooling and no maximum in 3D."


def applies(model: Model, _context: Context) -> bool:
    return has(model, _wanted)


def apply(model: Model, _context: Context) -> list[Any]:
    return replace(model, _wanted, _build)


def _wanted(node: Any) -> bool:
    if node.op_type not in ("AveragePool", "MaxPool") or nodes.attribute(node, "auto_pad", b"NOTSET") != b"NOTSET":
        return False
    overhangs = node.op_type == "AveragePool" and nodes.attribute(node, "ceil_mode", 0)
    return bool(overhangs) or _is_lacking(node) or _is_padded_widely(node)


def _is_lacking(node: Any) -> bool:
    in_3d = node.op_type == "MaxPool" and len(nodes.attribute(node, "kernel_shape")) > 2
    return in_3d or max(nodes.attribute(node, "dilations", [1])) > 1


def _is_padded_widely(node: Any) -> bool:
    if node.op_type == "MaxPool" and max(nodes.attribute(node, "strides", [1])) == 1:
        return False
    sizes = nodes.attribute(node, "kernel_shape") * 2
    return any(2 * pad >= size for pad, size in zip(nodes.attribute(node, "pads", []), sizes, strict=False))


def _build(op: Replacement) -> str | None:
    shape, pooled = op.values.shape(op.x), op.values.shape(op.node.output[0])
    axes = {axis: _windows(op, axis - 2, shape[axis], pooled[axis]) for axis in range(2, len(shape))}
    overhangs = any(not in_padded.all() for _, in_padded in axes.values())
    if not (overhangs or _is_lacking(op.node) or _is_padded_widely(op.node)):
        return None
    x = op.x
    for axis, (places, in_padded) in axes.items():
        inside = (places >= 0) & (places < shape[axis])
        if not inside.any(1).all():
            return None
        # A place outside the tensor repeats one of its window, which changes no maximum.
        stand_ins = np.take_along_axis(places, inside.argmax(1, keepdims=True), 1)
        counted = in_padded if op.argument("count_include_pad") else inside
        weights = None if op.node.op_type == "MaxPool" else inside / counted.sum(1, keepdims=True)
        x = windows.combine(op, x, axis, np.where(inside, places, stand_ins), weights)
    return x


def _windows(op: Replacement, index: int, length: int, count: int) -> tuple[Array, Array]:
    """A row of places for each window along one axis, and whether each lies in the tensor or its padding."""
    kernel = op.argument("kernel_shape")
    stride, dilation = (op.argument(name, [1] * len(kernel))[index] for name in ("strides", "dilations"))
    before, after = op.argument("pads", [0, 0] * len(kernel))[index :: len(kernel)]
    places = np.arange(count)[:, None] * stride + np.arange(kernel[index]) * dilation - before
    return places, places < length + after
