"""Reshape(Transpose(Reshape(x, six sizes)))  ->  the same steps on at most five axes

Each node on such a tensor merges the axes that it treats alike, and reads its inputs from before their reshapes. So the
tensors of high rank are left without readers.
"""

import itertools
import math
from collections.abc import Sequence
from typing import Any

import onnx
from onnx import numpy_helper

from hexforge_toolchain.formats.onnx.model import Model
from hexforge_toolchain.formats.onnx.values import Values
from hexforge_toolchain.rewrites.driver import Context
from hexforge_toolchain.rewrites.onnx.replacement import Replacement, replace

REASON = "QNN takes no tensor of more than five axes, and for some functions none of more than four."
_MOST_AXES = 5
_TAKE_FOUR_AXES = ("Tanh", "Sqrt", "Neg", "Sin", "Cos", "Log")
_RESHAPES = ("Reshape", "Flatten", "Squeeze", "Unsqueeze", "Identity")
_ELEMENTWISE = (
    *("Add", "Sub", "Mul", "Div", "Pow", "Min", "Max", "Where", "Equal", "Less", "Greater", "And", "Or", "Not"),
    *("Cast", "Neg", "Abs", "Sqrt", "Exp", "Log", "Sin", "Cos", "Relu", "Sigmoid", "Tanh", "Erf", "Gelu"),
    *("LessOrEqual", "GreaterOrEqual", "Floor", "Ceil", "Round", "Sign", "Reciprocal", "LeakyRelu", "HardSwish"),
)
_REDUCTIONS = ("ReduceSum", "ReduceMean", "ReduceMax", "ReduceMin", "ReduceL2")
_OTHERS = ("Shape", "Transpose", "Expand", "Softmax", "Gather", "Concat", "Slice", "Split", "MatMul")


def applies(model: Model, _context: Context) -> bool:
    values = Values.of(model)
    return any(
        values.has_shape(name) and len(values.shape(name)) > (4 if node.op_type in _TAKE_FOUR_AXES else _MOST_AXES)
        for node in model.proto.graph.node
        for name in node.output
    )


def apply(model: Model, _context: Context) -> list[Any]:
    operators = {*_RESHAPES, *_ELEMENTWISE, *_REDUCTIONS, *_OTHERS}
    return replace(model, lambda node: node.op_type in operators, _build, constants=True)


def _build(op: Replacement) -> str | list[str] | None:
    node, values, operator = op.node, op.values, op.node.op_type
    if operator in _TAKE_FOUR_AXES and node.output[0] in values.varying and len(shape := values.shape(op.x)) > 4:
        return op.reshape(op(operator, _viewed(op, op.x, [math.prod(shape[:-3]), *shape[-3:]])), shape)
    if not any(_is_high(op, name) for name in (*node.input, *node.output)):
        return None
    if operator == "Shape":
        return op("Constant", value=numpy_helper.from_array(values.constant(node.output[0])))
    if node.output[0] not in values.varying or (operator in _RESHAPES and _is_high(op, node.output[0])):
        return None
    if operator == "Split":
        axis = op.argument("axis", 0)
        edges = itertools.pairwise([0, *itertools.accumulate(values.shape(name)[axis] for name in node.output)])
        parts = [op("Slice", _around(op, op.x, axis), starts=[start], ends=[end], axes=[1]) for start, end in edges]
        return [op.reshape(part, values.shape(name)) for part, name in zip(parts, node.output, strict=True)]
    result = _on_few_axes(op, operator)
    return result and _viewed(op, result, values.shape(node.output[0]))


def _on_few_axes(op: Replacement, operator: str) -> str | None:
    """The node's result in any shape."""
    inputs, shape = op.node.input, op.values.shape(op.x)
    if operator in _RESHAPES:
        return op.x if _source(op, op.x) != op.x else None
    if operator in _ELEMENTWISE:
        attributes = {each.name: onnx.helper.get_attribute_value(each) for each in op.node.attribute}
        *shapes, _ = _broadcast([op.values.shape(name) for name in (*inputs, *op.node.output)])
        return op(operator, *(_viewed(op, *pair) for pair in zip(inputs, shapes, strict=True)), **attributes)
    if operator in _REDUCTIONS:
        axes = [axis % len(shape) for axis in op.argument("axes")]
        whole, reduced = _broadcast([shape, [1 if axis in axes else size for axis, size in enumerate(shape)]])
        merged_axes = [axis for axis, size in enumerate(reduced) if size != whole[axis]]
        return op(operator, _viewed(op, op.x, whole), axes=merged_axes) if merged_axes else None
    match operator:
        case "Transpose":
            return _transposed(op, shape, op.argument("perm", [*reversed(range(len(shape)))]))
        case "Expand":
            small, large = _broadcast([shape, op.values.shape(op.node.output[0])])
            return op("Expand", _viewed(op, op.x, small), large)
        case "Softmax" if op.values.schema(op.node).since_version >= 13:
            return op("Softmax", _around(op, op.x, op.argument("axis", -1)), axis=1)
        case "Gather":
            indices = _viewed(op, inputs[1], [math.prod(op.values.shape(inputs[1]))])
            return op("Gather", _around(op, op.x, op.argument("axis", 0)), indices, axis=1)
        case "Concat":
            return op("Concat", *(_around(op, name, op.argument("axis")) for name in inputs), axis=1)
        case "Slice":
            return _sliced(op)
        case "MatMul":
            left, right = map(op.values.shape, inputs)
            batches = _broadcast([left[:-2], right[:-2]], most=_MOST_AXES - 2)
            a, b = _viewed(op, op.x, batches[0] + left[-2:]), _viewed(op, inputs[1], batches[1] + right[-2:])
            return op("MatMul", a, b) if min(len(left), len(right)) > 1 else None
    return None


def _is_high(op: Replacement, name: str) -> bool:
    return op.values.has_shape(name) and len(op.values.shape(name)) > _MOST_AXES


def _source(op: Replacement, name: str) -> str:
    """The same elements, from before they were given many axes."""
    while _is_high(op, name) and (node := op.values.producers.get(name)) and node.op_type in _RESHAPES:
        name = node.input[0]
    return name


def _viewed(op: Replacement, name: str, shape: Sequence[int]) -> str:
    return op.reshape(_source(op, name), shape)


def _around(op: Replacement, name: str, axis: int) -> str:
    """With three axes, of which that one is the middle."""
    shape = op.values.shape(name)
    axis %= len(shape)
    return _viewed(op, name, [math.prod(shape[:axis]), shape[axis], math.prod(shape[axis + 1 :])])


def _broadcast(shapes: list[list[int]], most: int = _MOST_AXES) -> list[list[int]]:
    """Merges neighbouring axes along which the same tensors are broadcast."""
    rank = max(map(len, shapes))
    axes = [
        sizes for sizes in zip(*([1] * (rank - len(each)) + each for each in shapes), strict=True) if max(sizes) > 1
    ]
    runs = [list(run) for _, run in itertools.groupby(axes, lambda sizes: [size == 1 for size in sizes])]
    if len(runs) > most:
        raise ValueError(f"It needs {len(runs)} axes")
    return [[math.prod(sizes[index] for sizes in run) for run in runs] or [1] for index in range(len(shapes))]


def _sliced(op: Replacement) -> str:
    x, shape, starts = op.x, op.values.shape(op.x), op.argument("starts")
    axes, steps = op.argument("axes", range(len(starts))), op.argument("steps", [1] * len(starts))
    for axis, start, end, step in zip(axes, starts, op.argument("ends"), steps, strict=True):
        x = op(
            "Slice",
            _around(op, x, axis),
            starts=[start],
            ends=[end],
            axes=[1],
            **{"steps": [step]} if step != 1 else {},
        )
        shape[axis] = op.values.shape(x)[1]
        x = op.reshape(x, shape)
    return x


def _transposed(op: Replacement, shape: list[int], order: list[int]) -> str:
    """While merging leaves too many axes, it moves one run of them to its place."""
    x, now = op.x, [axis for axis, size in enumerate(shape) if size > 1]
    wanted = [axis for axis in order if shape[axis] > 1]
    while now != wanted:
        runs = _runs(now, wanted)
        target = wanted
        if len(runs) > _MOST_AXES:
            placed = next(index for index, axis in enumerate(wanted) if now[index] != axis)
            front = wanted[:placed] + next(run for run in runs if run[0] == wanted[placed])
            target = front + [axis for axis in now if axis not in front]
            runs = _runs(now, target)
        sources = sorted(runs, key=lambda run: now.index(run[0]))
        x = _viewed(op, x, [math.prod(shape[axis] for axis in run) for run in sources])
        x, now = op.transpose(x, [sources.index(run) for run in runs]), target
    return x


def _runs(now: list[int], wanted: list[int]) -> list[list[int]]:
    """`wanted`, cut into the axes that already follow each other."""
    shifts = itertools.groupby(enumerate(wanted), lambda pair: now.index(pair[1]) - pair[0])
    return [[axis for _, axis in run] for _, run in shifts]
