"""avg_pool(x, ceil_mode=True)  ->  avg_pool(pad(x)) * (a whole window's size / what each window is divided by)"""

import itertools
from typing import Any

import torch
from torch.nn import functional

from hexforge_toolchain.formats.pt2 import nodes
from hexforge_toolchain.rewrites.driver import Context
from hexforge_toolchain.rewrites.fx import axes, editing

REASON = "The NPU divides a window that passes the input's edge by the wrong count, and takes no other divisor."


def _matches(node: Any, _context: Context) -> bool:
    if nodes.short_operator(node) not in ("avg_pool1d", "avg_pool2d", "avg_pool3d"):
        return False
    return (axes.count(node) < 3 and any(axes.overhangs(node))) or nodes.arguments(node).get(
        "divisor_override"
    ) is not None


def _pool(node: Any, x: Any, *settings: Any) -> Any:
    amounts = [(pad, pad + more) for pad, more in zip(axes.each(node, "padding"), axes.overhangs(node), strict=True)]

    def whole_windows(tensor: Any) -> Any:
        padded = functional.pad(tensor, list(itertools.chain(*reversed(amounts))), value=0.0)
        return node.target(padded, axes.each(node, "kernel_size"), axes.each(node, "stride"))

    count = axes.count(node)
    ones = torch.ones((*[1] * (x.dim() - count), *x.shape[-count:]), dtype=x.dtype)
    return whole_windows(x) * (node.target(ones, *settings) / whole_windows(ones))


applies, apply = editing.each_node(_matches, editing.by(_pool))
