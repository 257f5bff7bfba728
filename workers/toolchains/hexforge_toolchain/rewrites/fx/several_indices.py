"""x[rows, columns]  ->  x.flatten()[rows * width + columns], or just a reshape if that takes each element in order"""

import math
from typing import Any

import torch

from hexforge_toolchain.formats.pt2 import nodes
from hexforge_toolchain.rewrites.driver import Context
from hexforge_toolchain.rewrites.fx import constants, editing

REASON = "The NPU gathers along one axis only, so indexing with several tensors goes to the CPU."


def _matches(node: Any, _context: Context) -> bool:
    if node.target is not torch.ops.aten.index.Tensor:
        return False
    indices = [index for index in node.args[1] if index is not None]
    return len(indices) > 1 and all(nodes.dtype(index) in (torch.int32, torch.int64) for index in indices)


def _places(sizes: tuple[int, ...], indices: list[Any]) -> Any:
    """In the indexed axes, flattened."""
    places = None
    for size, index in zip(sizes, indices, strict=True):
        from_start = torch.where(index < 0, index + size, index)
        places = from_start if places is None else places * size + from_start
    return places


def _gather(node: Any) -> bool:
    x, given = node.args
    indexed = [axis for axis, index in enumerate(given) if index is not None]
    indices, sizes = [given[axis] for axis in indexed], tuple(nodes.shape(x)[axis] for axis in indexed)
    rest = [axis for axis in range(len(nodes.shape(x))) if axis not in indexed]
    # The indices' axes come first in the result, unless the indexed axes are neighbours.
    first = indexed[0] if indexed[-1] - indexed[0] < len(indexed) else 0
    order = [*rest[:first], *indexed, *rest[first:]]
    known = [constants.stored(index) for index in indices]
    in_order = all(index is not None for index in known) and torch.equal(
        _places(sizes, known).flatten().long(), torch.arange(math.prod(sizes))
    )

    def gather(tensor: Any, indices: list[Any]) -> Any:
        if order != sorted(order):
            tensor = tensor.permute(order)
        if not in_order:
            tensor = tensor.flatten(first, first + len(indexed) - 1)
            tensor = tensor.index_select(first, _places(sizes, indices).flatten().int())
        return tensor.reshape(nodes.shape(node))

    # A reshape may share its memory with `x`.
    in_order = in_order and {node, x}.isdisjoint(nodes.written(node.graph))
    return editing.replace(node, gather, x, indices)


applies, apply = editing.each_node(_matches, _gather)
