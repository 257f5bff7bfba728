"""AffineGrid(theta)  ->  MatMul(the constant places of an image, Transpose(theta))"""

from typing import Any

import numpy as np

from hexforge_toolchain.rewrites.onnx.replacement import Replacement, each_node

REASON = "QNN has no AffineGrid."


def _wanted(node: Any) -> bool:
    return bool(node.op_type == "AffineGrid")


def _build(op: Replacement) -> str:
    batch, _, *sizes = op.argument("size")
    if op.argument("align_corners"):
        axes = [np.linspace(-1, 1, size) for size in sizes]
    else:
        axes = [(2 * np.arange(size) + 1) / size - 1 for size in sizes]
    # The last axis gives the first coordinate.
    places = np.stack([*np.meshgrid(*axes, indexing="ij")[::-1], np.ones(sizes)], -1).reshape(1, -1, len(sizes) + 1)
    return op.reshape(op("MatMul", places, op.transpose(op.x, [0, 2, 1])), [batch, *sizes, len(sizes)])


applies, apply = each_node(_wanted, _build)
