"""Puts between an ONNX model and its binary's ends the nodes that give them an app's forms."""

import dataclasses
import itertools
from collections.abc import Iterable
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from hexforge_toolchain import app_io
from hexforge_toolchain.formats.onnx import nodes, qdq
from hexforge_toolchain.formats.onnx.model import Model, find_all
from hexforge_toolchain.messages import Graph, IoOptions, Signature, Tensor

_PREFIX = "hexforge_io"


@dataclasses.dataclass(frozen=True)
class _Encoding:
    scale: float
    # It has the stored type.
    zero_point: Any


_PIXELS, _WIDE_PIXELS = _Encoding(1, np.uint8(0)), _Encoding(1 / 256, np.uint16(0))


def tensors(values: Iterable[Any]) -> list[Tensor]:
    def described(name: str, kind: Any) -> Tensor:
        dtype = helper.tensor_dtype_to_np_dtype(kind.elem_type).name if kind.elem_type else ""
        return Tensor(name, dtype, tuple(n.dim_value if n.HasField("dim_value") else -1 for n in kind.shape.dim))

    return [described(value.name, value.type.tensor_type) for value in values]


def adapt(model: Model, graph: Graph, io: IoOptions) -> Signature:
    """The sizes of its outputs may still be open."""
    if io == IoOptions():
        return Signature(graph.name, graph.inputs, tensors(model.proto.graph.output))
    qdq.upgrade(model)
    model.proto = onnx.shape_inference.infer_shapes(model.proto)
    planned, editor = app_io.plan(graph, tensors(model.proto.graph.output), io), _Editor(model, quantizes=io.quantize)
    own = model.proto.graph
    outputs = list(map(editor.give, own.output, planned.outputs))
    own.node.extend(editor.take_nodes())
    inputs = list(map(editor.take, own.input, planned.inputs))
    for place, node in enumerate(editor.take_nodes()):
        own.node.insert(place, node)
    del own.value_info[:]
    return Signature(graph.name, inputs, outputs)


class _Editor:
    def __init__(self, model: Model, *, quantizes: bool) -> None:
        self._model, self._graph, self._quantizes = model, model.proto.graph, quantizes
        self._stored = nodes.stored(self._graph)
        self._numbers = itertools.count()
        self._added: list[Any] = []

    def take_nodes(self) -> list[Any]:
        added, self._added = self._added, []
        return added

    def take(self, value: Any, tensor: Tensor) -> Tensor:
        """Adapts an input."""
        readers = [node for node in self._graph.node if value.name in nodes.reads(node)]
        encodings = {self._encoding(node, "QuantizeLinear") for node in readers}
        encoding = encodings.pop() if len(encodings) == 1 else None
        name = value.name
        if tensor.mean:
            name = self._from_pixels(name, tensor, encoding)
        elif encoding and self._quantizes:
            tensor = _quantized(tensor, encoding)
            name = self._permuted(name, app_io.to_first(tensor), encoding) if tensor.channels_last else name
            for reader in readers:
                self._graph.node.remove(reader)
                self._redirect(reader.output[0], name)
        elif tensor.channels_last:
            name = self._convert("QuantizeLinear", name, encoding)
            name = self._add(
                "Transpose", self._convert("DequantizeLinear", name, encoding), perm=app_io.to_first(tensor)
            )
        if tensor.model_dtype == "int64":
            name = self._add("Cast", name, to=onnx.TensorProto.INT64)
        if not tensor.scale:
            self._redirect(value.name, name)
        _retype(value, tensor)
        return tensor

    def give(self, value: Any, tensor: Tensor) -> Tensor:
        """Adapts an output."""
        maker = next((node for node in self._graph.node if value.name in node.output), None)
        encoding = self._encoding(maker, "DequantizeLinear")
        if maker is None or not (tensor.channels_last or tensor.model_dtype or (encoding and self._quantizes)):
            return tensor
        maker.output[list(maker.output).index(value.name)] = name = self._name()
        self._redirect(value.name, name)
        if tensor.model_dtype == "int64":
            name = self._add("Cast", name, to=onnx.TensorProto.INT32)
        if tensor.channels_last:
            name = self._convert("QuantizeLinear", self._add("Transpose", name, perm=app_io.to_last(tensor)), encoding)
        elif encoding:
            name = self._convert("QuantizeLinear", name, encoding)
        if encoding and self._quantizes:
            tensor = _quantized(tensor, encoding)
        else:
            self._convert("DequantizeLinear", name, encoding)
        self._added[-1].output[0] = value.name
        _retype(value, tensor)
        return tensor

    def _from_pixels(self, name: str, tensor: Tensor, encoding: _Encoding | None) -> str:
        channels = len(tensor.mean)
        if app_io.has_channels_at_end(tensor):
            name = self._permuted(name, app_io.to_first(tensor), _PIXELS)
        name = self._convert("DequantizeLinear", name, _PIXELS)
        if encoding:
            own = _WIDE_PIXELS if encoding.zero_point.itemsize > 1 else _PIXELS
            name = self._rounded(name, own) if own is _WIDE_PIXELS else name
            scales, steps, bias_scales = app_io.normalizing(tensor, own.scale)
            weight = self._by_channel(np.full((channels, 1, 1, 1), app_io.WEIGHT_STEPS, np.int8), scales)
            bias = self._by_channel(steps, bias_scales)
        else:
            mean, std = (np.array(each, np.float32) for each in (tensor.mean, tensor.std))
            weight, bias = self._store(1 / std.reshape(-1, 1, 1, 1)), self._store(-mean / std)
        name = self._add("Conv", name, weight, bias, group=channels, kernel_shape=[1, 1])
        if tensor.model_dtype != "float32":
            name = self._add("Cast", name, to=helper.np_dtype_to_tensor_dtype(np.dtype(tensor.model_dtype)))
        if app_io.has_channels_at_end(tensor) and not tensor.channels_last:
            return self._add("Transpose", self._rounded(name, encoding), perm=app_io.to_last(tensor))
        return name

    def _encoding(self, node: Any, operator: str) -> _Encoding | None:
        """That of a conversion with one stored scale."""
        parts = [self._stored.get(name) for name in node.input[1:]] if node and node.op_type == operator else []
        if len(parts) != 2 or None in parts:
            return None
        self._model.embed(parts)
        scale, zero_point = map(numpy_helper.to_array, parts)
        is_plain = scale.size == 1 and scale.dtype == np.float32
        return _Encoding(scale.item(), zero_point.flat[0]) if is_plain else None

    def _redirect(self, old: str, new: str) -> None:
        for node in find_all(self._graph, onnx.NodeProto):
            node.input[:] = [new if name == old else name for name in node.input]

    def _name(self) -> str:
        return f"{_PREFIX}_{next(self._numbers)}"

    def _store(self, array: Any) -> str:
        self._graph.initializer.append(numpy_helper.from_array(np.asarray(array), name := self._name()))
        return name

    def _add(self, operator: str, *inputs: str, **attributes: Any) -> str:
        name = self._name()
        self._added.append(helper.make_node(operator, inputs, [name], f"{name}_{operator}", **attributes))
        return name

    def _convert(self, operator: str, name: str, encoding: _Encoding | None) -> str:
        if not encoding:
            return name
        return self._add(operator, name, self._store(np.float32(encoding.scale)), self._store(encoding.zero_point))

    def _rounded(self, name: str, encoding: _Encoding | None) -> str:
        return self._convert("DequantizeLinear", self._convert("QuantizeLinear", name, encoding), encoding)

    def _permuted(self, stored: str, axes: list[int], encoding: _Encoding) -> str:
        moved = self._add("Transpose", self._convert("DequantizeLinear", stored, encoding), perm=axes)
        return self._convert("QuantizeLinear", moved, encoding)

    def _by_channel(self, integers: Any, scales: Any) -> str:
        parts = integers, scales, np.zeros(len(scales), integers.dtype)
        return self._add("DequantizeLinear", *map(self._store, parts), axis=0)


def _quantized(tensor: Tensor, encoding: _Encoding) -> Tensor:
    return app_io.quantized(tensor, encoding.zero_point.dtype.name, encoding.scale, int(encoding.zero_point))


def _retype(value: Any, tensor: Tensor) -> None:
    shape = [None if size < 0 else size for size in tensor.shape]
    value.type.CopyFrom(helper.make_tensor_type_proto(helper.np_dtype_to_tensor_dtype(np.dtype(tensor.dtype)), shape))
