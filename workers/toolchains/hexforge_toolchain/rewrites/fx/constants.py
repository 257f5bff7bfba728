"""Finds what no input reaches, and works it out ahead."""

import operator
from typing import Any

import torch
from torch._inductor.constant_folding import replace_node_with_constant
from torch.fx.graph_module import _del_attr, _get_attr

from hexforge_toolchain.formats.pt2 import nodes

# A result that has more elements than this, and than it is made from, would only swell the binary.
_LARGEST_GROWTH = 1 << 20
# The argument of which an operator reads only the shape or the type.
_ONLY_LOOKS_AT = {
    **dict.fromkeys(("zeros_like", "ones_like", "full_like", "new_zeros", "new_ones", "new_full"), 0),
    **dict.fromkeys(("expand_as", "view_as", "reshape_as", "type_as"), 1),
}


def inputs(model: Any) -> set[Any]:
    """A program has a placeholder for each weight too."""
    placeholders = set(model.graph.find_nodes(op="placeholder"))
    if isinstance(model, torch.export.ExportedProgram):
        names = set(model.graph_signature.user_inputs)
        return {node for node in placeholders if node.name in names}
    return placeholders


def find(model: Any) -> set[Any]:
    """The nodes of a program or a module, stored or computed, that have the same value in every run."""
    graph, varying = model.graph, inputs(model)
    # ExecuTorch cannot give a stored tensor as an output.
    outputs = graph.output_node().all_input_nodes
    varying |= {node for node in (*outputs, *map(nodes.memory, outputs)) if node.op == "call_function"}
    writers = [node for node in nodes.calls(graph) if nodes.writes(node)]
    while True:
        for node in nodes.calls(graph):
            if not _can_fold(node) or varying.intersection(_reads(node)):
                varying.add(node)
        # What is written from an input, or kept for the next run, varies for its earlier readers too.
        spoiled = {
            nodes.memory(node) for node in writers if node in varying or nodes.memory(node).op != "call_function"
        }
        # Several results cannot be stored as one.
        spoiled |= {node.args[0] for node in varying if node.target is operator.getitem}
        if spoiled <= varying:
            return {node for node in graph.nodes if node not in varying and node.op != "output"}
        varying |= spoiled


def stored(node: Any) -> Any | None:
    """The tensor, if the node is a module's attribute that nothing writes to."""
    is_stored = node.op == "get_attr" and node not in nodes.written(node.graph)
    return _get_attr(node.graph.owning_module, node.target).detach() if is_stored else None


def fold(module: Any) -> list[Any]:
    """Stores each computed constant that the rest of the graph reads, and returns the nodes that computed those."""
    graph, constant = module.graph, find(module)
    computed = [node for node in nodes.calls(graph) if node in constant]
    written = {nodes.memory(node) for node in nodes.written(graph)}
    interpreter = torch.fx.Interpreter(module)
    copies: dict[Any, Any] = {}
    for node in list(graph.nodes):
        if node in constant:
            for other in set(node.all_input_nodes) - constant:
                interpreter.env[other] = nodes.blank(other)
            with torch.no_grad():
                interpreter.env[node] = interpreter.run_node(node)
            continue
        for other in node.all_input_nodes:
            if other in constant and other.op == "call_function":
                # What is written to may have another value for each reader.
                if other not in copies or nodes.memory(other) in written:
                    copies[other] = _store(module, other, interpreter.env[other], node)
                node.replace_input_with(other, copies[other])
    for node in reversed(computed):
        graph.erase_node(node)
    _drop_unread(module)
    return list(copies)


def _store(module: Any, node: Any, value: Any, reader: Any) -> Any:
    with module.graph.inserting_before(reader):
        copy = module.graph.node_copy(node)
    before = copy.prev
    replace_node_with_constant(module, copy, value.detach().clone(memory_format=torch.contiguous_format))
    if not value.is_contiguous():
        nodes.views_to_reshapes(module.graph)
    return before.next


def _drop_unread(module: Any) -> None:
    attributes = module.graph.find_nodes(op="get_attr")
    for target in {node.target for node in attributes} - {node.target for node in attributes if node.users}:
        _del_attr(module, target)
    for node in attributes:
        if not node.users:
            module.graph.erase_node(node)


def _reads(node: Any) -> list[Any]:
    skipped = _ONLY_LOOKS_AT.get(nodes.short_operator(node))
    if skipped is None:
        return list(node.all_input_nodes)
    return [arg for index, arg in enumerate(node.args) if index != skipped and isinstance(arg, torch.fx.Node)]


def _can_fold(node: Any) -> bool:
    if node.target is operator.getitem:
        return True
    # Quantizing's operators say how a weight is stored, and a user's own may do anything.
    if getattr(node.target, "namespace", "") != "aten":
        return False
    if torch.Tag.nondeterministic_seeded in node.target.tags:
        given = nodes.arguments(node)
        if given.get("train", given.get("dropout_p", True)):
            return False
    value = node.meta.get("val")
    if not isinstance(value, torch.Tensor):
        return value is None or isinstance(value, list | tuple)
    sizes = [tensor.numel() for other in _reads(node) if isinstance(tensor := other.meta.get("val"), torch.Tensor)]
    return all(isinstance(size, int) for size in (value.numel(), *sizes)) and (
        value.numel() <= max([_LARGEST_GROWTH, *sizes])
    )
