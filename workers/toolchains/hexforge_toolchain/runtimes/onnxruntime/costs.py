"""Counts the work of each node of the model that the provider gets."""

import math
from collections.abc import Collection, Iterator

from hexforge_toolchain.formats.onnx import nodes
from hexforge_toolchain.formats.onnx.lineage import Lineage
from hexforge_toolchain.formats.onnx.model import Model
from hexforge_toolchain.formats.onnx.values import Values
from hexforge_toolchain.messages import LayerCost


def of_model(model: Model, lineage: Lineage, on_cpu: Collection[str]) -> Iterator[LayerCost]:
    """`on_cpu` names nodes of the user's. A tensor of unknown shape counts as empty."""
    graph, values = model.proto.graph, Values.of(model)
    origins = lineage.origins(graph)
    # By a float tensor, the integers that stand for it.
    integers = {node.input[0]: node.output[0] for node in graph.node if node.op_type == "QuantizeLinear"}
    integers |= {node.output[0]: node.input[0] for node in graph.node if node.op_type == "DequantizeLinear"}

    def shape(name: str) -> list[int]:
        return values.shape(name) if values.has_shape(name) else [0]

    def size(name: str) -> int:
        """The NPU holds floats in 16 bits, and integers in at most 32."""
        if not values.has_type(held := integers.get(name, name)):
            return 0
        dtype = values.dtype(held)
        bits = 16 if dtype.kind == "f" else 4 if dtype.name.endswith("int4") else min(32, 8 * dtype.itemsize)
        return math.prod(shape(name)) * bits // 8

    for node in graph.node:
        name, origin = origins[node.name]
        if node.op_type in nodes.CONVERSIONS or name in on_cpu or values.varying.isdisjoint(node.output):
            continue
        weights = [each for each in node.input if each and each not in values.varying]
        count = nodes.multiply_adds(node, list(map(shape, node.input)), math.prod(shape(node.output[0])))
        yield LayerCost(name, origin, count, sum(map(size, (*node.output, *weights))))
