"""GatherND(x, places)  ->  Reshape(Gather(Reshape(x, [rows, -1]), the row of each place)), and so for ReverseSequence

The mask of a transformers model is gathered in its own order, which leaves only a reshape.
"""

import math
from typing import Any

import numpy as np

from hexforge_toolchain.rewrites.onnx.replacement import Replacement, each_node

REASON = "QNN's GatherND takes only floats and no batch axes, and it has no ReverseSequence."


def _wanted(node: Any) -> bool:
    return node.op_type in ("GatherND", "ReverseSequence")


def _build(op: Replacement) -> str | None:
    shape, places = op.values.shape(op.x), op.node.input[1]
    if op.node.op_type == "ReverseSequence":
        depth, rows = 2, _reversed_rows(op, shape)
    elif (batches := op.argument("batch_dims", 0)) or op.values.dtype(op.x).kind != "f":
        depth = batches + op.values.shape(places)[-1]
        rows = _rows(op, shape[:batches], shape[batches:depth])
    else:
        return None
    x, count = op.x, math.prod(shape[:depth])
    if rows in op.values.varying or not np.array_equal(op.values.constant(rows), np.arange(count)):
        x = op("Gather", op.reshape(x, [count, math.prod(shape[depth:])]), rows)
    return op.reshape(x, op.values.shape(op.node.output[0]))


def _rows(op: Replacement, batches: list[int], sizes: list[int]) -> str:
    places = op.reshape(op.node.input[1], [math.prod(batches), -1, len(sizes)])
    places = op("Where", op("Less", places, [0]), op("Add", places, sizes), places)
    rows = op.constant(np.arange(math.prod(batches))[:, None])
    for axis, size in enumerate(sizes):
        rows = op("Add", op("Mul", rows, [size]), op.item(places, 2, axis))
    return op.reshape(rows, [-1])


def _reversed_rows(op: Replacement, shape: list[int]) -> str:
    time = op.argument("time_axis", 0)
    lengths = op.reshape(op.node.input[1], [-1, 1] if time else [1, -1])
    steps, rows = np.indices(shape[:2])[time], np.arange(shape[0] * shape[1]).reshape(shape[:2])
    stride = 1 if time else shape[1]
    mirrored = op("Add", op("Mul", lengths, [stride]), rows - (2 * steps + 1) * stride)
    return op.reshape(op("Where", op("Less", steps, lengths), mirrored, rows), [-1])


applies, apply = each_node(_wanted, _build)
