"""softmax(queries @ keys + mask)  ->  softmax(queries @ (keys - mean(keys)) + mask)

That takes one number from all the scores of a row, which a softmax does not notice.
"""

from collections.abc import Iterator
from typing import Any

import torch

from hexforge_toolchain.formats.pt2 import nodes
from hexforge_toolchain.rewrites.driver import Context
from hexforge_toolchain.rewrites.fx import editing

REASON = "Attention scores can share an offset of thousands, which leaves fp16 few digits for their differences."
_SOFTMAXES = ("softmax", "_softmax", "_safe_softmax")
# The name of the operand that holds the keys.
_PRODUCTS = {"matmul": "other", "bmm": "mat2", "baddbmm": "batch2"}
_KEEP_ROWS = ("view", "_unsafe_view", "reshape", "unflatten", "flatten", "to", "_to_copy", "clone", "contiguous")


def applies(model: Any, context: Context) -> bool:
    return context.settings.precision == "fp16" and any(_products(model.graph))


def apply(module: Any, _context: Context) -> list[Any]:
    changed = [node for node in list(_products(module.graph)) if _center(node)]
    editing.tidy(module)
    return changed


def _products(graph: Any) -> Iterator[Any]:
    for node in nodes.calls(graph):
        is_softmax = nodes.short_operator(node) in _SOFTMAXES and editing.has_fixed_shapes(node)
        if is_softmax and node.args[1] in (-1, len(nodes.shape(node)) - 1):
            yield from filter(_is_worth_it, _sources(node.args[0], nodes.shape(node)[-1:]))


def _sources(node: Any, row: tuple[int, ...]) -> Iterator[Any]:
    """The products in which a row's offset is no more than an offset of this node's row, and is seen nowhere else."""
    if not isinstance(node, torch.fx.Node) or node.op != "call_function" or len(nodes.readers(node)) != 1:
        return
    if not editing.has_fixed_shapes(node) or not getattr(nodes.dtype(node), "is_floating_point", False):
        return
    # Others may see the memory that is written to.
    if nodes.shape(node)[-1:] != row or (nodes.writes(node) and not _is_own_product(node.args[0])):
        return
    if nodes.short_operator(node) in _PRODUCTS:
        yield node
    for operand in dict.fromkeys(_shifting_operands(node)):
        yield from _sources(operand, row)


def _is_own_product(node: Any) -> bool:
    if len(nodes.readers(node)) != 1:
        return False
    return _is_own_product(node.args[0]) if nodes.alias_of(node) else nodes.short_operator(node) in _PRODUCTS


def _shifting_operands(node: Any) -> list[Any]:
    """Not those of a `where`: it may hide a key that is NaN, which the mean would spread."""
    operator, given = nodes.short_operator(node), nodes.arguments(node)
    if operator in _KEEP_ROWS:
        return [node.args[0]]
    if operator in ("add", "sub"):
        return list(node.args[:2])
    if operator in ("mul", "div") and not given.get("rounding_mode") and _is_same_along_rows(node.args[1]):
        return [node.args[0]]
    return []


def _is_same_along_rows(factor: Any) -> bool:
    return not isinstance(factor, torch.fx.Node) or nodes.shape(factor)[-1:] in ((), (1,))


def _keys(product: Any) -> Any:
    return nodes.arguments(product)[_PRODUCTS[nodes.short_operator(product)]]


def _is_worth_it(product: Any) -> bool:
    """With a single query, as in a decoder's step, a pass over the keys costs as much as the attention itself."""
    keys, shape = _keys(product), nodes.shape(product)
    return keys.op == "call_function" and min(len(shape), len(nodes.shape(keys)), *shape[-2:]) > 1


def _center(product: Any) -> bool:
    place = list(nodes.arguments(product)).index(_PRODUCTS[nodes.short_operator(product)])

    def centered(*operands: Any) -> Any:
        keys = operands[place]
        return product.target(*operands[:place], keys - keys.mean(-1, keepdim=True), **product.kwargs)

    return editing.replace(product, centered, *product.args)
