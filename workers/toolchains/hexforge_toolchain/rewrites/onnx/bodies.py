"""Writes out the nodes within a node: the branch of an If, each turn of a Loop or a Scan, or ONNX's definition."""

import functools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx

from hexforge_toolchain.formats.onnx import nodes
from hexforge_toolchain.rewrites.onnx.replacement import Replacement

# Past this, compiling takes longer than the NPU is likely to repay.
MOST_NODES = 2048
CONTROL = ("If", "Loop", "Scan")


class NotStaticError(Exception):
    """An input decides which nodes run, or there are too many."""


def unrolled(op: Replacement, node: Any, inputs: Sequence[str], outer: Mapping[str, str]) -> list[str]:
    """The results of an If, a Loop or a Scan. `outer` renames what its body reads from around it."""
    if node.op_type == "If":
        branch = nodes.attribute(node, "then_branch" if _known(op, inputs[0]) else "else_branch")
        return _Body(op, branch, outer).run([])
    body = _Body(op, nodes.attribute(node, "body"), outer)
    return _loop(op, body, inputs) if node.op_type == "Loop" else _scan(op, node, body, inputs)


def defined(op: Replacement) -> list[str]:
    """The results of the node, by ONNX's definition of its operator in simpler ones."""
    node, schema, opset = op.node, op.values.schema(op.node), op.values.opset
    if schema.has_context_dependent_function:
        version = max(each for each in schema.context_dependent_function_opset_versions if each <= opset)
        types = [op.values.type(name).SerializeToString() if name else b"" for name in node.input]
        written = schema.get_context_dependent_function_with_opset_version(version, node.SerializeToString(), types)
    else:
        written = schema.get_function_with_opset_version(max(v for v in schema.function_opset_versions if v <= opset))
    function = onnx.FunctionProto.FromString(written)
    given = {name: each.default_value for name, each in schema.attributes.items()} | {a.name: a for a in node.attribute}
    for attribute in (each for inner in function.node for each in inner.attribute if each.ref_attr_name):
        name = attribute.name
        attribute.CopyFrom(given[attribute.ref_attr_name])
        attribute.name = name
    names = dict.fromkeys(function.input, "") | dict(zip(function.input, node.input, strict=False))
    _write(op, function.node, names)
    return [names[inner] if outer else "" for inner, outer in zip(function.output, node.output, strict=False)]


class _Body:
    """A subgraph, whose constants all its turns share."""

    def __init__(self, op: Replacement, graph: Any, outer: Mapping[str, str]) -> None:
        self._op, self._graph = op, graph
        self._names = {**outer, **{tensor.name: op.store(tensor) for tensor in graph.initializer}}
        _write(op, [node for node in graph.node if node.op_type == "Constant"], self._names)

    def run(self, inputs: Sequence[str]) -> list[str]:
        names = self._names | {value.name: name for value, name in zip(self._graph.input, inputs, strict=True)}
        _write(self._op, [node for node in self._graph.node if node.op_type != "Constant"], names)
        return [names.get(value.name, value.name) for value in self._graph.output]


def _write(op: Replacement, written: Sequence[Any], names: dict[str, str]) -> None:
    for node in written:
        inputs = [names.get(name, name) for name in node.input]
        if node.op_type in CONTROL:
            results = unrolled(op, node, inputs, names)
        elif len(op.nodes) > MOST_NODES or any(each.HasField("g") for each in node.attribute):
            raise NotStaticError
        else:
            results = op.copy(node, inputs)
        names |= {name: result for name, result in zip(node.output, results, strict=True) if name}


def _known(op: Replacement, name: str) -> int:
    if name in op.values.varying:
        raise NotStaticError
    return int(op.values.constant(name).item())


def _loop(op: Replacement, body: _Body, inputs: Sequence[str]) -> list[str]:
    count, goes_on, *state = inputs
    carried, checked = len(state), bool(goes_on)
    limit, goes_on = _known(op, count) if count else MOST_NODES + 1, goes_on or op.constant(np.array(True))
    turns: list[list[str]] = []
    while len(turns) < limit and (not checked or _known(op, goes_on)):
        if len(turns) == MOST_NODES:
            raise NotStaticError
        goes_on, *results = body.run([op.constant(np.array(len(turns))), goes_on, *state])
        state = results[:carried]
        turns.append(results[carried:])
    if not turns:
        raise NotStaticError
    return [*state, *(op.stack(parts, 0) for parts in zip(*turns, strict=True))]


def _scan(op: Replacement, node: Any, body: _Body, inputs: Sequence[str]) -> list[str]:
    # The first Scan had a batch axis.
    if op.values.schema(node).since_version < 9:
        raise NotStaticError
    carried = len(inputs) - nodes.attribute(node, "num_scan_inputs")
    state, scanned = inputs[:carried], inputs[carried:]
    option = functools.partial(_option, node)
    length = op.values.shape(scanned[0])[option("scan_input_axes", 0)]
    turns = []
    for turn in range(length):
        at = [length - 1 - turn if option("scan_input_directions", n) else turn for n in range(len(scanned))]
        items = [op.item(name, option("scan_input_axes", n), at[n]) for n, name in enumerate(scanned)]
        results = body.run([*state, *items])
        state = results[:carried]
        turns.append(results[carried:])
    stacks = [
        op.stack(parts[::-1] if option("scan_output_directions", n) else parts, option("scan_output_axes", n))
        for n, parts in enumerate(zip(*turns, strict=True))
    ]
    return [*state, *stacks]


def _option(node: Any, name: str, index: int) -> int:
    listed = nodes.attribute(node, name)
    return int(listed[index]) if listed else 0
