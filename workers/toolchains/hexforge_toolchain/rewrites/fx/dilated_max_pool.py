"""max_pool(x, dilation=2)  ->  for each axis, x[the places of each window].amax()"""

from typing import Any

from hexforge_toolchain.formats.pt2 import nodes
from hexforge_toolchain.rewrites.driver import Context
from hexforge_toolchain.rewrites.fx import axes, editing

REASON = "The NPU's max pool has no dilation."


def _matches(node: Any, _context: Context) -> bool:
    return nodes.short_operator(node) in ("max_pool1d", "max_pool2d") and set(axes.each(node, "dilation")) != {1}


def _pool(node: Any, x: Any, *_: Any) -> Any:
    for axis in range(-axes.count(node), 0):
        x = axes.largest(x, axis, axes.sliding_windows(node, axis, nodes.shape(node)[axis]))
    return x


applies, apply = editing.each_node(_matches, editing.by(_pool))
