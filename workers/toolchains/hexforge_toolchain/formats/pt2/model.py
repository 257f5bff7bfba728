"""A `.pt2` model at the shapes that a task asks for."""

import re
from collections.abc import Iterator
from operator import attrgetter
from typing import Any

import torch
from torch._export.utils import _check_input_constraints_for_graph
from torch.utils import _pytree as pytree

from hexforge_toolchain import samples
from hexforge_toolchain.formats.pt2 import archive, nodes
from hexforge_toolchain.messages import Graph, TaskError

aten = torch.ops.aten
_LAYERS = ("linear", "addmm", "mm", "matmul", "conv1d", "conv2d", "conv3d", "convolution")
_KEEP_SCORES = (
    *("softmax", "_softmax", "log_softmax", "_log_softmax", "sigmoid", "add", "mean", "dropout"),
    *("adaptive_avg_pool2d", "view", "reshape", "flatten", "squeeze", "select", "contiguous", "clone", "to"),
)
_FIRST_SENTENCE = re.compile(r"\. |\n")


class Model:
    """It takes the tensors of `graph.inputs`, contiguous and in order, and gives a flat tuple of tensors."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._archive = archive.load(graph.model)
        self._program = self._archive.program
        names = set(self._program.graph_signature.user_inputs)
        self._inputs = [node for node in self._program.graph.nodes if node.name in names]
        self._module: Any = None
        self._saved_buffers: list[tuple[Any, Any]] = []
        self._drew = False
        self._check_inputs()
        _refuse_training_mode(self._program.graph)

    def hints(self) -> samples.Hints:
        # The key of a step that has samples does not cover the example, so such a step must not read it.
        tensors = {} if self._graph.samples else self._archive.read_example()
        example = {name: _to_numpy(tensor) for name, tensor in tensors.items()}
        limits = {node.name: min(rows) for node in self._inputs if (rows := list(_table_rows(node)))}
        return samples.Hints(example, limits)

    def output_names(self) -> list[str]:
        return self._archive.output_names

    def ends_in_a_layer(self) -> list[bool]:
        outputs = self._program.graph.output_node().args[0]
        return [_ends_in_a_layer(node) for node in outputs[len(outputs) - len(self.output_names()) :]]

    def run(self, sample: samples.Sample) -> list[samples.Array]:
        if self._module is None:
            self._module = self._program.module(check_guards=False)
            self._saved_buffers = [(buffer, buffer.clone()) for buffer in self._module.buffers()]
            _dequantize_weights(self._module)
        # A graph can rely on the strides that it was exported with.
        tensors = [_laid_out_like(node, tensor) for node, tensor in zip(self._inputs, to_torch(sample), strict=True)]
        generator_state = torch.get_rng_state()
        with torch.no_grad():
            outputs = self._module(*tensors)
        self._drew |= not torch.equal(generator_state, torch.get_rng_state())
        return [_to_numpy(output) for output in outputs]

    def restart(self) -> None:
        for buffer, saved in self._saved_buffers:
            buffer.data = saved.clone()

    def draws_random_numbers(self) -> bool:
        return self._drew

    def static_program(self) -> Any:
        """An ExportedProgram with fixed shapes and contiguous tensors, which leaves its inputs as they are."""
        written = {node.name for node in nodes.written(self._program.graph) if node in self._inputs}
        strided = _has_memory_formats(self._program.graph)
        if not (written or strided or any(_is_dynamic(node) for node in self._inputs)):
            return self._program
        module = self._program.module(check_guards=False)
        if strided:
            _make_contiguous(module)
        _copy_inputs(module, written)
        return self.export(module)

    def editable(self, program: Any = None) -> Any:
        """`static_program`, which the caller may have already, as a module whose nodes are all in one graph."""
        program = program or self.static_program()
        if has_regions(program.graph):
            program = program.run_decompositions({})
        return program.module(check_guards=False)

    def export(self, module: Any) -> Any:
        """Exports a module that takes this model's inputs."""
        return torch.export.export(module, self._blank_inputs(), strict=False)

    def _blank_inputs(self) -> tuple[Any, ...]:
        pairs = zip(self._graph.inputs, self._inputs, strict=True)
        return tuple(torch.zeros(tensor.shape, dtype=node.meta["val"].dtype) for tensor, node in pairs)

    def _check_inputs(self) -> None:
        names = [node.name for node in self._inputs]
        self._graph.check_input_names(names)
        paths, _ = pytree.tree_flatten_with_path(((), dict(zip(names, self._blank_inputs(), strict=True))))
        try:
            _check_input_constraints_for_graph(self._inputs, paths, self._program.range_constraints)
        except RuntimeError as error:
            raise TaskError(
                "shape_out_of_range",
                f"The model was not exported for these shapes: {_FIRST_SENTENCE.split(str(error))[0]}.",
                "Pass a --shape within the exported range, or export the model with a wider one.",
            ) from error


def _dequantize_weights(module: Any) -> None:
    """Once, since that takes longer than the rest of a sample's run."""
    for node in module.graph.nodes:
        read = node.all_input_nodes
        if node.op != "call_function" or not nodes.short_operator(node).startswith("dequantize_per"):
            continue
        if all(each.op == "get_attr" and len(each.users) == 1 for each in read):
            args, kwargs = torch.fx.map_arg((node.args, node.kwargs), lambda each: attrgetter(each.target)(module))
            setattr(module, name := f"_stored_{node.name}", node.target(*args, **kwargs))
            node.op, node.target, node.args, node.kwargs = "get_attr", name, (), {}
    module.recompile()


def _ends_in_a_layer(node: Any) -> bool:
    while isinstance(node, torch.fx.Node) and nodes.short_operator(node) in _KEEP_SCORES:
        node = node.args[0]
    return isinstance(node, torch.fx.Node) and nodes.short_operator(node) in _LAYERS


def has_regions(graph: Any) -> bool:
    """What runs under `torch.no_grad` or `torch.autocast` is exported as a subgraph."""
    return any(nodes.short_operator(n) in ("wrap_with_set_grad_enabled", "wrap_with_autocast") for n in graph.nodes)


def to_torch(sample: samples.Sample) -> list[Any]:
    """Copies, because a model may write to its inputs."""
    return [torch.from_numpy(array.copy()) for array in sample]


def _to_numpy(tensor: Any) -> samples.Array:
    if tensor.dtype == torch.bfloat16:
        raise TaskError(
            "unsupported_dtype",
            "The model takes or gives bfloat16, for which QNN has no type.",
            "Call model.float() before exporting it; precision fp16 still runs it in 16 bits.",
            "FAULT_MODEL",
        )
    array: samples.Array = tensor.detach().numpy().copy()
    return array


def _refuse_training_mode(graph: Any) -> None:
    for node in nodes.calls(graph):
        given = nodes.arguments(node)
        drops = "dropout" in nodes.short_operator(node) and given.get("train") and given.get("p")
        if drops or (given.get("training") and given.get("running_mean") is not None):
            raise TaskError(
                "training_mode",
                f"The model was exported in training mode: {node.name} gives other results than in inference.",
                "Call model.eval() before exporting it.",
            )


def _is_dynamic(node: Any) -> bool:
    return not all(isinstance(size, int) for size in node.meta["val"].shape)


def _laid_out_like(node: Any, tensor: Any) -> Any:
    exported = node.meta["val"]
    if exported.is_contiguous():
        return tensor
    return torch.empty_permuted(tensor.shape, exported.dim_order(), dtype=tensor.dtype).copy_(tensor)


def _table_rows(node: Any) -> Iterator[int]:
    """The sizes of the embedding tables that an integer tensor indexes."""
    for user in node.users:
        value = user.meta.get("val")
        if user.target == aten.embedding.default and user.args[1] is node:
            yield int(user.args[0].meta["val"].shape[0])
        elif isinstance(value, torch.Tensor) and not value.is_floating_point() and nodes.alias_of(user) is node:
            yield from _table_rows(user)


def _copy_inputs(module: Any, names: set[str]) -> None:
    """ExecuTorch would add an input that is written to as one more output."""
    placeholders = module.graph.find_nodes(op="placeholder")
    for node in placeholders:
        if node.name in names:
            with module.graph.inserting_after(placeholders[-1]):
                copy = module.graph.call_function(aten.clone.default, (node,))
            node.replace_all_uses_with(copy)
            copy.args = (node,)
    module.recompile()


def _has_memory_formats(graph: Any) -> bool:
    tensors = [node.meta.get("val") for node in graph.find_nodes(op="placeholder")]
    return any(isinstance(tensor, torch.Tensor) and not tensor.is_contiguous() for tensor in tensors) or any(
        node.kwargs.get("memory_format") in (torch.channels_last, torch.channels_last_3d) for node in graph.nodes
    )


def _make_contiguous(module: Any) -> None:
    """QNN reads every tensor as contiguous, whatever its strides."""
    nodes.views_to_reshapes(module.graph)
    for node in module.graph.nodes:
        if node.op == "get_attr":
            tensor = torch.fx.graph_module._get_attr(module, node.target)
            if isinstance(tensor, torch.Tensor):
                tensor.data = tensor.data.clone(memory_format=torch.contiguous_format)
        elif node.kwargs.get("memory_format") is not None:
            node.update_kwarg("memory_format", torch.contiguous_format)
