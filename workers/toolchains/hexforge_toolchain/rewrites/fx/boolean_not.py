"""~mask  ->  logical_not(mask)"""

from typing import Any

import torch

from hexforge_toolchain.formats.pt2 import nodes
from hexforge_toolchain.rewrites.driver import Context
from hexforge_toolchain.rewrites.fx import editing

REASON = "The NPU has no bitwise_not, but has logical_not, which is the same for booleans."


def _matches(node: Any, _context: Context) -> bool:
    return node.target is torch.ops.aten.bitwise_not.default and nodes.dtype(node) == torch.bool


applies, apply = editing.each_node(_matches, editing.by(lambda _node, mask: mask.logical_not()))
