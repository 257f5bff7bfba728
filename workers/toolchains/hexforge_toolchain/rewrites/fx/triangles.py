"""x.tril()  ->  x.masked_fill(a stored triangle, 0), as in Qwen3.5's linear attention"""

from typing import Any

import torch

from hexforge_toolchain.rewrites.driver import Context
from hexforge_toolchain.rewrites.fx import editing

REASON = "ExecuTorch leaves the CPU to work out which elements a lower triangle has."


def _matches(node: Any, _context: Context) -> bool:
    return node.target is torch.ops.aten.tril.default


def _mask(_node: Any, x: Any, diagonal: int) -> Any:
    kept = torch.ones(x.shape[-2:], dtype=torch.bool).tril(diagonal).reshape(*[1] * (x.dim() - 2), *x.shape[-2:])
    return x & kept if x.dtype == torch.bool else x.masked_fill(kept.logical_not(), 0)


applies, apply = editing.each_node(_matches, editing.by(_mask))
