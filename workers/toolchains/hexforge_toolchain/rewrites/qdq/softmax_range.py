"""A 16-bit Softmax of scores whose calibrated range is [-0.05, 0.05]  ->  the same with the range [-0.05, 0.2]"""

from typing import Any

from hexforge_toolchain.rewrites import softmax_range
from hexforge_toolchain.rewrites.driver import Context
from hexforge_toolchain.rewrites.qdq.plan import Plan

REASON = softmax_range.REASON


def _softmaxes(plan: Plan) -> list[Any]:
    return [node for node in plan.graph.node if node.op_type == "Softmax"]


def applies(plan: Plan, _context: Context) -> bool:
    return bool(_softmaxes(plan))


def apply(plan: Plan, _context: Context) -> list[Any]:
    changed = []
    for node in _softmaxes(plan):
        encoding = plan.finest.get(node.input[0])
        if encoding and encoding.bits == 16 and encoding.high - encoding.low < softmax_range.LEAST_RANGE:
            encoding.high = encoding.low + softmax_range.LEAST_RANGE
            changed.append(node)
    return changed
