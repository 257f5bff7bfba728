"""max_pool(x, return_indices=True)  ->  x[the places of each window].amax(), and those places[argmax()]"""

import itertools
import math
import operator
import re
from typing import Any

import torch

from hexforge_toolchain.formats.pt2 import nodes
from hexforge_toolchain.rewrites.driver import Context
from hexforge_toolchain.rewrites.fx import axes, editing, results

REASON = "The NPU's max pool does not say where it found each value, and phones have no CPU kernel for most such pools."
_POOL = re.compile(r"adaptive_max_pool\dd|max_pool\dd_with_indices")
# Of the places in all windows of one channel, which are stored.
_MOST_PLACES = 1 << 18


def _matches(node: Any, _context: Context) -> bool:
    if not _POOL.fullmatch(nodes.short_operator(node)) or 1 not in results.read(node):
        return False
    return math.prod(len(windows) * max(map(len, windows)) for windows in _windows(node)) <= _MOST_PLACES


def _windows(node: Any) -> list[list[list[int]]]:
    """For each axis."""
    pooled = node.meta["val"][0].shape[-axes.count(node) :]
    sizes = nodes.shape(node.args[0])[-len(pooled) :]
    if nodes.short_operator(node).startswith("adaptive"):
        return [list(map(list, axes.adaptive_windows(*pair))) for pair in zip(sizes, pooled, strict=True)]
    return [axes.sliding_windows(node, axis, result) for axis, result in enumerate(pooled, -len(pooled))]


def _pool(node: Any, x: Any, *_: Any) -> Any:
    shape, by_axis = node.meta["val"][0].shape, _windows(node)
    sizes = x.shape[-len(by_axis) :]
    steps = [math.prod(sizes[axis + 1 :]) for axis in range(len(sizes))]
    windows = [
        [sum(map(operator.mul, at, steps)) for at in itertools.product(*box)] for box in itertools.product(*by_axis)
    ]
    taps = max(map(len, windows))
    # A short window repeats its last place.
    places = [window[min(tap, len(window) - 1)] for window in windows for tap in range(taps)]
    candidates = axes.pick(x.reshape(-1, math.prod(sizes)), 1, places).reshape(-1, len(windows), taps)
    chosen = candidates.argmax(2).int() + torch.arange(0, len(places), taps, dtype=torch.int32)
    found = torch.tensor(places, dtype=torch.int32).index_select(0, chosen.reshape(-1))
    return candidates.amax(2).reshape(shape), found.reshape(shape).long()


applies, apply = editing.each_node(_matches, results.by(_pool))
