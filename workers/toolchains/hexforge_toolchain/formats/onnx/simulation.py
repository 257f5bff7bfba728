"""Simulates a float ONNX model with its tensors rounded where ONNX Runtime's quantizer will round them."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Collection
from typing import Any

import numpy as np
import onnx
import onnxruntime
import torch
from onnx import helper, numpy_helper
from torch import Tensor

from hexforge_toolchain.formats.onnx import nodes
from hexforge_toolchain.formats.onnx.model import Model
from hexforge_toolchain.refining.simulation import Chain, Encoding, Layer, Window
from hexforge_toolchain.runtimes.onnxruntime import provider
from hexforge_toolchain.samples import Array, Sample

# The result of these has the range of their first input.
_KEEP_RANGE = ("Reshape", "Transpose", "Squeeze", "Unsqueeze", "MaxPool", "AveragePool", "Resize", "Split", "Gather")
# The layer before one of these gives its result at once.
_FUSED = ("Relu", "Clip")
# A positive factor of each channel passes through these. The second need the channels before the axes of an image.
_KEEP_FACTORS = ("Relu", "LeakyRelu", "Identity")
_POOLS = ("MaxPool", "AveragePool", "GlobalAveragePool")
_NORMS = ("LayerNormalization", "SimplifiedLayerNormalization", "RMSNormalization")
_WITH_CONSTANTS = ("Add", "Sub", "Mul", "Div", "Gather", "Concat")
_SCALED = "hexforge.scaled"
_FLOATS = {onnx.TensorProto.FLOAT: np.float32, onnx.TensorProto.FLOAT16: np.float16}
# Smaller ones may decide a shape, and so stay in the graph.
_SMALLEST_WEIGHT = 16


class Simulation:
    def __init__(
        self, model: Model, bits: Callable[[str], int], weights: dict[str, int], in_float: Collection[str]
    ) -> None:
        """The model has the types of its tensors. `bits` is by tensor, and `weights` has their largest integers."""
        self._model, self._graph, self._bits = model, model.proto.graph, bits
        stored = {tensor.name: tensor for tensor in self._graph.initializer}
        self._arrays = {
            name: numpy_helper.to_array(tensor).copy() for name, tensor in stored.items() if tensor.data_type in _FLOATS
        }
        self._readers = defaultdict(list)
        for node in self._graph.node:
            for name in nodes.reads(node):
                self._readers[name].append(node)
        self._outputs, self._changed = model.output_names(), False
        self._uses = Counter({name: len(readers) for name, readers in self._readers.items()}) + Counter(self._outputs)
        described = (*self._graph.input, *self._graph.value_info, *self._graph.output)
        typed = {each.name: each.type.tensor_type.elem_type for each in described}
        self.types = {name: _FLOATS[kind] for name, kind in typed.items() if kind in _FLOATS and name not in stored}
        # The encoding of every computed float tensor, and those of them that are rounded.
        self.owners: dict[str, Encoding] = {}
        self.encodings = self._encodings(in_float)
        quantized = [node for node in self._graph.node if node.name not in in_float]
        self._rounded = {name for node in quantized for name in (*node.input, *node.output) if not self._is_fused(name)}
        self._constants = {name: bits for node in quantized for name, bits in self._constant_bits(node).items()}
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
            ends = [(name, operator) for name in names for operator in ("ReduceMin", "ReduceMax")]
            reducing = [helper.make_node(op, [name], [f"{name}/{op}"], f"{name}/{op}", keepdims=0) for name, op in ends]
            self._sessions = {None: self._open([*self._graph.node, *reducing], [node.output[0] for node in reducing])}
        found = self._sessions[None].run(None, self._model.feed(sample))
        return torch.from_numpy(np.array(found, np.float32).reshape(-1, 2))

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

    def quantized(self, *, exact_weights: bool = False) -> Callable[[Sample], list[Tensor]]:
        arrays = {name: _on_grid(self._arrays[name], bits) for name, bits in self._constants.items()}
        for name, layer in () if exact_weights else self.by_weight.items():
            arrays[name] = self._arrays[name].copy()
            _like(layer.weight, arrays[name]).copy_(layer.rounded())
        written, renamed = list[Any](), dict[str, str]()

        def encode(name: str) -> None:
            owner = self.owners.get(name)
            if owner and owner.tensors[0] == name and name in self._rounded and self.types[name] == np.float32:
                scale, zero = _grid(owner.low, owner.high, owner.bits)
                grid = [f"{name}/hexforge_scale", f"{name}/hexforge_zero"]
                arrays[grid[0]], arrays[grid[1]] = np.array(scale, np.float32), np.array(zero, f"uint{owner.bits}")
                renamed[name] = f"{name}/hexforge_rounded"
                written.append(helper.make_node("QuantizeLinear", [name, *grid], [f"{name}/hexforge_integers"]))
                written.append(helper.make_node("DequantizeLinear", [*written[-1].output, *grid], [renamed[name]]))

        for value in self._graph.input:
            encode(value.name)
        for node in self._graph.node:
            written.append(copy := onnx.NodeProto())
            copy.CopyFrom(node)
            copy.input[:] = [renamed.get(name, name) for name in node.input]
            for name in node.output:
                encode(name)
        outputs = [renamed.get(name, name) for name in self._outputs]
        self._sessions = {}
        session = self._open(written, list(dict.fromkeys(outputs)), arrays)
        return lambda sample: [torch.from_numpy(each) for each in session.run(outputs, self._model.feed(sample))]

    def weights_changed(self) -> None:
        self._sessions, self._changed = {}, True

    def commit(self) -> None:
        """Gives the model the weights that have been chosen."""
        self._sessions = {}
        for node in (node for chain in self.chains if chain.is_scaled for node in chain.nodes):
            if not is_scaled(node):
                node.metadata_props.add(key=_SCALED)
        for tensor in self._graph.initializer if self._changed else ():
            if tensor.name in self._arrays:
                tensor.CopyFrom(numpy_helper.from_array(self._arrays[tensor.name], tensor.name))

    def _open(self, written: Any, outputs: list[str], changed: dict[str, Any] | None = None) -> Any:
        """The weights stay out of the message, which cannot pass 2 GiB."""
        arrays, proto = self._arrays | (changed or {}), self._model.proto
        read = {name for node in written for name in nodes.reads(node)}
        large = {name: array for name, array in arrays.items() if array.size >= _SMALLEST_WEIGHT and name in read}
        tensors = [tensor for tensor in self._graph.initializer if tensor.name not in arrays]
        tensors += [_stub(name, a) if name in large else numpy_helper.from_array(a, name) for name, a in arrays.items()]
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

    def _encodings(self, in_float: Collection[str]) -> list[Encoding]:
        made = [(value.name, "") for value in self._graph.input]
        # Only what a quantized node has computed passes its range on.
        computed: set[str] = set()
        for node in self._graph.node:
            keeps = node.op_type in _KEEP_RANGE
            if node.name not in in_float and node.op_type != "Cast" and (not keeps or node.input[0] in computed):
                computed.update(node.output)
            made += [(name, node.input[0] if keeps and name in computed else "") for name in node.output]
        for name, source in made:
            if name in self.types:
                shared = self.owners.get(source)
                fits = shared and shared.bits == self._bits(name)
                owner = self.owners[name] = shared if shared and fits else Encoding([name], self._bits(name), False)
                owner.is_output |= name in self._outputs
        return list(dict.fromkeys(self.owners.values()))

    def _is_fused(self, name: str) -> bool:
        return self._uses[name] == 1 and any(node.op_type in _FUSED for node in self._readers[name])

    def _constant_bits(self, node: Any) -> dict[str, int]:
        if node.op_type == "LayerNormalization" and node.input[1] in self._arrays:
            return {node.input[1]: 8}
        names = node.input if node.op_type in _WITH_CONSTANTS else ()
        return {name: self._bits(node.output[0]) for name in names if name in self._arrays}

    def _own(self, name: str) -> Tensor | None:
        """The stored tensor, if nothing else reads it."""
        is_own = name in self._arrays and self._uses[name] == 1 and self._arrays[name].dtype == np.float32
        return torch.from_numpy(self._arrays[name]) if is_own else None

    def _bias_node(self, node: Any) -> Any:
        """The Add that gives a MatMul its bias, or else the node itself."""
        after = self._readers[node.output[0]]
        if node.op_type != "MatMul" or self._uses[node.output[0]] != 1 or not after or after[0].op_type != "Add":
            return node
        shapes = [self._arrays[name].shape for name in after[0].input if self._own(name) is not None]
        return after[0] if shapes == [self._arrays[node.input[1]].shape[1:]] else node

    def _layer(self, node: Any, levels: dict[str, int]) -> Layer | None:
        if (
            node.op_type not in ("Conv", "Gemm", "MatMul")
            or node.input[1] not in levels
            or node.input[0] not in self.types
        ):
            return None
        weight, last = self._own(node.input[1]), self._bias_node(node)
        unusual = nodes.attribute(node, "transA") or {nodes.attribute(node, name, 1) for name in ("alpha", "beta")} != {
            1
        }
        if weight is None or unusual:
            return None
        weight = weight if node.op_type == "Conv" or nodes.attribute(node, "transB") else weight.T
        biases = [self._own(name) for name in (node.input[2:] if last is node else last.input) if name in self._arrays]
        bias = next((each for each in biases if each is not None and each.shape == weight.shape[:1]), None)
        layer = Layer(node.name, weight, bias, levels[node.input[1]], node.input[0], nodes.attribute(node, "group", 1))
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
            if (name := carrier.output[0]) in self._outputs or name not in self.owners:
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


def is_scaled(node: Any) -> bool:
    """Whether equalizing has given it other values than the float model has there."""
    return any(entry.key == _SCALED for entry in node.metadata_props)


def _like(view: Tensor, array: Array) -> Tensor:
    """The same view of another array."""
    return torch.from_numpy(array).as_strided(view.shape, view.stride())


def _stub(name: str, array: Array) -> Any:
    tensor = onnx.TensorProto(name=name, dims=array.shape, data_type=helper.np_dtype_to_tensor_dtype(array.dtype))
    tensor.data_location = onnx.TensorProto.EXTERNAL
    tensor.external_data.add(key="location", value="in memory")
    return tensor


def _grid(low: float, high: float, bits: int) -> tuple[float, int]:
    """The scale and the zero point."""
    scale = max(high - low, 1e-4) / (2**bits - 1)
    return (scale, round(-low / scale)) if math.isfinite(scale) else (1, 0)


def _on_grid(array: Array, bits: int) -> Array:
    scale, _ = _grid(float(array.min(initial=0)), float(array.max(initial=0)), bits)
    rounded: Array = np.asarray(np.round(array / scale) * scale, array.dtype)
    return rounded
