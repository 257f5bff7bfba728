"""mask.float(), whose calibrated range is [0, 1]  ->  the same with a range in which one step is 1"""

from collections import defaultdict
from typing import Any

import torch

from hexforge_toolchain.formats.pt2 import nodes
from hexforge_toolchain.rewrites.driver import Context

REASON = "The NPU casts an integer to a quantized tensor without scaling it, which is right only at a scale of 1."
_MOVES = (
    *("view", "reshape", "flatten", "unflatten", "squeeze", "unsqueeze", "expand", "expand_as", "contiguous"),
    *("permute", "transpose", "slice", "select", "flip", "index_select"),
)


def _is_cast(node: Any) -> bool:
    if nodes.short_operator(node) not in ("to", "_to_copy", "type_as"):
        return False
    return nodes.dtype(node.args[0]) in (torch.uint8, torch.int32, torch.int64)


def _casts(module: Any) -> dict[Any, Any]:
    """The observer of each cast whose values fit, if that sees only those values, however they are moved."""
    sources = defaultdict(list)
    for node in module.graph.nodes:
        if node.op == "call_module":
            sources[module.get_submodule(node.target)].append(node)
    found = {}
    for observer, calls in sources.items():
        cast, *others = (call.args[0] for call in calls)
        # The inputs of a `cat` must keep its range.
        joined = any(nodes.short_operator(user) in ("cat", "concat") for call in calls for user in call.users)
        alone = not joined and all(nodes.short_operator(other) in _MOVES for other in others)
        if _is_cast(cast) and alone and 0 <= observer.min_val <= observer.max_val <= observer.quant_max:
            found[cast] = observer
    return found


def applies(module: Any, _context: Context) -> bool:
    return any(map(_is_cast, module.graph.nodes))


def apply(module: Any, _context: Context) -> list[Any]:
    casts = _casts(module)
    for observer in casts.values():
        observer.max_val = torch.tensor(float(observer.quant_max))
    return list(casts)
