"""Raises the fill value of an ONNX graph's attention masks. `attention_mask` says why, and what a mask is."""

import functools
import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import onnx
from hexforge_toolchain import attention_mask
from hexforge_toolchain.attention_mask import Kind, Value, number
from hexforge_toolchain.formats.onnx import nodes
from hexforge_toolchain.samples import Array, Sample
from hexforge_toolchain.step import Step
from onnx import numpy_helper

# Reads the external data of some tensors into them.
Embed = Callable[[list[Any]], None]

_MOVES = (
    *("Cast", "CastLike", "Identity", "Reshape", "Flatten", "Unsqueeze", "Squeeze", "Expand", "Tile", "Transpose"),
    *("Slice", "Gather", "GatherElements", "GatherND"),
)
_COMPARISONS = ("Equal", "Less", "LessOrEqual", "Greater", "GreaterOrEqual", "And", "Or", "Xor", "IsNaN", "IsInf")
# What an operator does, and which of its inputs are its operands.
_OPERATORS: dict[str, tuple[Kind, slice]] = {
    "Softmax": (Kind.SOFTMAX, slice(1)),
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


def clamp(graph: Any, precision: str, step: Step, samples: Sequence[Sample] = (), embed: Embed | None = None) -> None:
    """A graph that has external data needs `embed`."""
    attention_mask.clamp(_describe(graph, embed), precision, step, samples)


def before_softmax(graph: Any) -> set[str]:
    """The initializers and element-wise results whose values go to softmaxes and nowhere else."""
    return {value.name for value in attention_mask.before_softmax(_describe(graph, None))}


def _describe(graph: Any, embed: Embed | None) -> list[Value]:
    values: dict[str, Value] = {tensor.name: _stored(tensor, embed) for tensor in graph.initializer}
    for given in graph.input:
        kind = Kind.FLOAT_INPUT if given.type.tensor_type.elem_type in _FLOATS else Kind.INTEGER_INPUT
        values.setdefault(given.name, Value(kind))
    for node in graph.node:
        # Only the first result is ever described.
        values.update(
            zip(node.output, [_result(node, values, embed), *(Value() for _ in node.output[1:])], strict=True)
        )
        values.pop("", None)
    for name, value in values.items():
        value.name = name
    return [*values.values(), Value(others=[values[output.name] for output in graph.output if output.name in values])]


def _result(node: Any, values: dict[str, Value], embed: Embed | None) -> Value:
    if node.op_type in ("Constant", "ConstantOfShape"):
        return _constant(node, embed)
    if node.op_type in ("Shape", "Size"):
        return Value()
    kind, places = _OPERATORS.get(node.op_type, (Kind.OTHER, slice(0)))
    if node.op_type == "Cast" and nodes.attribute(node, "to", 0) == onnx.TensorProto.BOOL:
        kind = Kind.TRUTH
    inputs = [values.get(name, Value()) if name else None for name in node.input]
    value = Value(kind, [number(_IMPLIED[node.op_type])] if node.op_type in _IMPLIED else [])
    value.operands += filter(None, itertools.islice(inputs, *places.indices(len(inputs))))
    del inputs[places]
    if node.op_type == "Where":
        value.condition = inputs.pop()
    if node.op_type != "CastLike":
        value.others = [*filter(None, inputs), *(values[name] for name in _captured(node) if name in values)]
    return value


def _captured(node: Any) -> Iterator[str]:
    """The names that its subgraphs read."""
    for attribute in node.attribute:
        for inner in attribute.g.node:
            yield from (*inner.input, *_captured(inner))


def _constant(node: Any, embed: Embed | None) -> Value:
    if not node.attribute:
        return number(0)
    attribute = node.attribute[0]
    if attribute.HasField("t"):
        return _stored(attribute.t, embed)
    if attribute.name == "value_float":
        return Value(read=lambda: np.array(attribute.f), write=lambda array: setattr(attribute, "f", array.item()))
    return number(attribute.i) if attribute.name == "value_int" else Value()


def _stored(tensor: Any, embed: Embed | None) -> Value:
    def read() -> Array:
        # What is only looked at stays outside the model.
        copy = onnx.TensorProto()
        copy.CopyFrom(tensor)
        if embed:
            embed([copy])
        return np.asarray(numpy_helper.to_array(copy))

    def write(array: Array) -> None:
        tensor.CopyFrom(numpy_helper.from_array(array, tensor.name))

    return Value() if tensor.data_type == onnx.TensorProto.STRING else Value(read=functools.cache(read), write=write)
