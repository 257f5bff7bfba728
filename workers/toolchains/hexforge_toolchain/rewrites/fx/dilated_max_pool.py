"""max_pool(x, dilation=2)  ->  for each axis, x[the places of each window].amax()"""

from typing import Any

from hexforge_toolchain.formats.pt2 import nodes
from hexforge_toolchain.rewrites.driver import Context
from hexforge_toolchain.rewrites.fx import axes, editing

REASON = "The NPU's max pool has no dilation."


def _matches(node: Any, _context: Context) -> bool:
    return nodes.short_operator(node) in ("max_pool1d", "max_pool2d") and set(axes.each(node, "dilation")) != {1}


def _pool(node: Any, x: Any, *_: Any) -> Any:
    settings = zip(*(axes.each(node, name) for name in ("kernel_size", "stride", "padding", "dilation")), strict=True)
    for axis, (kernel, stride, pad, dilation) in enumerate(settings, -axes.count(node)):
        starts = [index * stride - pad for index in range(nodes.shape(node)[axis])]
        windows = [range(start, start + kernel * dilation, dilation) for start in starts]
        x = axes.largest(x, axis, [[place for place in window if 0 <= place < x.shape[axis]] for window in windows])
    return x


applies, apply = editing.each_node(_matches, editing.by(_pool))
