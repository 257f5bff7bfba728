"""Cuts parts out of a `.pt2`."""

import operator
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from torch.utils import _pytree as pytree

from hexforge_toolchain.formats.pt2 import lineage, mends, nodes, state
from hexforge_toolchain.formats.pt2.model import Model, to_torch
from hexforge_toolchain.layer_precisions import Layer
from hexforge_toolchain.messages import Graph, Tensor
from hexforge_toolchain.repair.parts import Cut, Operator, Role
from hexforge_toolchain.rewrites.driver import Context
from hexforge_toolchain.rewrites.fx import REWRITES, constants
from hexforge_toolchain.samples import Array, Sample


class Dissection:
    def __init__(self, model: Model, context: Context) -> None:
        self._module = module = model.editable()
        lineage.mark(module.graph)
        is_float = context.settings.precision != "prequantized"
        if is_float:
            REWRITES.apply(module, context)
        constant = constants.find(module)
        self.operators = []
        for node in module.graph.nodes:
            if node.op == "get_attr" or (node.op == "call_function" and _gives_something(node)):
                role = _role(node, constant)
                if role is Role.CONSTANT:
                    constant.add(node)
                self.operators.append(_describe(node, role, mends.forms_of(node) if is_float else []))
        self.outputs = [node.name for node in module.graph.output_node().all_input_nodes]

    def values(self, names: list[str], samples: Sequence[Sample]) -> list[list[Array]]:
        recorder = _Recorder(self._module, set(names))
        values = []
        with torch.no_grad(), state.restored(self._module):
            for sample in samples:
                recorder.run(*to_torch(sample))
                values.append([recorder.arrays[name] for name in names])
        return values

    def write(self, cut: Cut, inputs: Sample, outputs: list[Array], stem: Path) -> tuple[Graph, dict[str, str]]:
        by_name = {node.name: node for node in self._module.graph.nodes}
        graph = torch.fx.Graph()
        copies = {by_name[name]: graph.placeholder(f"x{index}") for index, name in enumerate(cut.inputs)}
        for name in cut.operators:
            copies[by_name[name]] = graph.node_copy(by_name[name], copies.__getitem__)
            copies[by_name[name]].name = name
        graph.output(tuple(copies[by_name[name]] for name in cut.outputs))
        lineage.mark(graph)
        program = torch.export.export(torch.fx.GraphModule(self._module, graph), tuple(to_torch(inputs)), strict=False)
        path = stem.with_suffix(".pt2")
        torch.export.save(program, path)
        pairs = zip(program.graph_signature.user_inputs, inputs, strict=True)
        tensors = [Tensor(name, array.dtype.name, array.shape) for name, array in pairs]
        names = {lineage.ancestor(node) or "": node.name for node in nodes.calls(program.graph) if _computes(node)}
        return Graph("forward", path, "MODEL_FORMAT_PT2", tensors, None), names

    def run_in_fp16(self, graph: Graph, sample: Sample) -> list[Array]:
        with torch.no_grad():
            return [output.numpy() for output in _Rounder(Model(graph).editable()).run(*to_torch(sample))]


def _gives_something(node: Any) -> bool:
    return bool(node.users) or (nodes.writes(node) and nodes.dtype(node) is not None)


def _computes(node: Any) -> bool:
    return node.target is not operator.getitem and _gives_something(node)


def _role(node: Any, constant: set[Any]) -> Role:
    if node.op == "get_attr" or node in constant:
        return Role.CONSTANT
    if nodes.is_quantize(node):
        return Role.CONSTANT if constant.issuperset(node.all_input_nodes) else Role.CONVERTS
    return Role.PICKS if node.target is operator.getitem else Role.COMPUTES


def _describe(node: Any, role: Role, forms: list[str]) -> Operator:
    layer = Layer(lineage.ancestor(node) or node.name, nodes.module_paths(node), nodes.operator_names(node))
    # A fake tensor prints its shape and type.
    likeness = str(node.target), str(torch.fx.node.map_arg((node.args, node.kwargs), lambda n: n.meta.get("val")))
    reads = [other.name for other in node.all_input_nodes]
    return Operator(node.name, role, reads, [node.name], nodes.origin(node), layer, likeness, forms)


class _Recorder(torch.fx.Interpreter):  # type: ignore[misc]
    def __init__(self, module: Any, names: set[str]) -> None:
        super().__init__(module)
        self._names = names
        self.arrays: dict[str, Array] = {}

    def run_node(self, node: Any) -> Any:
        value = super().run_node(node)
        if node.name in self._names:
            self.arrays[node.name] = value.detach().numpy().copy()
        return value


class _Rounder(torch.fx.Interpreter):  # type: ignore[misc]
    def run_node(self, node: Any) -> Any:
        """In place, so that views and writes keep their meaning."""
        value = super().run_node(node)
        for tensor in pytree.tree_leaves(value) if nodes.writes(node) or not nodes.alias_of(node) else ():
            if isinstance(tensor, torch.Tensor) and tensor.is_floating_point():
                tensor.copy_(tensor.half())
        return value
