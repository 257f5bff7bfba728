"""Cuts parts out of an ONNX model."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from onnx import helper

from hexforge_toolchain.formats.onnx import mends, nodes, quantize
from hexforge_toolchain.formats.onnx.model import Model, find_all, needs_external_data
from hexforge_toolchain.formats.onnx.values import Values
from hexforge_toolchain.layer_precisions import Layer
from hexforge_toolchain.messages import Graph, Tensor
from hexforge_toolchain.repair.parts import Cut, Operator, Role
from hexforge_toolchain.rewrites.driver import Context
from hexforge_toolchain.rewrites.onnx import BEFORE_FOLDING, REWRITES
from hexforge_toolchain.runtimes.onnxruntime import provider
from hexforge_toolchain.samples import Array, Sample


class Dissection:
    def __init__(self, model: Model, context: Context) -> None:
        self._model = model
        precision = context.settings.precision
        if precision == "fp16":
            for rewrites in BEFORE_FOLDING, REWRITES:
                rewrites.apply(model, context)
        elif precision != "prequantized":
            quantize.prepare(model, context, context.step.outputs)
        graph, self._values = model.proto.graph, Values(model)
        self._stored = {tensor.name: tensor for tensor in graph.initializer}
        # What a branch of If or Loop makes for itself is not among them.
        self._known = {*self._stored, *self._values.producers, *(value.name for value in graph.input)}
        self.operators = [self._describe(node, is_float=precision != "prequantized") for node in graph.node]
        self.outputs = model.output_names()

    def values(self, names: list[str], samples: Sequence[Sample]) -> list[list[Array]]:
        return self._model.values(names, samples)

    def write(self, cut: Cut, inputs: Sample, outputs: list[Array], stem: Path) -> tuple[Graph, dict[str, str]]:
        whole, kept = self._model.proto, set(cut.operators)
        chosen = [node for node in whole.graph.node if node.name in kept]
        read = dict.fromkeys(name for node in chosen for name in nodes.reads(node))
        weights = [self._stored[name] for name in read if name in self._stored]
        graph = helper.make_graph(chosen, "part", _declare(cut.inputs, inputs), _declare(cut.outputs, outputs), weights)
        part = onnx.ModelProto(
            ir_version=whole.ir_version, opset_import=whole.opset_import, functions=whole.functions, graph=graph
        )
        self._model.embed(find_all(part, onnx.TensorProto))
        path = stem.with_suffix(".onnx")
        onnx.save(part, path, save_as_external_data=needs_external_data(part.graph))
        tensors = [Tensor(name, a.dtype.name, a.shape) for name, a in zip(cut.inputs, inputs, strict=True)]
        return Graph("forward", path, "MODEL_FORMAT_ONNX", tensors, None), {name: name for name in kept}

    def run_in_fp16(self, graph: Graph, sample: Sample) -> list[Array]:
        model = Model(graph)
        _round_floats(model)
        options = provider.session_options(model.folder)
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        outputs: list[Array] = provider.cpu_session(model.proto.SerializeToString(), options).run(
            None, model.feed(sample)
        )
        with np.errstate(over="ignore"):
            return [each.astype(np.float16) if each.dtype.kind == "f" else each for each in outputs]

    def _describe(self, node: Any, *, is_float: bool) -> Operator:
        values, gives = self._values, list(filter(None, node.output))
        role = Role.CONVERTS if node.op_type in nodes.CONVERSIONS else Role.COMPUTES
        reads = [name for name in dict.fromkeys(nodes.reads(node)) if name in self._known]
        shapes = tuple(tuple(values.shape(name)) if values.has_shape(name) else None for name in (*reads, *gives))
        return Operator(
            node.name,
            role if values.varying.intersection(gives) else Role.CONSTANT,
            [name for name in reads if name not in self._stored],
            gives,
            nodes.origin(node),
            Layer(node.name, nodes.module_paths(node), [node.op_type]),
            (
                node.op_type,
                shapes,
                tuple(each.SerializeToString() for each in node.attribute if not each.HasField("t")),
            ),
            mends.forms_of(node) if is_float else [],
        )


def _declare(names: list[str], arrays: list[Array]) -> list[Any]:
    pairs = zip(names, arrays, strict=True)
    return [helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(a.dtype), a.shape) for name, a in pairs]


def _round_floats(model: Model) -> None:
    """Each node reads its float tensors by way of fp16."""
    graph, values = model.proto.graph, Values(model)
    rounded: dict[str, str] = {}
    ordered = onnx.GraphProto()
    for node in graph.node:
        for index, name in enumerate(node.input):
            # A constant that decides a shape must stay exact.
            sizes = name not in values.varying and node.op_type in ("Resize", "Upsample", "Range")
            if sizes or not values.has_shape(name) or values.dtype(name) != np.float32:
                continue
            if name not in rounded:
                rounded[name] = f"{name}/rounded"
                ordered.node.append(helper.make_node("Cast", [name], [f"{name}/half"], to=onnx.TensorProto.FLOAT16))
                ordered.node.append(
                    helper.make_node("Cast", [f"{name}/half"], [rounded[name]], to=onnx.TensorProto.FLOAT)
                )
            node.input[index] = rounded[name]
        ordered.node.append(node)
    graph.ClearField("node")
    graph.node.extend(ordered.node)
