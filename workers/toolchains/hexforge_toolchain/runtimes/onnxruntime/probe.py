"""Compiles an ONNX model so that every layer is an output, and runs that on the emulator."""

import dataclasses
import tempfile
from pathlib import Path
from typing import Any

import onnx

from hexforge_toolchain import layer_accuracy
from hexforge_toolchain.formats.onnx import nodes, simulation
from hexforge_toolchain.formats.onnx.model import Model
from hexforge_toolchain.messages import Graph, Options, Soc
from hexforge_toolchain.rewrites.onnx import attention_masks
from hexforge_toolchain.runtimes.onnxruntime import lower, provider
from hexforge_toolchain.step import Step

# These only pass values on, so their error is that of the layer before them.
_MOVES_VALUES = {
    *("Reshape", "Flatten", "Squeeze", "Unsqueeze", "Expand", "Transpose", "Slice", "Identity", "Dropout"),
    *("Cast", "CastLike", "QuantizeLinear", "DequantizeLinear"),
}
_FLOATS = (onnx.TensorProto.FLOAT, onnx.TensorProto.FLOAT16)


def build(float_model: Model, graph: Graph, soc: Soc, options: Options, step: Step) -> layer_accuracy.Probe:
    """Quantizing and the provider keep the name of each value that they do not fuse away."""
    model = Model(graph)
    with tempfile.TemporaryDirectory() as folder:
        fused = model.folded(Path(folder)) if options.precision == "fp16" else model.proto
    kept = {name for node in fused.graph.node if not simulation.is_scaled(node) for name in node.output}
    chosen = [node for node in _layers(float_model) if node.output[0] in kept]
    layer_accuracy.require_layers(len(chosen))
    layers = {node.name: nodes.origin(node) for node in chosen}
    values = [node.output[0] for node in chosen]
    _give_out(float_model.proto.graph, values)
    float_model.restart()
    _give_out(model.proto.graph, values)
    with tempfile.TemporaryDirectory() as folder:
        scratch = dataclasses.replace(step, outputs=Path(folder))
        binary = lower.compile_model(model, graph, [soc], options, scratch).binary
        session = provider.htp_session(binary, provider.session_options(), {})
    names = model.output_names()
    simulated = None if options.precision == "fp16" else model.run
    return layer_accuracy.Probe(layers, float_model.run, lambda one: session.run(names, model.feed(one)), simulated)


def _layers(model: Model) -> list[Any]:
    """Leaves out the values that hold an attention mask, which differ by design."""
    graph = model.proto.graph
    inferred = onnx.shape_inference.infer_shapes(model.proto).graph
    types = {value.name: value.type.tensor_type.elem_type for value in (*inferred.value_info, *inferred.output)}
    masked = attention_masks.before_softmax(model)
    varying = {value.name for value in graph.input}
    for node in graph.node:
        if node.op_type != "Shape" and varying.intersection(node.input):
            varying.update(node.output)
    computing = [node for node in graph.node if node.op_type not in _MOVES_VALUES]
    wanted = {name for name in varying - masked if types.get(name) in _FLOATS}
    return [node for node in computing if node.output[0] in wanted]


def _give_out(graph: Any, values: list[str]) -> None:
    """A value that is quantized is given as the next layers read it."""
    quantizers = {node.input[0]: node for node in graph.node if node.op_type == "QuantizeLinear"}
    del graph.output[:]
    for name in values:
        if quantizer := quantizers.get(name):
            tap = f"{name}/hexforge_tap"
            inputs = [quantizer.output[0], *quantizer.input[1:]]
            graph.node.append(onnx.helper.make_node("DequantizeLinear", inputs, [tap], tap, domain=quantizer.domain))
        graph.output.add(name=tap if quantizer else name)
