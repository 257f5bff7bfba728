"""x.bool()  ->  x != 0, and where(mask, 0, -3.4e38).bool()  ->  logical_not(mask), as in MPT"""

from typing import Any

import torch

from hexforge_toolchain.formats.pt2 import nodes
from hexforge_toolchain.rewrites.driver import Context
from hexforge_toolchain.rewrites.fx import constants, editing

REASON = "The NPU casts to a boolean as it does to a byte, which is right only for 0 and 1."


def _matches(node: Any, _context: Context) -> bool:
    is_cast = nodes.short_operator(node) in ("to", "_to_copy", "type_as") and nodes.dtype(node) == torch.bool
    return is_cast and nodes.dtype(node.args[0]) in (torch.float32, torch.float16, torch.int32, torch.int64)


def _truth(branch: Any) -> bool | None:
    """None unless it is one number."""
    if not isinstance(branch, torch.fx.Node):
        return bool(branch)
    stored = constants.stored(branch)
    return bool(stored) if stored is not None and stored.numel() == 1 else None


def _compare(node: Any) -> bool:
    x = node.args[0]
    # Such a number fits no quantized range.
    if nodes.short_operator(x) == "where" and len(x.args) == 3 and nodes.shape(x.args[0]) == nodes.shape(x):
        mask, *branches = x.args
        if list(map(_truth, branches)) == [False, True] and {x, mask}.isdisjoint(nodes.written(node.graph)):
            return editing.replace(node, torch.logical_not, mask)
    return editing.replace(node, lambda tensor: tensor != 0, x)


applies, apply = editing.each_node(_matches, _compare)
