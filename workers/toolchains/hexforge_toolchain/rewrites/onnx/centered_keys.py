"""Softmax(MatMul(queries, keys) + mask)  ->  Softmax(MatMul(queries, keys - ReduceMean(keys)) + mask)

That takes one number from all the scores of a row, which a softmax does not notice.
"""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from hexforge_toolchain.formats.onnx import nodes
from hexforge_toolchain.formats.onnx.model import Model
from hexforge_toolchain.formats.onnx.values import Values
from hexforge_toolchain.rewrites.driver import Context
from hexforge_toolchain.rewrites.onnx.replacement import Replacement, has, replace

REASON = "Attention scores can share an offset of thousands, which leaves fp16 few digits for their differences."


def applies(model: Model, context: Context) -> bool:
    return context.settings.precision == "fp16" and has(model, lambda node: node.op_type == "Softmax")


def apply(model: Model, _context: Context) -> list[Any]:
    graph, values = model.proto.graph, Values.of(model)
    reads = Counter([*model.output_names(), *(name for node in graph.node for name in nodes.reads(node))])
    products: set[str] = set()
    for node in graph.node:
        if node.op_type == "Softmax" and values.has_shape(node.input[0]):
            shape, default = values.shape(node.input[0]), -1 if values.opset >= 13 else 1
            if nodes.attribute(node, "axis", default) in (-1, len(shape) - 1):
                products.update(_products(values, reads, node.input[0], shape[-1:]))
    return replace(model, lambda node: not products.isdisjoint(node.output), _build)


def _products(values: Values, reads: Counter[str], name: str, row: list[int]) -> Iterator[str]:
    """Those in which a row's offset is no more than an offset of this tensor's row, and is seen nowhere else."""
    node = values.producers.get(name)
    if not node or reads[name] != 1 or not values.has_shape(name) or values.shape(name)[-1:] != row:
        return
    if node.op_type == "MatMul":
        yield name
    scales = node.op_type in ("Mul", "Div") and values.has_shape(node.input[1])
    if node.op_type == "Reshape" or (scales and values.shape(node.input[1])[-1:] in ([], [1])):
        yield from _products(values, reads, node.input[0], row)
    for operand in node.input if node.op_type in ("Add", "Sub") else ():
        yield from _products(values, reads, operand, row)


def _build(op: Replacement) -> str | None:
    keys, shape = op.node.input[1], op.values.shape(op.node.output[0])
    # With a single query, as in a decoder's step, a pass over the keys costs as much as the attention itself.
    if keys not in op.values.varying or min(len(shape), len(op.values.shape(keys)), *shape[-2:]) < 2:
        return None
    return op("MatMul", op.x, op("Sub", keys, op("ReduceMean", keys, axes=[-1])))
