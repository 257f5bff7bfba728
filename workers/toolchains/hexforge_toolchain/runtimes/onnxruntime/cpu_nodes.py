"""Keeps chosen nodes from the QNN provider: while the model is compiled, operators on sequences stand in for each.

ONNX Runtime's own annotations for this make its partitioner fail, the provider's affinity goes by operator only, and it
looks inside functions and branches. The stand-ins read all that the node reads and give what it gives, and never run.
"""

from collections.abc import Iterator
from typing import Any

import onnx
from onnx import helper

from hexforge_toolchain.formats.onnx import mends
from hexforge_toolchain.formats.onnx.model import Model
from hexforge_toolchain.formats.onnx.values import Values

_PREFIX = "hexforge_stand_in/"


def chosen(model: Model) -> list[Any]:
    return list(filter(mends.is_on_cpu, model.proto.graph.node))


def hidden(model: Model) -> Any:
    """Its proto, or a copy with the stand-ins."""
    if not chosen(model):
        return model.proto
    values, copy = Values(model), onnx.ModelProto()
    copy.CopyFrom(model.proto)
    copy.graph.ClearField("node")
    for node in model.proto.graph.node:
        copy.graph.node.extend(_stand_ins(node, values, copy.graph) if mends.is_on_cpu(node) else [node])
    return copy


def _stand_ins(node: Any, values: Values, graph: Any) -> Iterator[Any]:
    def step(operator: str, inputs: list[str], name: str, output: str = "") -> Any:
        return helper.make_node(operator, inputs, [output or name], name)

    lengths = []
    for index, name in enumerate(node.input):
        if name:
            yield step("SequenceConstruct", [name], reader := _reader(node, index))
            yield step("SequenceLength", [reader], length := f"{reader}/length")
            lengths.append(length)
    for output in filter(None, node.output):
        element = helper.np_dtype_to_tensor_dtype(values.dtype(output))
        sequence = f"{_PREFIX}{output}/sequence"
        graph.input.append(helper.make_tensor_sequence_value_info(sequence, element, values.shape(output)))
        _declare(graph, helper.make_tensor_value_info(output, element, values.shape(output)))
        for length in lengths:
            yield step("SequenceErase", [sequence, length], sequence := f"{sequence}'")
        yield step("SequenceAt", [sequence, lengths[0]], f"{_PREFIX}{output}/item", output)


def _declare(graph: Any, value: Any) -> None:
    """A sequence does not pass on its items' shape, and the provider takes no node without one."""
    known = [other for other in (*graph.value_info, *graph.output) if other.name == value.name]
    for other in known or [graph.value_info.add()]:
        other.CopyFrom(value)


def _reader(node: Any, index: int) -> str:
    return f"{_PREFIX}{node.name}/{index}"


def reveal(graph: Any, nodes: list[Any]) -> None:
    """Puts these nodes in the place of their stand-ins, in the compiled graph."""
    # ONNX Runtime may have renamed what a node reads, or found that two stand-ins read the same.
    stand_ins = {node.output[0]: node for node in graph.node if node.name.startswith(_PREFIX)}
    waiting = {output: node for node in nodes for output in filter(None, node.output)}
    ordered = onnx.GraphProto()
    for node in graph.node:
        if not node.name.startswith(_PREFIX):
            ordered.node.append(node)
        elif original := waiting.get(node.output[0]):
            waiting = {output: other for output, other in waiting.items() if other is not original}
            read = _read_by(node, stand_ins)
            ordered.node.append(original)
            ordered.node[-1].input[:] = [name and read.pop() for name in original.input]
    graph.ClearField("node")
    graph.node.extend(ordered.node)
    for declared in graph.input, graph.value_info:
        for value in [value for value in declared if value.name.startswith(_PREFIX)]:
            declared.remove(value)


def _read_by(item: Any, stand_ins: dict[str, Any]) -> list[str]:
    """The node's inputs, the last first."""
    read = []
    while item := stand_ins.get(item.input[0]):
        read.append(stand_ins[stand_ins[item.input[1]].input[0]].input[0])
    return read
