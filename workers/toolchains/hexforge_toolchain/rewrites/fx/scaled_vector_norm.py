"""vector_norm(x)  ->  peak * vector_norm(x / peak), where peak is the largest magnitude in x"""

from typing import Any

import torch

from hexforge_toolchain.formats.pt2 import nodes
from hexforge_toolchain.rewrites.driver import Context
from hexforge_toolchain.rewrites.fx import editing

REASON = "A norm's squares overflow fp16 once their sum passes 65,504, though the norm itself would fit."
# Keeps a vector of zeros from being divided by zero, and is a normal number in fp16.
_LEAST_PEAK = 2**-10


def _matches(node: Any, context: Context) -> bool:
    if node.target is not torch.ops.aten.linalg_vector_norm.default or context.settings.precision != "fp16":
        return False
    return bool(nodes.arguments(node)["ord"] == 2 and nodes.dtype(node.args[0]) == nodes.dtype(node))


def _norm(node: Any, x: Any, _order: float, along: list[int] | None, *_: Any) -> Any:
    along = along or list(range(x.dim()))
    peak = x.abs().amax(along, keepdim=True).clamp(min=_LEAST_PEAK)
    scaled = x / peak
    return (peak * (scaled * scaled).sum(along, keepdim=True).sqrt()).reshape(nodes.shape(node))


applies, apply = editing.each_node(_matches, editing.by(_norm))
