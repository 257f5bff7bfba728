"""Remembers which node of the user's model each node of a rewritten, quantized or lowered one comes from.

All three split, fuse and rename nodes. A mark in the module stack outlasts that, and saving too.
"""

import dataclasses
from typing import Any

from hexforge_toolchain.formats.pt2 import nodes
from hexforge_toolchain.messages import Fallback, Origin

_ANCESTOR = "hexforge_ancestor"


def mark(graph: Any) -> None:
    """Makes each node its own ancestor."""
    for node in nodes.calls(graph):
        nodes.put_mark(node, _ANCESTOR, f"{node.name} {nodes.operator_name(node)}")


def ancestor(node: Any) -> str | None:
    return _mark_of(node).partition(" ")[0] or None


def name(node: Any) -> str:
    """What reports call the node, and layer precisions take."""
    return ancestor(_marked_near(node)) or str(node.name)


def origin(node: Any) -> Origin:
    """With the operator that the user's model calls."""
    marked = _marked_near(node)
    own = nodes.origin(marked)
    return dataclasses.replace(own, operator=_mark_of(marked).partition(" ")[2] or own.operator)


def fallback(node: Any, reason: str, graph_name: str) -> Fallback:
    given, lowered = origin(node), nodes.operator_name(node)
    if lowered != given.operator and lowered not in reason:
        reason = f"{reason} (as {lowered})"
    return Fallback(given.operator, name(node), reason, given.source, graph_name)


def _mark_of(node: Any) -> str:
    return nodes.read_mark(node, _ANCESTOR)


def _marked_near(node: Any) -> Any:
    """A weight, or a conversion that a pass has put in, belongs to the node that it serves."""
    near = [node, *node.users, *node.all_input_nodes]
    further = (other for each in near for other in (*each.users, *each.all_input_nodes))
    return next(filter(_mark_of, near), None) or next(filter(_mark_of, further), node)
