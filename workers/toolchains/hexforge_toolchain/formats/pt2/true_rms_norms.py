"""Holds ExecuTorch to fusing only what is an RMS norm.

Its pattern looks at the operators alone. So it would drop a gate or a factor before the weight, take any power or
product for a square, and fail on an epsilon that is a tensor.
"""

from typing import Any

import torch
from executorch.backends.qualcomm._passes import recompose_rms_norm, utils

from hexforge_toolchain.formats.pt2 import nodes

_KEEP_VALUES = (
    *("to", "_to_copy", "_to_dim_order_copy", "type_as", "clone", "_clone_dim_order", "contiguous", "alias_copy"),
    *("dropout", "view", "view_copy", "reshape", "quantize_per_tensor", "dequantize_per_tensor"),
)


def require() -> None:
    """In this process."""
    recompose_rms_norm.find_patterns = _find_patterns


def _find_patterns(node: Any, patterns: Any) -> list[Any]:
    return [list(filter(_is_norm, found or ())) or None for found in utils.find_patterns(node, patterns)]


def _is_norm(match: list[Any]) -> bool:
    weighted, _, normed, root, total, mean, square = match
    x, second = square.args
    is_square = _number(second) == 2 if nodes.short_operator(square) == "pow" else _are_same(x, second)
    has_epsilon = total.args[0] is mean and _number(total.args[1]) is not None and not total.kwargs
    scales_x = any(_are_same(x, other) for other in normed.args if other is not root)
    return is_square and has_epsilon and scales_x and normed in map(_source, weighted.all_input_nodes)


def _number(argument: Any) -> Any | None:
    """An earlier pass may have made a tensor of it."""
    if not isinstance(argument, torch.fx.Node):
        return argument
    constant = getattr(argument.meta.get("val"), "constant", None)
    return constant.item() if constant is not None and constant.numel() == 1 else None


def _source(node: Any) -> Any:
    while nodes.short_operator(node) in _KEEP_VALUES and nodes.shape(node) == nodes.shape(node.args[0]):
        node = node.args[0]
    return node


def _are_same(one: Any, other: Any) -> bool:
    """A layer norm that is written out may subtract its mean twice."""
    if not isinstance(other, torch.fx.Node):
        return False
    one, other = _source(one), _source(other)
    return (one.op, one.target, one.args, one.kwargs) == (other.op, other.target, other.args, other.kwargs)
