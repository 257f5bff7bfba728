"""Finds the shapes that depend on the data, in a graph whose inputs have fixed shapes."""

from typing import Any

import torch
from torch.fx.experimental.symbolic_shapes import free_symbols
from torch.utils import _pytree as pytree

from hexforge_toolchain import data_shapes
from hexforge_toolchain.formats.pt2 import nodes


def reasons(graph: Any) -> dict[Any, str]:
    """For each node that first gives such a size, as a shape or as a number."""
    makers: dict[Any, Any] = {}
    for node in nodes.calls(graph):
        number = node.meta.get("val")
        for symbol in free_symbols(number) if isinstance(number, torch.SymInt) else _in_shapes([node]):
            makers.setdefault(symbol, node)
    inner, outer = _in_shapes(nodes.calls(graph)), _in_shapes(graph.output_node().all_input_nodes)
    found = {node: data_shapes.SIZES_ITS_RESULT for symbol, node in makers.items() if symbol in inner}
    return found | {node: data_shapes.SIZES_AN_OUTPUT for symbol, node in makers.items() if symbol in outer}


def _in_shapes(some: list[Any]) -> set[Any]:
    values = pytree.tree_leaves([node.meta.get("val") for node in some])
    return {symbol for value in values if isinstance(value, torch.Tensor) for symbol in free_symbols(value.shape)}
