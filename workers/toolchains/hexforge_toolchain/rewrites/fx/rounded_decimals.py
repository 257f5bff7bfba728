"""round(x, decimals=2)  ->  round(x * 100) / 100"""

from typing import Any

import torch

from hexforge_toolchain.formats.pt2 import nodes
from hexforge_toolchain.rewrites.driver import Context
from hexforge_toolchain.rewrites.fx import editing

REASON = "Neither the NPU nor ExecuTorch's CPU kernels round to decimals."


def _matches(node: Any, _context: Context) -> bool:
    return node.target is torch.ops.aten.round.decimals and nodes.dtype(node) == torch.float32


def _round(_node: Any, x: Any, decimals: int) -> Any:
    factor = 10.0 ** abs(decimals)
    return (x * factor).round() / factor if decimals > 0 else (x / factor).round() * factor


applies, apply = editing.each_node(_matches, editing.by(_round))
