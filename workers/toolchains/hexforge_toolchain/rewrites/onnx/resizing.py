"""Resize(x)  ->  along each axis, Gather the nearest values, or a weighted sum of the gathered neighbours

The indices and weights are what ONNX Runtime's own Resize gives for one axis on the CPU.
"""

import math
from typing import Any

import numpy as np
from onnx import helper, numpy_helper

from hexforge_toolchain.rewrites.onnx import windows
from hexforge_toolchain.rewrites.onnx.replacement import Replacement, each_node
from hexforge_toolchain.runtimes.onnxruntime import provider
from hexforge_toolchain.samples import Array

REASON = "QNN resizes wrongly, or not at all, with these modes or scales."
_INTERPOLATES_RIGHT = ("half_pixel", "pytorch_half_pixel", "align_corners", "asymmetric")
# Finding the weights takes memory by the square of an axis.
_LONGEST_INTERPOLATED = 4096


def _wanted(node: Any) -> bool:
    return bool(node.op_type == "Resize")


def _build(op: Replacement) -> str | None:
    shape, resized = op.values.shape(op.x), op.values.shape(op.node.output[0])
    if op.argument("coordinate_transformation_mode") == "tf_crop_and_resize":
        return None
    axes = [axis % len(shape) for axis in op.argument("axes", range(len(shape)))]
    scales = dict(zip(axes, op.argument("scales") or [], strict=False))
    if (policy := op.argument("keep_aspect_ratio_policy", "stretch")) != "stretch" and not scales:
        ratios = [size / shape[axis] for axis, size in zip(axes, op.argument("sizes"), strict=True)]
        scales = dict.fromkeys(axes, min(ratios) if policy == "not_larger" else max(ratios))
    whole = all(math.isclose(shape[axis] * scale, resized[axis], rel_tol=1e-6) for axis, scale in scales.items())
    if whole and _is_right(op, shape, resized):
        return None
    # Asked for one such axis alone, ONNX Runtime would only copy it.
    if any(shape[axis] == resized[axis] and scale != 1 for axis, scale in scales.items()):
        return None
    x = op.x
    for axis, (old, new) in enumerate(zip(shape, resized, strict=True)):
        if old == new:
            continue
        if op.argument("mode", "nearest") == "nearest":
            indices = _on_cpu(op, np.arange(old)[:, None], new, scales.get(axis))
            x = op("Gather", x, indices.ravel().astype(np.int64), axis=axis)
        elif max(old, new) > _LONGEST_INTERPOLATED:
            return None
        else:
            weights = _on_cpu(op, np.eye(old), new, scales.get(axis)).astype(np.float64)
            places = np.argsort(weights == 0, 1, kind="stable")[:, : np.count_nonzero(weights, 1).max()]
            x = windows.combine(op, x, axis, places, np.take_along_axis(weights, places, 1))
    return x


def _is_right(op: Replacement, shape: list[int], resized: list[int]) -> bool:
    """On QNN, for scales that give whole sizes."""
    nearest = op.argument("mode", "nearest") == "nearest"
    if shape[:2] != resized[:2]:
        return False
    if op.values.schema(op.node).since_version < 11:
        return bool(nearest)
    coordinates = op.argument("coordinate_transformation_mode", "half_pixel")
    if coordinates == "pytorch_half_pixel" and any(old > new == 1 for old, new in zip(shape, resized, strict=True)):
        return False
    if not nearest:
        return coordinates in _INTERPOLATES_RIGHT and len(shape) < 5 and not op.argument("antialias")
    rounding = op.argument("nearest_mode", "round_prefer_floor")
    if coordinates not in ("half_pixel", "align_corners"):
        return (coordinates, rounding) == ("asymmetric", "floor")
    ties = any(_has_ties(coordinates, old, new) for old, new in zip(shape, resized, strict=True))
    return rounding == "round_prefer_ceil" or (rounding == "round_prefer_floor" and not ties)


def _has_ties(coordinates: str, old: int, new: int) -> bool:
    """Whether a new element lies midway between two old ones."""
    if coordinates == "half_pixel":
        return any((2 * at + 1) * old % (2 * new) == 0 for at in range(new))
    return any(2 * at * (old - 1) % (2 * (new - 1)) == new - 1 for at in range(1, new))


def _on_cpu(op: Replacement, columns: Array, size: int, scale: float | None) -> Array:
    """Resizes each column as the node does one axis."""
    schema = op.values.schema(op.node)
    given, target = (
        ("scales", np.array([scale, 1], np.float32)) if scale else ("sizes", np.array([size, columns.shape[1]]))
    )
    # Before opset 13 these are not optional.
    constants: dict[str, Array] = (
        dict.fromkeys(("roi", "scales"), np.zeros(0, np.float32)) if schema.since_version == 11 else {}
    )
    constants |= {"X": columns.astype(np.float32), given: target}
    node = helper.make_node("Resize", [each.name if each.name in constants else "" for each in schema.inputs], ["Y"])
    node.attribute.extend(each for each in op.node.attribute if each.name not in ("axes", "keep_aspect_ratio_policy"))
    tensors = [numpy_helper.from_array(array, name) for name, array in constants.items()]
    graph = helper.make_graph([node], "resize", [], [helper.make_empty_tensor_value_info("Y")], tensors)
    model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", schema.since_version)])
    result: Array = provider.cpu_session(model.SerializeToString(), provider.session_options()).run(None, {})[0]
    return result


applies, apply = each_node(_wanted, _build)
