"""Remembers which node of the float model each node of a quantized one comes from.

Quantizing splits, fuses and renames nodes. A mark in the module stack outlasts all that, and saving too.
"""

from typing import Any

from hexforge_toolchain.formats.pt2 import nodes

_ANCESTOR = "hexforge_ancestor"


def mark(graph: Any) -> None:
    """Makes each node its own ancestor."""
    for node in nodes.calls(graph):
        # ExecuTorch takes the last entry for the node's own module.
        stack = {key: entry for key, entry in (node.meta.get("nn_module_stack") or {}).items() if _ANCESTOR not in key}
        node.meta["nn_module_stack"] = {_ANCESTOR: ("", node.name), **stack}


def ancestor(node: Any) -> str | None:
    # Exporting puts a prefix on every key.
    return next((name for key, (_, name) in (node.meta.get("nn_module_stack") or {}).items() if _ANCESTOR in key), None)
