"""16-bit weights up to 32767  ->  up to 32639"""

from typing import Any

import torch
from torchao.quantization.pt2e import MinMaxObserver, PerChannelMinMaxObserver

from hexforge_toolchain.formats.pt2 import nodes, observers
from hexforge_toolchain.rewrites import wide_weights
from hexforge_toolchain.rewrites.driver import Context

REASON = wide_weights.REASON


def applies(_module: Any, _context: Context) -> bool:
    return True


def apply(module: Any, _context: Context) -> list[Any]:
    stretched, changed = set(), []
    for node in nodes.calls(module.graph):
        weight = (
            nodes.arguments(node).get("weight") if nodes.short_operator(node).startswith(("conv", "linear")) else None
        )
        observer = module.get_submodule(weight.target) if weight and observers.observes(weight) else None
        if isinstance(observer, MinMaxObserver | PerChannelMinMaxObserver) and observer.dtype == torch.int16:
            changed.append(node)
            stretched.add(observer)
    for observer in stretched:
        observer.max_val = observer.max_val * wide_weights.STRETCH
    return changed
