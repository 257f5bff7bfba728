"""Simulates a float ONNX model with its tensors rounded where ONNX Runtime's quantizer will round them."""

from collections.abc import Callable, Collection, Mapping
from typing import Any

import numpy as np
import onnx
import onnxruntime
import torch
from onnx import helper, numpy_helper
from torch import Tensor

from hexforge_toolchain.formats.onnx import nodes
from hexforge_toolchain.formats.onnx.model import Model
from hexforge_toolchain.formats.onnx.wiring import FLOATS, Wiring
from hexforge_toolchain.refining.simulation import Chain, Layer, Rounded, Run, Window
from hexforge_toolchain.refining.wiring import Edge, Grid
from hexforge_toolchain.runtimes.onnxruntime import provider
from hexforge_toolchain.samples import Array, Sample

# A positive factor of each channel passes through these. The second need the channels before the axes of an image.
_KEEP_FACTORS = ("Relu", "LeakyRelu", "Identity")
_POOLS = ("MaxPool", "AveragePool", "GlobalAveragePool")
_NORMS = ("LayerNormalization", "SimplifiedLayerNormalization", "RMSNormalization")
_ENDS = ("ReduceMin", "ReduceMax")
_SCALED = "hexforge.scaled"
# Smaller ones may decide a shape, and so stay in the graph.
_SMALLEST_WEIGHT = 16


class Simulation:
    def __init__(
        self,
        model: Model,
        bits: Callable[[str], int],
        weights: dict[str, int],
        in_float: Collection[str],
        *,
        is_older_htp: bool,
    ) -> None:
        """The model has the types of its tensors. `bits` is by tensor, and `weights` has their largest integers."""
        self._model, self._graph, self._bits = model, model.proto.graph, bits
        stored = [tensor for tensor in self._graph.initializer if tensor.data_type in FLOATS]
        self._arrays = {tensor.name: numpy_helper.to_array(tensor).copy() for tensor in stored}
        self.wiring = Wiring(self._graph, self._arrays, bits, in_float, is_older_htp=is_older_htp)
        self._readers, self._outputs, self._changed = self.wiring.readers, model.output_names(), False
        self.encodings = list(dict.fromkeys([*self.wiring.owners.values(), *self.wiring.converted.values()]))
        self.units, self.edges = self.wiring.units, list(self.wiring.edges)
        quantized = [node for node in self._graph.node if node.name not in in_float]
        self._bias_names: dict[Layer, str] = {}
        self.by_weight = {node.input[1]: layer for node in quantized if (layer := self._layer(node, weights))}
        self.layers = list(self.by_weight.values())
        self.chains = [chain for node in quantized if (chain := self._chain(node))]
        self._sessions: dict[tuple[str, ...] | None, Any] = {}

    def extremes(self, sample: Sample) -> Tensor:
        """The graph reduces each tensor, so that they are never all in memory."""
        names = [encoding.tensors[0] for encoding in self.encodings]
        if not names:
            return torch.zeros(0, 2)
        if None not in self._sessions:
            ends = [(name, operator) for name in dict.fromkeys(names) for operator in _ENDS]
            reducing = [helper.make_node(op, [name], [f"{name}/{op}"], f"{name}/{op}", keepdims=0) for name, op in ends]
            self._sessions = {None: self._open([*self._graph.node, *reducing], [node.output[0] for node in reducing])}
        found = self._sessions[None].run(None, self._model.feed(sample))
        rows = dict(zip(dict.fromkeys(names), np.array(found, np.float32).reshape(-1, 2), strict=True))
        return torch.from_numpy(np.stack([rows[name] for name in names]))

    def watch(self, sample: Sample, tensors: Collection[str], see: Callable[[str, Tensor], None]) -> list[Tensor]:
        feed, key = self._model.feed(sample), tuple(tensors)
        names = list(dict.fromkeys([*self._outputs, *(name for name in key if name not in feed)]))
        if key not in self._sessions:
            self._sessions = {key: self._open(self._graph.node, names)}
        values = feed | dict(zip(names, self._sessions[key].run(names, feed), strict=True))
        for name in key:
            if values[name].size:
                see(name, torch.tensor(values[name], dtype=torch.float32))
        return [torch.from_numpy(values[name]) for name in self._outputs]

    def rounded(self, grids: Mapping[Edge, Grid], weights: Mapping[Layer, Rounded]) -> Run:
        arrays: dict[str, Array] = {}
        for name, layer in self.by_weight.items():
            if layer in weights:
                arrays[name] = np.empty_like(self._arrays[name])
                _like(layer.weight, arrays[name]).copy_(weights[layer].weight)
                if (bias := weights[layer].bias) is not None:
                    arrays[self._bias_names[layer]] = bias.numpy()
        by_place, written = {self.wiring.edges[edge]: grid for edge, grid in grids.items()}, list[Any]()

        def read(reader: str, name: str) -> str:
            if not (grid := by_place.get((reader, name))):
                return name
            own = f"{name}/hexforge_{len(arrays)}"
            if name in self._arrays:
                arrays[own] = grid.round(torch.from_numpy(arrays.get(name, self._arrays[name]))).numpy()
                return own
            steps = [f"{own}_scale", f"{own}_zero"]
            arrays[steps[0]], arrays[steps[1]] = (
                np.array(grid.scale, np.float32),
                np.array(grid.zero, f"uint{grid.bits}"),
            )
            written.append(helper.make_node("QuantizeLinear", [name, *steps], [f"{own}_integers"]))
            written.append(helper.make_node("DequantizeLinear", [f"{own}_integers", *steps], [own]))
            return own

        for node in self._graph.node:
            operands = [read(node.name, name) for name in node.input]
            written.append(copy := onnx.NodeProto())
            copy.CopyFrom(node)
            copy.input[:] = operands
        outputs = [read("", name) for name in self._outputs]
        self._sessions = {}
        session = self._open(written, list(dict.fromkeys(outputs)), arrays)
        return lambda sample: [torch.from_numpy(each) for each in session.run(outputs, self._model.feed(sample))]

    def weights_changed(self) -> None:
        self._sessions, self._changed = {}, True

    def commit(self) -> None:
        """Gives the model the weights that have been chosen."""
        self._sessions = {}
        for layer in self.layers:
            layer.take_refined()
            self._changed |= layer.refined is not None
        for node in (node for chain in self.chains if chain.is_scaled for node in chain.nodes):
            mark_scaled(node)
        for node in self._graph.node:
            if any(self.wiring.owners[name].saturates for name in node.output if name in self.wiring.owners):
                mark_scaled(node)
        for tensor in self._graph.initializer if self._changed else ():
            if tensor.name in self._arrays:
                tensor.CopyFrom(numpy_helper.from_array(self._arrays[tensor.name], tensor.name))

    def _open(self, written: Any, outputs: list[str], changed: dict[str, Any] | None = None) -> Any:
        """The weights stay out of the message, which cannot pass 2 GiB."""
        arrays, proto = self._arrays | (changed or {}), self._model.proto
        read = {name for node in written for name in nodes.reads(node)}
        needed = read.union(outputs)
        large = {name: array for name, array in arrays.items() if array.size >= _SMALLEST_WEIGHT and name in read}
        tensors = [tensor for tensor in self._graph.initializer if tensor.name not in arrays]
        small = {name: array for name, array in arrays.items() if name not in large and name in needed}
        tensors += [*map(_stub, large, large.values()), *map(numpy_helper.from_array, small.values(), small)]
        given = list(map(helper.make_empty_tensor_value_info, outputs))
        graph = helper.make_graph(written, "simulation", self._graph.input, given, tensors)
        light = onnx.ModelProto(
            ir_version=proto.ir_version, opset_import=proto.opset_import, functions=proto.functions, graph=graph
        )
        options = provider.session_options(self._model.folder)
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        values = list(map(onnxruntime.OrtValue.ortvalue_from_numpy, large.values()))
        if values:
            options.add_external_initializers(list(large), values)
        session = provider.cpu_session(light.SerializeToString(), options)
        # It reads their memory as long as it lives.
        session.weights = values, large
        return session

    def _own(self, name: str) -> Tensor | None:
        """The stored tensor, if nothing else reads it."""
        is_own = name in self._arrays and self.wiring.uses(name) == 1 and self._arrays[name].dtype == np.float32
        return torch.from_numpy(self._arrays[name]) if is_own else None

    def _bias_node(self, node: Any) -> Any:
        """The Add that gives a MatMul its bias, or else the node itself."""
        after = self._readers[node.output[0]]
        if node.op_type != "MatMul" or self.wiring.uses(node.output[0]) != 1 or not after or after[0].op_type != "Add":
            return node
        shapes = [self._arrays[name].shape for name in after[0].input if self._own(name) is not None]
        return after[0] if shapes == [self._arrays[node.input[1]].shape[1:]] else node

    def _layer(self, node: Any, levels: dict[str, int]) -> Layer | None:
        if (
            node.op_type not in ("Conv", "Gemm", "MatMul")
            or node.input[1] not in levels
            or node.input[0] not in self.wiring.types
        ):
            return None
        weight, last = self._own(node.input[1]), self._bias_node(node)
        unusual = nodes.attribute(node, "transA") or {nodes.attribute(node, name, 1) for name in ("alpha", "beta")} != {
            1
        }
        if weight is None or unusual:
            return None
        weight = weight if node.op_type == "Conv" or nodes.attribute(node, "transB") else weight.T
        owned = [name for name in (node.input[2:] if last is node else last.input) if self._own(name) is not None]
        bias = next((name for name in owned if self._arrays[name].shape == weight.shape[:1]), "")
        groups = nodes.attribute(node, "group", 1)
        layer = Layer(node.name, weight, self._own(bias), levels[node.input[1]], node.input[0], groups)
        self._bias_names[layer] = bias
        if axes := weight.dim() - 2:
            strides, dilations = (nodes.attribute(node, name, [1] * axes) for name in ("strides", "dilations"))
            same = [(size - 1) * dilation + 1 >> 1 for size, dilation in zip(weight.shape[2:], dilations, strict=True)]
            pads = nodes.attribute(node, "pads", [0] * 2 * axes)
            automatic = nodes.attribute(node, "auto_pad", b"").startswith(b"SAME")
            layer.window = Window(strides, same if automatic else list(map(max, pads[:axes], pads[axes:])), dilations)
        return layer

    def _chain(self, node: Any) -> Chain | None:
        layer, start = self.by_weight.get(node.input[1]) if len(node.input) > 1 else None, node
        if layer:
            start, sources = self._bias_node(node), [layer.weight, *[layer.bias] * any(node.input[2:])]
            sources += [layer.bias] * (start is not node)
        elif node.op_type in _NORMS and nodes.attribute(node, "axis", -1) == -1 and len(node.output) == 1:
            sources = [self._own(name) for name in node.input[1:] if name]
        else:
            return None
        owned = [each for each in sources if each is not None and (layer or (each.dim() == 1 and len(each) > 1))]
        if len(owned) < len(sources):
            return None
        # The channels' axis, counted from the end.
        depth, readers, bits, carriers = max(owned[0].dim() - 1, 1), [], 16, [start]
        for carrier in carriers:
            if (name := carrier.output[0]) in self._outputs or name not in self.wiring.owners:
                return None
            bits = min(bits, self._bits(name))
            for user in self._readers[name]:
                reader = self.by_weight.get(user.input[1]) if len(user.input) > 1 else None
                if reader and name not in user.input[1:] and reader.weight.dim() - 1 == depth:
                    readers.append(reader)
                elif user.op_type in _KEEP_FACTORS or (user.op_type in _POOLS and depth > 1):
                    carriers.append(user)
                else:
                    return None
        return Chain(node.name, owned, readers, [node, *carriers], bits) if readers else None


def mark_scaled(node: Any) -> None:
    if not is_scaled(node):
        node.metadata_props.add(key=_SCALED)


def is_scaled(node: Any) -> bool:
    """Whether it is meant to have other values than the float model has there: scaled, or cut off."""
    return any(entry.key == _SCALED for entry in node.metadata_props)


def _like(view: Tensor, array: Array) -> Tensor:
    """The same view of another array."""
    return torch.from_numpy(array).as_strided(view.shape, view.stride())


def _stub(name: str, array: Array) -> Any:
    tensor = onnx.TensorProto(name=name, dims=array.shape, data_type=helper.np_dtype_to_tensor_dtype(array.dtype))
    tensor.data_location = onnx.TensorProto.EXTERNAL
    tensor.external_data.add(key="location", value="in memory")
    return tensor
