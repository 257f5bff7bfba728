"""Says which nodes share a tensor's memory, and which of its values each one sees."""

import operator
from typing import Any, NamedTuple

import torch

from hexforge_toolchain.formats.pt2 import nodes
from hexforge_toolchain.rewrites.fx import editing


class Stretch(NamedTuple):
    """The values from `start` to `stop` of one axis, in their order."""

    axis: int
    start: int
    stop: int


def base(view: Any) -> Any:
    return view.args[0].args[0] if view.target is operator.getitem else view.args[0]


def taken_of(view: Any, tensor: Any) -> Any:
    """What the view gives if its base is `tensor`."""
    if nodes.writes(view):
        return tensor
    if view.target is operator.getitem:
        return taken_of(view.args[0], tensor)[view.args[1]]
    others, named = torch.fx.map_arg((view.args[1:], view.kwargs), nodes.blank)
    return view.target(tensor, *others, **named)


def by_memory(graph: Any) -> dict[Any, list[Any]]:
    """For each tensor of a fixed shape that is written to: its views and the writes, in order."""
    written = {nodes.memory(node) for node in nodes.written(graph)}
    aliases = [node for node in nodes.calls(graph) if nodes.alias_of(node) and nodes.memory(node) in written]
    unfixed = {nodes.memory(node) for node in aliases if not editing.has_fixed_shapes(node)}
    roots: dict[Any, Any] = {}
    found: dict[Any, list[Any]] = {}
    for node in aliases:
        if nodes.dtype(node) and nodes.memory(node) not in unfixed and _shares(node):
            roots[node] = roots.get(base(node), base(node))
            found.setdefault(roots[node], []).append(node)
    return {root: sharing for root, sharing in found.items() if any(map(nodes.writes, sharing))}


def order(view: Any) -> list[int] | None:
    """If it sees every value of its base: the order of its axes in which it has them in the base's order."""
    whole, seen = _on_contiguous(view)
    axes = sorted(range(seen.dim()), key=lambda axis: -seen.stride(axis))
    if seen.numel() != whole.numel() or not seen.permute(axes).is_contiguous():
        return None
    return sorted(axes) if seen.is_contiguous() else axes


def stretch(view: Any) -> Stretch | None:
    whole, seen = _on_contiguous(view)
    for axis, size in enumerate(whole.shape):
        start, length = seen.storage_offset() // whole.stride(axis), seen.numel() * size // whole.numel()
        if start + length <= size and _layout(whole.narrow(axis, start, length)) == _layout(seen):
            return Stretch(axis, start, start + length)
    return None


def _shares(view: Any) -> bool:
    """`reshape`, `contiguous` and `to` copy some tensors."""
    given = base(view).meta["val"]
    tensor = torch.empty_strided(given.shape, given.stride(), dtype=given.dtype)
    return taken_of(view, tensor).untyped_storage() is tensor.untyped_storage()


def _on_contiguous(view: Any) -> tuple[Any, Any]:
    whole = nodes.blank(base(view))
    return whole, taken_of(view, whole)


def _layout(tensor: Any) -> Any:
    return tensor.squeeze().shape, tensor.squeeze().stride(), tensor.storage_offset()
