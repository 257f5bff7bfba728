"""Puts ordinary PyTorch code in the place of an operator that has several results."""

from collections.abc import Callable
from typing import Any

import torch

from hexforge_toolchain.formats.pt2 import nodes
from hexforge_toolchain.rewrites.fx import editing


@torch.library.custom_op("hexforge::first_result", mutates_args=())  # type: ignore[untyped-decorator]
def _first_result(results: list[torch.Tensor]) -> torch.Tensor:
    """`editing.replace` takes one result. This carries the others through it, and is then erased."""
    return results[0].clone()


_first_result.register_fake(lambda results: torch.empty_like(results[0]))


def read(node: Any) -> set[int]:
    """Which of its results anything reads."""
    return {item.args[1] for item in node.users if item.users}


def by(function: Callable[..., Any]) -> Callable[[Any], bool]:
    """As `editing.by`, also where `function` gives a tuple."""
    return lambda node: editing.by(function)(node) if nodes.dtype(node) else _replace_items(node, function)


def _replace_items(node: Any, function: Callable[..., Any]) -> bool:
    items = sorted(item for item in node.users if item.users)

    def carried(*arguments: Any) -> Any:
        results = function(node, *arguments)
        return _first_result([results[item.args[1]] for item in items])

    if not items or not editing.replace(items[0], carried, *nodes.arguments(node).values()):
        return False
    (carrier,) = node.graph.find_nodes(op="call_function", target=torch.ops.hexforge.first_result.default)
    for old, new in zip([carrier, *items[1:]], carrier.args[0], strict=True):
        old.replace_all_uses_with(new)
    node.graph.erase_node(carrier)
    nodes.views_to_reshapes(node.graph)
    return True
