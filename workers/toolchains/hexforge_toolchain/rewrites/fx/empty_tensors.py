"""x.new_empty(shape)  ->  zeros(shape), as DeepSeek's attention makes its keys"""

from typing import Any

import torch

from hexforge_toolchain.formats.pt2 import nodes
from hexforge_toolchain.rewrites.driver import Context
from hexforge_toolchain.rewrites.fx import editing

REASON = "The NPU cannot make a tensor without values, so the CPU would."
_TARGETS = (torch.ops.aten.new_empty.default, torch.ops.aten.empty_like.default)


def _matches(node: Any, _context: Context) -> bool:
    return node.target in _TARGETS


def _zeros(node: Any) -> bool:
    return editing.replace(node, lambda x: x.new_zeros(nodes.shape(node), dtype=nodes.dtype(node)), node.args[0])


applies, apply = editing.each_node(_matches, _zeros)
