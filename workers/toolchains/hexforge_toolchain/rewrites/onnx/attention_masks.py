"""Raises the fill value of an ONNX graph's attention masks. `mask_fill` says why, and what a mask is."""

import functools
import itertools
from typing import Any

import numpy as np
import onnx
from onnx import numpy_helper

from hexforge_toolchain.formats.onnx import nodes
from hexforge_toolchain.formats.onnx.model import Model, find_all
from hexforge_toolchain.rewrites import mask_fill
from hexforge_toolchain.rewrites.driver import Context
from hexforge_toolchain.rewrites.mask_fill import Kind, Value, number
from hexforge_toolchain.samples import Array

REASON = mask_fill.REASON
_MOVES = (
    *("Cast", "CastLike", "Identity", "Reshape", "Flatten", "Unsqueeze", "Squeeze", "Expand", "Tile", "Transpose"),
    *("Slice", "Gather", "GatherElements", "GatherND"),
)
_COMPARISONS = ("Equal", "Less", "LessOrEqual", "Greater", "GreaterOrEqual", "And", "Or", "Xor", "IsNaN", "IsInf")
# What an operator does, and which of its inputs are its operands.
_OPERATORS: dict[str, tuple[Kind, slice]] = {
    "Softmax": (Kind.SOFTMAX, slice(1)),
    "Attention": (Kind.ATTENDS, slice(3, 4)),
    **dict.fromkeys(_MOVES, (Kind.MOVES, slice(1))),
    **dict.fromkeys(_COMPARISONS, (Kind.TRUTH, slice(0))),
    "Where": (Kind.PICKS, slice(1, 3)),
    "Trilu": (Kind.PICKS, slice(1)),
    "Pad": (Kind.PICKS, slice(0, 3, 2)),
    **dict.fromkeys(("Concat", "Min"), (Kind.PICKS, slice(None))),
    "Add": (Kind.ADDS, slice(2)),
    **dict.fromkeys(("Sub", "Neg", "Not"), (Kind.SUBTRACTS, slice(2))),
    "Mul": (Kind.MULTIPLIES, slice(2)),
    "Div": (Kind.DIVIDES, slice(2)),
}
# The operand that an operator implies, which comes first.
_IMPLIED = {"Trilu": 0, "Pad": 0, "Neg": 0, "Not": 1}
_FLOATS = (onnx.TensorProto.FLOAT, onnx.TensorProto.FLOAT16, onnx.TensorProto.DOUBLE)


def applies(model: Model, _context: Context) -> bool:
    return any(node.op_type in ("Softmax", "Attention") for node in model.proto.graph.node)


def apply(model: Model, context: Context) -> list[Any]:
    changed = mask_fill.clamp(_describe(model), context)
    if changed:
        model.restart()
    return changed


def before_softmax(model: Model) -> set[str]:
    """The element-wise results that go to softmaxes and nowhere else."""
    return {value.node.output[0] for value in mask_fill.before_softmax(_describe(model)) if value.node}


def _describe(model: Model) -> list[Value]:
    graph = model.proto.graph
    values: dict[str, Value] = {tensor.name: _stored(tensor, model) for tensor in graph.initializer}
    for given in graph.input:
        kind = Kind.FLOAT_INPUT if given.type.tensor_type.elem_type in _FLOATS else Kind.INTEGER_INPUT
        values.setdefault(given.name, Value(kind))
    for node in graph.node:
        # Only the first result is ever described.
        values |= {name: Value() if index else _result(node, values, model) for index, name in enumerate(node.output)}
        values.pop("", None)
    return [*values.values(), Value(others=[values[output.name] for output in graph.output if output.name in values])]


def _result(node: Any, values: dict[str, Value], model: Model) -> Value:
    if node.op_type in ("Constant", "ConstantOfShape"):
        return _constant(node, model)
    if node.op_type in ("Shape", "Size"):
        return Value()
    kind, places = _OPERATORS.get(node.op_type, (Kind.OTHER, slice(0)))
    # It may give its scores too.
    if node.op_type == "Attention" and (node.domain or any(node.output[3:])):
        kind, places = Kind.OTHER, slice(0)
    if node.op_type == "Cast" and nodes.attribute(node, "to", 0) == onnx.TensorProto.BOOL:
        kind = Kind.TRUTH
    inputs = [values.get(name, Value()) if name else None for name in node.input]
    value = Value(kind, [number(_IMPLIED[node.op_type])] if node.op_type in _IMPLIED else [], node=node)
    value.operands += filter(None, itertools.islice(inputs, *places.indices(len(inputs))))
    del inputs[places]
    if node.op_type == "Where":
        value.condition = inputs.pop()
    if node.op_type != "CastLike":
        captured = [name for each in node.attribute for n in find_all(each.g, onnx.NodeProto) for name in n.input]
        value.others = [*filter(None, inputs), *(values[name] for name in captured if name in values)]
    return value


def _constant(node: Any, model: Model) -> Value:
    if not node.attribute:
        return number(0)
    attribute = node.attribute[0]
    if attribute.HasField("t"):
        return _stored(attribute.t, model)
    if attribute.name == "value_float":
        return Value(read=lambda: np.array(attribute.f), write=lambda array: setattr(attribute, "f", array.item()))
    return number(attribute.i) if attribute.name == "value_int" else Value()


def _stored(tensor: Any, model: Model) -> Value:
    def read() -> Array:
        # What is only looked at stays outside the model.
        copy = onnx.TensorProto()
        copy.CopyFrom(tensor)
        model.embed([copy])
        return np.asarray(numpy_helper.to_array(copy))

    def write(array: Array) -> None:
        tensor.CopyFrom(numpy_helper.from_array(array, tensor.name))

    return Value() if tensor.data_type == onnx.TensorProto.STRING else Value(read=functools.cache(read), write=write)
