"""Replaces single nodes by others that give the same tensors, under the same names."""

import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from hexforge_toolchain.formats.onnx import nodes
from hexforge_toolchain.formats.onnx.model import Model
from hexforge_toolchain.formats.onnx.values import Values
from hexforge_toolchain.samples import Array

# A tensor's name, or a constant. Floats take the type of the replaced node's first input.
Operand = str | float | Sequence[int] | Array


class Replacement:
    """The nodes that take the place of one. They are written alike for every opset."""

    def __init__(self, node: Any, values: Values, fresh_name: Callable[[str], str]) -> None:
        self.node = node
        self.x: str = node.input[0]
        self.values = values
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
        node.metadata_props.extend(self.node.metadata_props)
        self.values.add_node(node)
        self.nodes.append(node)
        return name

    def reshape(self, x: str, shape: Sequence[int]) -> str:
        return x if self.values.shape(x) == list(shape) else self("Reshape", x, shape)

    def transpose(self, x: str, order: Sequence[int]) -> str:
        return x if list(order) == sorted(order) else self("Transpose", x, perm=order)

    def _name(self, operand: Operand) -> str:
        if isinstance(operand, str):
            return operand
        array = np.asarray(operand, np.int64 if isinstance(operand, list) else None)
        array = array.astype(self.values.dtype(self.x)) if array.dtype == np.float64 else array
        self.tensors.append(numpy_helper.from_array(array, self._fresh_name(self.node.name)))
        self.values.add_tensor(self.tensors[-1])
        return str(self.tensors[-1].name)


# Gives the result that stands for the node's first output, or one for each. None leaves the node as it is.
Build = Callable[[Replacement], str | list[str] | None]


def has(model: Model, wanted: Callable[[Any], bool]) -> bool:
    return any(not node.domain and wanted(node) for node in model.proto.graph.node)


def replace(model: Model, wanted: Callable[[Any], bool], build: Build, *, constants: bool = False) -> list[Any]:
    """Returns the nodes that it replaced. One for which `build` raises, or gives other shapes or types, stays.

    So does one that no input reaches, which ONNX Runtime works out ahead, unless `constants` is set.
    """
    graph, values = model.proto.graph, Values(model)
    read = {name for node in graph.node for name in nodes.reads(node)} | {output.name for output in graph.output}
    taken = {*read, *values.producers, *(each.name for each in (*graph.node, *graph.initializer))}

    def fresh_name(base: str) -> str:
        taken.add(name := next(name for number in itertools.count() if (name := f"{base}/{number}") not in taken))
        return name

    replaced, result = [], []
    for node in graph.node:
        new = None
        if not node.domain and wanted(node) and (constants or values.varying.intersection(node.output)):
            try:
                new = _built(Replacement(node, values, fresh_name), build, read)
            except Exception as error:
                print(f"[hexforge] {node.name} stays as it is: {error!r}", flush=True)
        if new:
            replaced.append(node)
            graph.initializer.extend(new.tensors)
        result += new.nodes if new else [node]
    if replaced:
        _keep_live(graph, result)
    return replaced


def _built(new: Replacement, build: Build, read: set[str]) -> Replacement | None:
    node, values = new.node, new.values
    empty = values.has_shape(new.x) and not math.prod(values.shape(new.x))
    if empty or not (built := build(new)):
        return None
    results = [built] if isinstance(built, str) else built
    if read.intersection(filter(None, node.output[len(results) :])):
        return None
    for output, result in zip(node.output, results, strict=False):
        shape = values.shape(result)
        if values.dtype(result) != values.dtype(output) or (values.has_shape(output) and values.shape(output) != shape):
            raise ValueError(f"Its replacement gives another kind of tensor as {output}")
    for output, result in zip(node.output, results, strict=False):
        if len(results) > 1 or not new.nodes or new.nodes[-1].name != result:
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
