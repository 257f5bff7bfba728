"""A 16-bit softmax of scores whose calibrated range is [-0.05, 0.05]  ->  the same with the range [-0.05, 0.2]"""

from typing import Any

from hexforge_toolchain.formats.pt2 import nodes
from hexforge_toolchain.rewrites import softmax_range
from hexforge_toolchain.rewrites.driver import Context

REASON = softmax_range.REASON


def _softmaxes(graph: Any) -> list[Any]:
    found = [node for node in graph.nodes if nodes.short_operator(node) in ("softmax", "_softmax", "_safe_softmax")]
    return [node for node in found if node.args[0].op == "call_module"]


def applies(module: Any, _context: Context) -> bool:
    return bool(_softmaxes(module.graph))


def apply(module: Any, _context: Context) -> list[Any]:
    changed = []
    for node in _softmaxes(module.graph):
        observer = module.get_submodule(node.args[0].target)
        if hasattr(observer, "min_val") and observer.quant_max > 255:
            least_end = observer.min_val.clamp(max=0) + softmax_range.LEAST_RANGE
            if observer.max_val.clamp(min=0) < least_end:
                observer.max_val = least_end
                changed.append(node)
    return changed
