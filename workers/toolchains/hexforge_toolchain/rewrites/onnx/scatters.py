"""ScatterElements<reduction = "min">(x, constant places, updates)  ->  Min(x, Gather(Concat(x, updates)))

Likewise for other reductions, ScatterND and Scatter. TensorScatter, with which a cache is written, becomes ScatterND.
"""

import math
from typing import Any

import numpy as np

from hexforge_toolchain.formats.onnx import nodes
from hexforge_toolchain.rewrites.onnx.replacement import Replacement, each_node
from hexforge_toolchain.samples import Array

REASON = "QNN lacks these scatters and most reductions in one, and adds only one of the updates to a place."
_REDUCTIONS = {"add": "Add", "mul": "Mul", "min": "Min", "max": "Max"}
_NEUTRAL = {"add": 0.0, "mul": 1.0}
# Each update to one place takes a gather, with an index for every row.
_MOST_INDICES = 1 << 20
_MOST_ROUNDS = 32


def _wanted(node: Any) -> bool:
    reduces = nodes.attribute(node, "reduction", b"none") != b"none"
    return node.op_type in ("Scatter", "TensorScatter") or (
        node.op_type in ("ScatterElements", "ScatterND") and reduces
    )


def _build(op: Replacement) -> str | None:
    shape, reduction = op.values.shape(op.x), op.argument("reduction")
    if op.node.op_type == "TensorScatter":
        return op.reshape(_written_cache(op, shape), shape)
    if op.node.input[1] in op.values.varying:
        return None
    depth, targets = _targets(op, shape)
    count, most = math.prod(shape[:depth]), np.unique(targets, return_counts=True)[1].max()
    is_right = op.node.op_type == "ScatterND" and reduction in _NEUTRAL and most == 1
    if is_right or most > _MOST_ROUNDS or count * most > _MOST_INDICES:
        return None
    x, updates = op.reshape(op.x, [count, -1]), op.reshape(op.node.input[2], [len(targets), -1])
    if reduction in _NEUTRAL:
        pool = op("Concat", updates, np.full((1, math.prod(shape[depth:])), _NEUTRAL[reduction]), axis=0)
        untouched = np.full(count, len(targets))
    else:
        pool, untouched = op("Concat", updates, x, axis=0), len(targets) + np.arange(count)
    left = np.arange(len(targets))
    while left.size:
        rows, first = np.unique(targets[left], return_index=True)
        sources = untouched.copy()
        sources[rows], left = left[first], np.delete(left, first)
        gathered = op("Gather", pool, sources)
        x = op(_REDUCTIONS[reduction], x, gathered) if reduction else gathered
    return op.reshape(x, shape) if reduction or most == 1 else None


def _targets(op: Replacement, shape: list[int]) -> tuple[int, Array]:
    """How many leading axes choose a row, and the row of each update."""
    places = op.values.constant(op.node.input[1]).astype(np.int64)
    if op.node.op_type == "ScatterND":
        coordinates = np.moveaxis(places, -1, 0)
    else:
        coordinates = np.indices(places.shape)
        coordinates[op.argument("axis", 0)] = places
    return len(coordinates), np.ravel_multi_index(tuple(coordinates), shape[: len(coordinates)], "wrap").ravel()


def _written_cache(op: Replacement, shape: list[int]) -> str:
    _, update, starts = [*op.node.input, ""][:3]
    axis = op.argument("axis", -2) % len(shape)
    length, count, lines = shape[axis], op.values.shape(update)[axis], math.prod(shape[:axis])
    places = op("Add", op.reshape(starts, [-1, 1, 1]) if starts else [0], np.arange(count))
    if op.argument("mode") == "circular":
        places = op("Sub", places, op("Mul", op("Div", places, [length]), [length]))
    rows = op.reshape(op("Add", places, np.arange(lines).reshape(shape[0], -1, 1) * length), [-1, 1])
    return op("ScatterND", op.reshape(op.x, [lines * length, -1]), rows, op.reshape(update, [lines * count, -1]))


applies, apply = each_node(_wanted, _build)
