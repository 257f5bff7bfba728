"""Compiles a `.pt2` so that every layer is an output, and runs that on the emulator."""

import dataclasses
import functools
import tempfile
from pathlib import Path
from typing import Any

import torch

from hexforge_toolchain import check, layer_accuracy, samples
from hexforge_toolchain.formats.pt2 import lineage, mends, nodes, simulation
from hexforge_toolchain.formats.pt2.model import Model, to_torch
from hexforge_toolchain.messages import Graph, Options, Soc
from hexforge_toolchain.rewrites.driver import Context
from hexforge_toolchain.rewrites.fx import REWRITES, attention_masks, constants
from hexforge_toolchain.runtimes.executorch import emulator, lower
from hexforge_toolchain.step import Step

# These only pass values on, so their error is that of the layer before them.
_MOVES_VALUES = {
    *("view", "reshape", "_unsafe_view", "flatten", "unflatten", "squeeze", "unsqueeze", "expand", "expand_as"),
    *("permute", "transpose", "t", "slice", "select", "clone", "contiguous", "copy", "detach", "alias", "dropout"),
    *("to", "_to_copy", "type_as", "quantize_per_tensor", "dequantize_per_tensor"),
}


def build(float_model: Model, graph: Graph, soc: Soc, options: Options, step: Step) -> layer_accuracy.Probe:
    model = Model(graph)
    float_module, module = float_model.editable(), model.editable()
    if options.precision in ("fp16", "prequantized"):
        lineage.mark(module.graph)
    context = Context(graph.name, options, step)
    if options.precision == "fp16":
        REWRITES.apply(module, context)
    mends.apply(module, graph.mends, context)
    pairs = _pairs(float_module.graph, module.graph)
    layer_accuracy.require_layers(len(pairs))
    layers = {node.name: nodes.origin(node) for node in pairs}
    _give_out(float_module, list(pairs))
    _give_out(module, list(pairs.values()))
    with tempfile.TemporaryDirectory() as folder:
        scratch = dataclasses.replace(step, outputs=Path(folder))
        binary = lower.compile_programs({graph.name: model.export(module)}, [soc], options, scratch).binary
        run_binary = emulator.load(check.Method(binary, graph.name, [tensor.name for tensor in graph.inputs]))
    simulated = None if options.precision == "fp16" else functools.partial(_run, module)
    return layer_accuracy.Probe(layers, functools.partial(_run, float_module), run_binary, simulated)


def _run(module: Any, sample: samples.Sample) -> list[samples.Array]:
    with torch.no_grad():
        return [output.numpy() for output in module(*to_torch(sample))]


def _pairs(float_graph: Any, graph: Any) -> dict[Any, Any]:
    """For each layer of the float model, the node of `graph` that has its value."""
    # A layer may have been split into several nodes, of which the last has its value.
    last = {lineage.ancestor(node): node for node in nodes.calls(graph) if not nodes.is_quantize(node)}
    pairs = {}
    for node in _layers(float_graph):
        found = last.get(node.name)
        if [nodes.short_operator(user) for user in node.users] == ["batch_norm"]:
            (norm,) = node.users
            if norm.name not in last:
                # Quantizing has folded the batch norm into it.
                last[norm.name], found = found, None
        if found is None or simulation.is_scaled(found):
            continue
        if _is_float(found) and found.meta["val"].shape == node.meta["val"].shape:
            pairs[node] = found
    return pairs


def _layers(graph: Any) -> list[Any]:
    """Leaves out constants, and the values that hold an attention mask, which differ by design."""
    left_out = attention_masks.before_softmax(graph) | constants.find(graph.owning_module)
    computing = [node for node in nodes.calls(graph) if nodes.short_operator(node) not in _MOVES_VALUES]
    return [node for node in computing if node not in left_out and _is_float(node)]


def _is_float(node: Any) -> bool:
    value = node.meta.get("val")
    return isinstance(value, torch.Tensor) and value.is_floating_point()


def _give_out(module: Any, layers: list[Any]) -> None:
    graph = module.graph
    graph.output_node().args = (tuple(_tap(graph, node) for node in layers),)
    graph.set_codegen(torch.fx.graph.CodeGen())
    module.recompile()


def _tap(graph: Any, node: Any) -> Any:
    """A new node with the value that the next layers read: after quantizing, and before any writes to it."""
    encoded = [user for user in node.users if nodes.short_operator(user) == "quantize_per_tensor"]
    if encoded and len(encoded) == len(node.users):
        with graph.inserting_after(encoded[0]):
            return graph.node_copy(next(iter(encoded[0].users)))
    with graph.inserting_after(node):
        return graph.call_function(torch.ops.aten.clone.default, (node,))
