"""topk(x).indices.reshape(-1)  ->  topk(x).indices.int().reshape(-1).long()"""

import operator
from typing import Any

from hexforge_toolchain.formats.pt2 import nodes
from hexforge_toolchain.rewrites.driver import Context
from hexforge_toolchain.rewrites.fx import editing

REASON = "ExecuTorch gives the places that topk and sort find a type in which the NPU cannot move them."
_MOVES = ("view", "reshape", "flatten", "squeeze", "unsqueeze", "expand", "permute", "transpose", "slice", "select")


def _matches(node: Any, _context: Context) -> bool:
    if nodes.short_operator(node) not in _MOVES or (places := node.args[0]).target is not operator.getitem:
        return False
    is_places = places.args[1] == 1 and nodes.short_operator(places.args[0]) in ("topk", "sort")
    return is_places and places not in nodes.written(node.graph)


def _move(node: Any, places: Any, *settings: Any) -> Any:
    return node.target(places.int(), *settings).long()


applies, apply = editing.each_node(_matches, editing.by(_move))
