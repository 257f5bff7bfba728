"""x.view(six or more axes).permute(...).reshape(...)  ->  the same, by permutes of at most five axes"""

import math
from typing import Any

import torch

from hexforge_toolchain.formats.pt2 import nodes
from hexforge_toolchain.rewrites.driver import Context
from hexforge_toolchain.rewrites.fx import editing

REASON = "The NPU has no tensors of more than five axes, as window attention and pixel shuffles use in passing."
_MOST_AXES = 5
_RESHAPES = ("view", "_unsafe_view", "reshape", "flatten", "unflatten", "squeeze", "unsqueeze", "contiguous", "clone")
_PERMUTES = ("permute", "transpose", "swapaxes", "movedim")


def _chain(last: Any) -> list[Any]:
    """The nodes of too many axes that lead to `last`, in order. Empty unless they only rearrange a smaller one."""
    chain: list[Any] = []
    node = last.args[0]
    while len(nodes.shape(node)) > _MOST_AXES:
        if nodes.short_operator(node) not in (*_RESHAPES, *_PERMUTES) or nodes.writes(node):
            return []
        chain.insert(0, node)
        node = node.args[0]
    return chain


def _matches(node: Any, _context: Context) -> bool:
    return nodes.short_operator(node) in _RESHAPES and len(nodes.shape(node)) <= _MOST_AXES and bool(_chain(node))


def _order(permute: Any) -> list[int]:
    """Read off a tensor whose axes are told apart by their sizes."""
    marked = torch.empty(tuple(range(len(nodes.shape(permute)))), device="meta")
    return list(permute.target(marked, *permute.args[1:], **permute.kwargs).shape)


def permuted(x: Any, shape: tuple[int, ...], order: list[int]) -> Any:
    """Has the elements of `x.reshape(shape).permute(order)`, in any shape."""
    # Axes that stay neighbours move as one.
    present = [axis for axis, size in enumerate(shape) if size != 1]
    runs: list[list[int]] = []
    for axis in filter(present.__contains__, order):
        if runs and present.index(axis) == present.index(runs[-1][-1]) + 1:
            runs[-1].append(axis)
        else:
            runs.append([axis])
    now = sorted(runs)
    if now == runs:
        return x
    sizes = [math.prod(shape[axis] for axis in run) for run in now]
    wanted = [now.index(run) for run in runs]
    if len(runs) <= _MOST_AXES:
        return x.reshape(sizes).permute(wanted)
    # Brings the first misplaced run to its place, after which it moves as one with those before it.
    place, run = next((place, run) for place, run in enumerate(wanted) if place != run)
    parts = (sizes[:place], sizes[place:run], [sizes[run]], sizes[run + 1 :])
    x = x.reshape([math.prod(part) for part in parts]).permute(0, 2, 1, 3)
    reached = [*range(place), run, *range(place, run), *range(run + 1, len(runs))]
    return permuted(x, tuple(sizes[each] for each in reached), [reached.index(each) for each in wanted])


def _rearrange(last: Any) -> bool:
    chain = _chain(last)
    steps = [(nodes.shape(node.args[0]), _order(node)) for node in chain if nodes.short_operator(node) in _PERMUTES]

    def rearranged(x: Any) -> Any:
        for shape, order in steps:
            x = permuted(x, shape, order)
        return x.reshape(nodes.shape(last))

    return editing.replace(last, rearranged, chain[0].args[0])


applies, apply = editing.each_node(_matches, _rearrange)
