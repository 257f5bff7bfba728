"""Replicate padding  ->  for each axis, cat([x's first, ..., x, x's last, ...]); and so for circular padding"""

from typing import Any

import torch

from hexforge_toolchain.formats.pt2 import nodes
from hexforge_toolchain.rewrites.driver import Context
from hexforge_toolchain.rewrites.fx import axes, editing

REASON = "The NPU's compiler fails on replicate padding, and leaves part of circular padding to the CPU."


def _mode(node: Any) -> str:
    operator = nodes.short_operator(node)
    if operator.startswith("replication_pad"):
        return "replicate"
    return str(nodes.arguments(node)["mode"]) if operator == "pad" else ""


def _matches(node: Any, _context: Context) -> bool:
    return _mode(node) == "replicate" or (_mode(node) == "circular" and min(node.args[1]) >= 0)


def _pad(node: Any, x: Any, amounts: list[int], *_: Any) -> Any:
    for index, (before, after) in enumerate(zip(amounts[::2], amounts[1::2], strict=True)):
        axis = x.dim() - 1 - index
        size = x.shape[axis]
        if _mode(node) == "replicate":
            x = axes.with_edges(x, axis, max(before, 0), max(after, 0))
        elif before or after:
            spans = ((size - before, before), (0, size), (0, after))
            x = torch.cat([x.narrow(axis, start, width) for start, width in spans if width], axis)
        # A negative amount crops.
        if min(before, after) < 0:
            x = x.narrow(axis, max(-before, 0), before + size + after)
    return x


applies, apply = editing.each_node(_matches, editing.by(_pad))
