"""Notes on each node the precision that a rule gives it.

Rules speak of the user's nodes. A mark in the module stack is inherited by the nodes that one is split into.
"""

from typing import Any

from hexforge_toolchain import layer_precisions
from hexforge_toolchain.capabilities import PRECISIONS
from hexforge_toolchain.formats.pt2 import nodes
from hexforge_toolchain.messages import LayerPrecision

_RULE = "hexforge_precision"


def write(graph: Any, rules: list[LayerPrecision]) -> list[layer_precisions.Layer]:
    """Returns the layers that rules may name."""
    layers = [
        layer_precisions.Layer(node.name, _modules(node), nodes.operator_names(node)) for node in nodes.calls(graph)
    ]
    assigned = layer_precisions.assign(layers, rules, PRECISIONS)
    for node in graph.nodes:
        if node.name in assigned:
            mark(node, assigned[node.name])
    return layers


def _modules(node: Any) -> list[str]:
    """A convolution also goes by the names of the batch norm that quantizing folds into it."""
    readers = nodes.readers(node) if nodes.short_operator(node).startswith("conv") else []
    norms = readers if [nodes.short_operator(each) for each in readers] == ["batch_norm"] else []
    return [*nodes.module_paths(node), *(name for norm in norms for name in (*nodes.module_paths(norm), norm.name))]


def mark(node: Any, precision: str) -> None:
    node.meta["nn_module_stack"] = {**node.meta.get("nn_module_stack", {}), _RULE: ("", precision)}


def read(node: Any) -> str | None:
    entry = (node.meta.get("nn_module_stack") or {}).get(_RULE)
    return str(entry[1]) if entry else None
