"""Col2Im(patches)  ->  along each axis, Gather the elements that fall on each place, and add them"""

import functools
from typing import Any

import numpy as np

from hexforge_toolchain.rewrites.onnx.replacement import Replacement, each_node
from hexforge_toolchain.samples import Array

REASON = "QNN has no Col2Im."


def _wanted(node: Any) -> bool:
    return bool(node.op_type == "Col2Im")


def _build(op: Replacement) -> str:
    sizes, block = op.argument("image_shape"), op.argument("block_shape")
    shape, rank = op.values.shape(op.node.output[0]), len(sizes)
    places = [_places(op, axis, rank) for axis in range(rank)]
    # Each axis of the block goes beside that of the blocks, and the two become one.
    x = op.reshape(op.x, [shape[0] * shape[1], *block, *(each.shape[1] for each in places)])
    x = op.transpose(x, [0, *(1 + axis + half for axis in range(rank) for half in (0, rank))])
    x = op.reshape(x, [shape[0] * shape[1], *(each.size for each in places)])
    for axis, (size, targets) in enumerate(zip(sizes, places, strict=True), 1):
        sources = [np.flatnonzero(targets == place) for place in range(size)]
        most = max(1, *map(len, sources))
        # A place that fewer fall on takes zeros from past the end.
        table = np.array([np.pad(each, (0, most - len(each)), constant_values=targets.size) for each in sources])
        x = op("Pad", x, pads=[int(at == rank + 1 + axis) for at in range(2 * rank + 2)])
        x = functools.reduce(functools.partial(op, "Add"), (op("Gather", x, column, axis=axis) for column in table.T))
    return op.reshape(x, shape)


def _places(op: Replacement, axis: int, rank: int) -> Array:
    """Where each element of a block falls along one axis, with a column for each block."""
    size, block = op.argument("image_shape")[axis], op.argument("block_shape")[axis]
    stride, dilation = (op.argument(name, [1] * rank)[axis] for name in ("strides", "dilations"))
    before, after = op.argument("pads", [0, 0] * rank)[axis::rank]
    places: Array = np.arange(block)[:, None] * dilation + np.arange(
        -before, size + after - (block - 1) * dilation, stride
    )
    return places


applies, apply = each_node(_wanted, _build)
