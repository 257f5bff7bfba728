"""a + b, x.sum(3) or x.unbind(0) of six or more axes  ->  the same between reshapes, with neighbouring axes merged

`high_rank` then joins those reshapes with the ones around them.
"""

import itertools
import math
import operator
from collections.abc import Sequence
from typing import Any

import torch

from hexforge_toolchain.formats.pt2 import nodes
from hexforge_toolchain.rewrites.driver import Context
from hexforge_toolchain.rewrites.fx import editing

REASON = "The NPU computes on at most five axes, and with some operators on four."
aten = torch.ops.aten
_ON_FOUR_AXES = ("neg", "tanh", "sqrt", "sin", "cos", "log", "cumsum")
# Beside those that PyTorch tags so.
_POINTWISE = ("to", "_to_copy", "dropout", "gelu", "masked_fill", "where")
_ALONG_AXES = (
    *("sum", "mean", "amax", "amin", "var", "softmax", "_softmax", "_safe_softmax", "log_softmax", "cumsum"),
    *("slice", "narrow", "select", "index_select", "flip", "roll"),
)
_JOINS = ("cat", "concat", "stack")
_SPLITS = ("unbind", "chunk", "split", "split_with_sizes")


def _most_axes(node: Any) -> int:
    return 4 if nodes.short_operator(node) in _ON_FOUR_AXES else 5


def _has_too_many(node: Any) -> bool:
    involved = [node, *(node.args[0].all_input_nodes if node.target is operator.getitem else node.all_input_nodes)]
    values = [each.meta.get("val") for each in involved]
    if not all(isinstance(value, torch.Tensor) for value in values):
        return False
    too_many = max(value.dim() for value in values) > _most_axes(node)
    return too_many and all(isinstance(value.numel(), int) and value.numel() for value in values)


def _way(node: Any) -> Any:
    """The function that rewrites the node, if it needs that and there is one."""
    if not _has_too_many(node):
        return None
    name = nodes.short_operator(node)
    if node.target is operator.getitem:
        return _part if nodes.short_operator(node.args[0]) in _SPLITS else None
    if name in _JOINS:
        return _join
    if name in _ALONG_AXES:
        return _along_axes
    if name in ("linear", "matmul"):
        return _product
    # `high_rank` sees through a clone.
    is_pointwise = torch.Tag.pointwise in getattr(node.target, "tags", ()) and name != "clone"
    return _broadcast if is_pointwise or name in (*_POINTWISE, "expand") else None


def applies(model: Any, _context: Context) -> bool:
    return any(map(_way, nodes.calls(model.graph)))


def apply(module: Any, _context: Context) -> list[Any]:
    # All is judged first, since a replacement ends in a reshape, which looks like shared memory.
    ways = {node: way for node in nodes.calls(module.graph) if (way := _way(node)) and _is_free(node)}
    changed = [node for node, way in ways.items() if way(node)]
    editing.tidy(module)
    return changed


def _is_free(node: Any) -> bool:
    """A reshape may copy, so nothing may count on the node to share its input's memory."""
    if nodes.writes(node):
        return _target(node) is not None and _writes_to_its_own(node)
    base = node.args[0].args[0] if node.target is operator.getitem else nodes.alias_of(node)
    return not base or base not in nodes.written(node.graph)


def _writes_to_its_own(node: Any) -> bool:
    """Whether nothing else sees the memory, and the form that does not write would give the same type."""
    x = node.args[0]
    is_alone = x.op == "call_function" and not nodes.alias_of(x) and nodes.readers(x) == [node]
    return is_alone and {nodes.dtype(other) for other in node.all_input_nodes} <= {nodes.dtype(x), torch.bool}


def _target(node: Any) -> Any:
    """The form that does not write."""
    if not nodes.writes(node):
        return node.target
    return getattr(getattr(aten, nodes.short_operator(node), None), node.target._overloadname, None)


def _runs(keys: Sequence[Any]) -> list[list[int]]:
    """The neighbouring axes that have the same key. Those without one are left out."""
    axes = [axis for axis, key in enumerate(keys) if key is not None]
    return [list(run) for _, run in itertools.groupby(axes, keys.__getitem__)]


def _merged(x: Any, runs: list[list[int]], rank: int) -> Any:
    shape = (1,) * (rank - x.dim()) + tuple(x.shape)
    return x.reshape([math.prod(shape[axis] for axis in run) for run in runs])


def _broadcast(node: Any) -> bool:
    shape = nodes.shape(node)
    padded = [(1,) * (len(shape) - len(nodes.shape(x))) + nodes.shape(x) for x in node.all_input_nodes]
    runs = _runs([[each[axis] == 1 for each in padded] if size > 1 else None for axis, size in enumerate(shape)])

    def merge(x: Any) -> Any:
        # A tensor without axes has less say in the result's type.
        return _merged(x, runs or [[0]], len(shape)) if isinstance(x, torch.Tensor) and x.dim() else x

    def compute(args: Any, kwargs: Any) -> Any:
        if node.target is aten.expand.default:
            return merge(args[0]).expand([math.prod(shape[axis] for axis in run) for run in runs] or 1).reshape(shape)
        return _target(node)(*map(merge, args), **{key: merge(x) for key, x in kwargs.items()}).reshape(shape)

    return len(runs) <= _most_axes(node) and editing.replace(node, compute, node.args, node.kwargs)


def _along_axes(node: Any) -> bool:
    given, rank = nodes.arguments(node), len(nodes.shape(node.args[0]))
    key = "dims" if "dims" in given else "dim"
    if given.get(key) in (None, []):
        return False
    named = [axis % rank for axis in (given[key] if isinstance(given[key], list) else [given[key]])]
    runs = _runs([axis if axis in named else "other" for axis in range(rank)])
    places = [runs.index([axis]) for axis in named]
    given[key] = places if isinstance(given[key], list) else places[0]

    def compute(x: Any, others: Any) -> Any:
        return _target(node)(_merged(x, runs, rank), **others).reshape(nodes.shape(node))

    return len(runs) <= _most_axes(node) and editing.replace(node, compute, given.pop("self"), given)


def _join(node: Any) -> bool:
    shape = nodes.shape(node)
    before = math.prod(shape[: nodes.arguments(node)["dim"]])
    return editing.replace(
        node, lambda xs: torch.cat([x.reshape(before, -1) for x in xs], 1).reshape(shape), node.args[0]
    )


def _part(node: Any) -> bool:
    split, index = node.args
    before = math.prod(nodes.shape(split.args[0])[: nodes.arguments(split)["dim"]])
    *earlier, width = [part.numel() // before for part in split.meta["val"][: index + 1]]

    def compute(x: Any) -> Any:
        return x.reshape(before, -1).narrow(1, sum(earlier), width).reshape(nodes.shape(node))

    return editing.replace(node, compute, split.args[0])


def _product(node: Any) -> bool:
    first, second = map(nodes.shape, node.args[:2])

    def compute(x: Any, y: Any, *bias: Any) -> Any:
        if len(second) == 2:
            return node.target(x.reshape(-1, first[-1]), y, *bias).reshape(nodes.shape(node))
        return (x.reshape(-1, *first[-2:]) @ y.reshape(-1, *second[-2:])).reshape(nodes.shape(node))

    return (len(second) == 2 or first[:-2] == second[:-2]) and editing.replace(node, compute, *node.args)
