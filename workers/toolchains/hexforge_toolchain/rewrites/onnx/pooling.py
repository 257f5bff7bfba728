"""AveragePool(x), MaxPool(x), LpPool(x)  ->  along each axis, Gather each window's elements, and reduce them"""

from typing import Any, NamedTuple

import numpy as np

from hexforge_toolchain.formats.onnx import nodes
from hexforge_toolchain.rewrites.onnx import norms, windows
from hexforge_toolchain.rewrites.onnx.replacement import Replacement, each_node
from hexforge_toolchain.samples import Array

REASON = "QNN pools wrongly where windows pass the edge in some ways, and lacks dilation, most norms and 3D maxima."


class _Axis(NamedTuple):
    # A row for each window.
    places: Array
    # Whether each lies in the tensor or its padding.
    in_padded: Array
    pads: tuple[int, int]
    # Rounding up would give one more, which starts in the padding.
    drops_a_window: bool


def _wanted(node: Any) -> bool:
    return node.op_type in ("AveragePool", "MaxPool", "LpPool")


def _is_lacking(node: Any) -> bool:
    in_3d = node.op_type == "MaxPool" and len(nodes.attribute(node, "kernel_shape")) > 2
    return in_3d or max(nodes.attribute(node, "dilations", [1])) > 1 or nodes.attribute(node, "p", 2) > 2


def _is_right(op: Replacement, shape: list[int], axes: list[_Axis]) -> bool:
    """On QNN."""
    if _is_lacking(op.node) or any(axis.drops_a_window for axis in axes):
        return False
    padded_widely = any(2 * max(axis.pads) >= axis.places.shape[1] for axis in axes)
    if op.node.op_type == "MaxPool":
        return not padded_widely or max(op.argument("strides", [1])) == 1
    spans_all = op.argument("kernel_shape") == shape[2:] and any(max(axis.pads) for axis in axes)
    return not (padded_widely or spans_all) and all(axis.in_padded.all() for axis in axes)


def _build(op: Replacement) -> str | None:
    if not op.values.has_shape(op.x):
        return None
    shape, pooled = op.values.shape(op.x), op.values.shape(op.node.output[0])
    axes = [_axis(op, index, length, pooled[2 + index]) for index, length in enumerate(shape[2:])]
    if _is_right(op, shape, axes):
        return None
    if op.node.op_type == "LpPool":
        return norms.of_power(op, op.argument("p", 2), [*range(2, len(shape))], lambda x: _pooled(op, x, axes))
    return _pooled(op, op.x, axes)


def _pooled(op: Replacement, x: str, axes: list[_Axis]) -> str:
    shape = op.values.shape(x)
    for axis, (places, in_padded, *_) in enumerate(axes, 2):
        inside = (places >= 0) & (places < shape[axis])
        if not inside.any(1).all():
            raise ValueError("A window holds only padding")
        # A place outside the tensor repeats one of its window, which changes no maximum.
        stand_ins = np.take_along_axis(places, inside.argmax(1, keepdims=True), 1)
        counted = in_padded if op.argument("count_include_pad") else inside
        weights = {"AveragePool": inside / counted.sum(1, keepdims=True), "LpPool": inside * 1.0}.get(op.node.op_type)
        x = windows.combine(op, x, axis, np.where(inside, places, stand_ins), weights)
    return x


def _axis(op: Replacement, index: int, length: int, count: int) -> _Axis:
    kernel = op.argument("kernel_shape")
    stride, dilation = (op.argument(name, [1] * len(kernel))[index] for name in ("strides", "dilations"))
    before, after = op.argument("pads", [0, 0] * len(kernel))[index :: len(kernel)]
    span = (kernel[index] - 1) * dilation + 1
    if (automatic := op.argument("auto_pad", "")).startswith("SAME"):
        missing = max((count - 1) * stride + span - length, 0)
        before = (missing + (automatic == "SAME_LOWER")) // 2
        after = missing - before
    places = np.arange(count)[:, None] * stride + np.arange(kernel[index]) * dilation - before
    drops = bool(op.argument("ceil_mode")) and (count - 1) * stride + span < before + length + after
    return _Axis(places, places < length + after, (before, after), drops)


applies, apply = each_node(_wanted, _build)
