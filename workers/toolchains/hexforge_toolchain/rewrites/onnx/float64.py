"""Cast<float>(Mul(Cast<double>(x), a double))  ->  Mul(x, a float)

Doubles that are made from integers, or that meet a constant past fp16's range, stay: they may need their precision.
"""

from typing import Any

import numpy as np
from onnx import TensorProto, helper

from hexforge_toolchain.formats.onnx import nodes
from hexforge_toolchain.formats.onnx.model import Model
from hexforge_toolchain.rewrites.driver import Context
from hexforge_toolchain.rewrites.onnx.replacement import Replacement, replace

REASON = "QNN has no float64, and fails where such a tensor enters or leaves the NPU."


def applies(model: Model, _context: Context) -> bool:
    graph = model.proto.graph
    cast_to = [nodes.attribute(node, "to") for node in graph.node if node.op_type == "Cast"]
    return TensorProto.DOUBLE in (*cast_to, *(value.type.tensor_type.elem_type for value in graph.input))


def apply(model: Model, _context: Context) -> list[Any]:
    return replace(model, lambda node: bool(node.input) and not any(each.g.node for each in node.attribute), _build)


def _build(op: Replacement) -> str | None:
    node, values = op.node, op.values
    doubles = {name for name in node.input if values.has_shape(name) and values.dtype(name) == np.float64}
    # The cast of a model's own input is what narrows it.
    if not doubles or (node.op_type == "Cast" and op.x not in values.producers):
        return None
    narrow = {name: found for name in sorted(doubles) if (found := _narrowed(op, name))}
    if len(narrow) < len(doubles):
        return None
    attributes = {each.name: helper.get_attribute_value(each) for each in node.attribute}
    result = op(node.op_type, *(narrow.get(name, name) for name in node.input), **attributes)
    widens = values.dtype(result) != values.dtype(node.output[0])
    return op("Cast", result, to=TensorProto.DOUBLE) if widens else result


def _narrowed(op: Replacement, name: str) -> str | None:
    values = op.values
    producer = values.producers.get(name)
    if name not in values.varying:
        fits = np.abs(values.constant(name)).max(initial=0) <= np.finfo(np.float16).max
        return op("Cast", name, to=TensorProto.FLOAT) if fits else None
    if producer is None:
        return op("Cast", name, to=TensorProto.FLOAT)
    return producer.input[0] if producer.op_type == "Cast" and values.dtype(producer.input[0]) == np.float32 else None
