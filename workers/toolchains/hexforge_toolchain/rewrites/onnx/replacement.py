"""Replaces single nodes by others that give the same tensors, under the same names."""

import itertools
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from hexforge_toolchain.formats.onnx import nodes
from hexforge_toolchain.formats.onnx.model import Model
from hexforge_toolchain.formats.onnx.values import Values
from hexforge_toolchain.rewrites.driver import Context
from hexforge_toolchain.samples import Array

# A tensor's name, or a constant. Floats take the type of the replaced node's first input.
Operand = str | float | Sequence[int] | Array


class Replacement:
    """The nodes that take the place of one. They are written alike for every opset."""

    def __init__(self, node: Any, values: Values, read: set[str], fresh_name: Callable[[str], str]) -> None:
        self.node = node
        self.x: str = node.input[0]
        self.values = values
        # The tensors that any node reads, and the model's outputs.
        self.read = read
        self.nodes: list[Any] = []
        self.tensors: list[Any] = []
        self._fresh_name = fresh_name

    def argument(self, name: str, default: Any = None) -> Any:
        """An attribute of the node, or its input of that name, which must be a constant."""
        inputs = dict(zip((each.name for each in self.values.schema(self.node).inputs), self.node.input, strict=False))
        if inputs.get(name):
            return self.values.constant(inputs[name]).tolist()
        value = nodes.attribute(self.node, name, default)
        return value.decode() if isinstance(value, bytes) else value

    def __call__(self, operator: str, *operands: Operand, **arguments: Any) -> str:
        """Adds a node, and names its result. An argument becomes an attribute or an input, as the opset has it."""
        name = self._fresh_name(self.node.name)
        node = helper.make_node(operator, map(self._name, operands), [name], name)
        formals = [each.name for each in self.values.schema(node).inputs] if onnx.defs.has(operator) else []
        for key, value in arguments.items():
            if key in formals:
                node.input.extend([""] * (formals.index(key) + 1 - len(node.input)))
                node.input[formals.index(key)] = self._name(value)
            else:
                node.attribute.append(helper.make_attribute(key, value))
        self._add(node)
        return name

    def copy(self, node: Any, inputs: Sequence[str]) -> list[str]:
        """Adds a node like that one, and names its results."""
        outputs = [name and self._fresh_name(self.node.name) for name in node.output]
        copy = helper.make_node(node.op_type, inputs, outputs, next(filter(None, outputs)), domain=node.domain)
        copy.attribute.extend(node.attribute)
        self._add(copy)
        return outputs

    def store(self, tensor: Any) -> str:
        """Adds a copy of a TensorProto, and names it."""
        self.tensors.append(onnx.TensorProto())
        self.tensors[-1].CopyFrom(tensor)
        self.tensors[-1].name = name = self._fresh_name(self.node.name)
        self.values.add_tensor(self.tensors[-1])
        return name

    def constant(self, array: Array) -> str:
        return self.store(numpy_helper.from_array(array))

    def item(self, x: str, axis: int, at: int) -> str:
        """`x` at one place of an axis, without that axis."""
        shape = self.values.shape(x)
        part = x if shape.pop(axis) == 1 else self("Slice", x, starts=[at], ends=[at + 1], axes=[axis])
        return self.reshape(part, shape)

    def stack(self, parts: Sequence[str], axis: int) -> str:
        return self("Concat", *(self("Unsqueeze", part, axes=[axis]) for part in parts), axis=axis)

    def reshape(self, x: str, shape: Sequence[int]) -> str:
        return x if self.values.shape(x) == list(shape) else self("Reshape", x, shape)

    def transpose(self, x: str, order: Sequence[int]) -> str:
        return x if list(order) == sorted(order) else self("Transpose", x, perm=order)

    def _add(self, node: Any) -> None:
        node.metadata_props.extend(self.node.metadata_props)
        self.values.add_node(node)
        self.nodes.append(node)

    def _name(self, operand: Operand) -> str:
        if isinstance(operand, str):
            return operand
        array = np.asarray(operand, np.int64 if isinstance(operand, list) else None)
        return self.constant(array.astype(self.values.dtype(self.x)) if array.dtype == np.float64 else array)


# Gives the result that stands for the node's first output, or one for each, with "" for one that it lacks.
# None leaves the node as it is.
Build = Callable[[Replacement], str | list[str] | None]


def each_node(
    wanted: Callable[[Any], bool], build: Build, at: Callable[[str], bool] = lambda _: True
) -> tuple[Callable[[Model, Context], bool], Callable[[Model, Context], list[Any]]]:
    """The `applies` and `apply` of a rewrite that replaces nodes one by one, at the precisions that `at` takes."""

    def applies(model: Model, context: Context) -> bool:
        return at(context.settings.precision) and has(model, wanted)

    def apply(model: Model, _context: Context) -> list[Any]:
        return replace(model, wanted, build)

    return applies, apply


def has(model: Model, wanted: Callable[[Any], bool]) -> bool:
    return any(not node.domain and wanted(node) for node in model.proto.graph.node)


def replace(
    model: Model, wanted: Callable[[Any], bool], build: Build, *, constants: bool = False, empty: bool = False
) -> list[Any]:
    """Returns the nodes that it replaced. One for which `build` raises, or gives other shapes or types, stays.

    So does one that no input reaches, which ONNX Runtime works out ahead, unless `constants` is set; and one whose
    first input has no elements, unless `empty` is.
    """
    graph, values = model.proto.graph, Values.of(model)
    read = {name for node in graph.node for name in nodes.reads(node)} | {output.name for output in graph.output}
    taken = {*read, *(node.name for node in graph.node)}
    numbers: dict[str, Iterator[int]] = defaultdict(itertools.count)

    def fresh_name(base: str) -> str:
        names = (f"{base}/{number}" for number in numbers[base])
        return next(name for name in names if not (name in taken or name in values.producers or values.has_type(name)))

    replaced, result = [], []
    for node in graph.node:
        new = None
        if not node.domain and wanted(node) and (constants or values.varying.intersection(node.output)):
            try:
                if empty or not values.is_empty(node.input[0]):
                    new = _built(Replacement(node, values, read, fresh_name), build)
            except Exception as error:
                print(f"[hexforge] {node.name} stays as it is: {error!r}", flush=True)
        if new:
            replaced.append(node)
            graph.initializer.extend(new.tensors)
        result += new.nodes if new else [node]
    if replaced:
        _keep_live(graph, result)
        model.restart()
    return replaced


def _built(new: Replacement, build: Build) -> Replacement | None:
    node, values = new.node, new.values
    if not (built := build(new)):
        return None
    results = [built] if isinstance(built, str) else built
    pairs = [(output, result) for output, result in zip(node.output, results, strict=False) if output and result]
    if new.read.intersection(node.output) - {output for output, _ in pairs}:
        return None
    for output, result in pairs:
        other_type = values.has_type(output) and values.dtype(result) != values.dtype(output)
        if other_type or (values.has_shape(output) and values.shape(output) != values.shape(result)):
            raise ValueError(f"Its replacement gives another kind of tensor as {output}")
    for output, result in pairs:
        if len(pairs) > 1 or not new.nodes or new.nodes[-1].output[0] != result:
            new("Identity", result)
        new.nodes[-1].output[0] = output
        values.producers[output] = new.nodes[-1]
    new.nodes[-1].name = node.name
    return new


def _keep_live(graph: Any, ordered: list[Any]) -> None:
    """Makes those of these nodes that an output needs the graph's own."""
    needed = {output.name for output in graph.output}
    live = onnx.GraphProto()
    for node in reversed(ordered):
        if needed.intersection(filter(None, node.output)):
            needed.update(nodes.reads(node))
            live.node.append(node)
    graph.ClearField("node")
    graph.node.extend(reversed(live.node))
