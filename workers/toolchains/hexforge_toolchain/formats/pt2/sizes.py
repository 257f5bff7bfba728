"""How much a node holds and computes, by its shapes."""

import math
from typing import Any

from hexforge_toolchain.formats.pt2 import nodes
from hexforge_toolchain.formats.pt2.observers import observed

# The operand whose last axis is summed over.
_PRODUCTS = {"linear": 0, "matmul": 0, "mm": 0, "bmm": 0, "addmm": 1, "baddbmm": 1}


def _shape(node: Any) -> list[int]:
    """A size that depends on the data counts as 1."""
    return [size if isinstance(size, int) else 1 for size in getattr(observed(node).meta.get("val"), "shape", ())]


def elements(node: Any) -> int:
    return math.prod(_shape(node))


def multiply_adds(node: Any) -> int:
    name = nodes.short_operator(node)
    if name in _PRODUCTS:
        return elements(node) * math.prod(_shape(node.args[_PRODUCTS[name]])[-1:])
    if name.startswith("conv") and name != "convert_element_type":
        is_transposed = "transpose" in name or nodes.arguments(node).get("transposed")
        return elements(node.args[0] if is_transposed else node) * math.prod(_shape(node.args[1])[1:])
    return 0
