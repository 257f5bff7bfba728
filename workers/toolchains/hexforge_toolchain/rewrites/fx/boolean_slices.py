"""mask[:, 2:]  ->  mask.int()[:, 2:] != 0, and mask[0] of one row  ->  a reshape, as in DETR"""

from typing import Any

import torch

from hexforge_toolchain.formats.pt2 import nodes
from hexforge_toolchain.rewrites.driver import Context
from hexforge_toolchain.rewrites.fx import editing

REASON = "The NPU cannot slice a boolean tensor."


def _matches(node: Any, _context: Context) -> bool:
    is_slice = nodes.short_operator(node) in ("select", "slice", "narrow") and nodes.dtype(node) == torch.bool
    return is_slice and nodes.shape(node) != nodes.shape(node.args[0])


def _slice(node: Any, mask: Any, *settings: Any) -> Any:
    if mask.numel() == node.meta["val"].numel():
        return mask.reshape(nodes.shape(node))
    return node.target(mask.int(), *settings) != 0


applies, apply = editing.each_node(_matches, editing.by(_slice))
