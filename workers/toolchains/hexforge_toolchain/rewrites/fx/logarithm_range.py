"""A 16-bit logarithm whose calibrated range is [0, 2]  ->  the same with the range [0, 8]

By now ExecuTorch has written log2, log10 and log1p with log.
"""

from typing import Any

from hexforge_toolchain.formats.pt2 import nodes
from hexforge_toolchain.rewrites.driver import Context

REASON = "The NPU's 16-bit logarithm gives one value for every input unless its result has a range of 4 or more."
_LEAST_RANGE = 8


def applies(module: Any, _context: Context) -> bool:
    return any(nodes.short_operator(node) == "log" for node in module.graph.nodes)


def apply(module: Any, _context: Context) -> list[Any]:
    changed = []
    for call in module.graph.nodes:
        if call.op == "call_module" and nodes.short_operator(call.args[0]) == "log":
            observer = module.get_submodule(call.target)
            # A quantized range always holds zero.
            low, high = observer.min_val.clamp(max=0), observer.max_val.clamp(min=0)
            if observer.quant_max > 255 and high - low < _LEAST_RANGE:
                observer.max_val = low + _LEAST_RANGE
                changed.append(call.args[0])
    return changed
