"""max_pool(x, 2, padding=1)  ->  max_pool(cat([x's first, x, x's last]), 2): a padded window holds that edge anyway"""

from typing import Any

from hexforge_toolchain.formats.pt2 import nodes
from hexforge_toolchain.rewrites.driver import Context
from hexforge_toolchain.rewrites.fx import axes, editing

REASON = "At fp16 the NPU pads a max pool of size and stride 2 with zeros, which win over negative values."
_NEVER_NEGATIVE = ("relu", "relu6", "sigmoid", "abs")


def _matches(node: Any, context: Context) -> bool:
    if nodes.short_operator(node) not in ("max_pool1d", "max_pool2d"):
        return False
    if context.settings.precision != "fp16" or nodes.short_operator(node.args[0]) in _NEVER_NEGATIVE:
        return False
    kernel, stride, pad, dilation = (axes.each(node, name) for name in ("kernel_size", "stride", "padding", "dilation"))
    return (2, 2) in zip(kernel, stride, strict=True) and any(pad) and set(dilation) == {1}


def _pool(node: Any, x: Any, *_: Any) -> Any:
    amounts = zip(axes.each(node, "padding"), axes.overhangs(node), strict=True)
    for axis, (pad, overhang) in enumerate(amounts, -axes.count(node)):
        x = axes.with_edges(x, axis, pad, pad + overhang)
    return node.target(x, axes.each(node, "kernel_size"), axes.each(node, "stride"))


applies, apply = editing.each_node(_matches, editing.by(_pool))
