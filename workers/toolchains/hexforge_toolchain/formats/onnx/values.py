"""What is known of a graph's tensors before it runs: their types and shapes, and the values of its constants.

ONNX's inference over a whole model loses shapes that the graph computes, so this asks it one node at a time.
"""

import contextlib
import math
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator, ops  # noqa: F401  The fork server then loads the operators for all.

from hexforge_toolchain.formats.onnx import nodes
from hexforge_toolchain.formats.onnx.model import Model
from hexforge_toolchain.samples import Array

_READS_ONLY_SHAPES = ("Shape", "Size", "EyeLike")
# Their float inputs decide a shape. Of other operators only integers do.
_SIZED_BY_FLOATS = ("Resize", "Upsample", "Range")
_MOST_SIZES = 64
# ONNX Runtime's own operators, of which ONNX knows nothing.
_KEEPS_SHAPE = ("SimplifiedLayerNormalization", "SkipLayerNormalization", "Gelu", "FastGelu", "QuickGelu", "BiasGelu")


class Values:
    """A question about something that is not known raises."""

    def __init__(self, model: Model) -> None:
        graph = model.proto.graph
        self._model = model
        self.opset = nodes.opset(model.proto)
        self._opsets = {each.domain: each.version for each in model.proto.opset_import} | {"": self.opset}
        self._types = {value.name: value.type for value in (*graph.value_info, *graph.output, *graph.input)}
        self._stored: dict[str, Any] = {}
        self._arrays: dict[str, Array] = {}
        self.varying = {value.name for value in graph.input}
        self.producers: dict[str, Any] = {}
        for tensor in graph.initializer:
            self.add_tensor(tensor)
        for node in graph.node:
            # What the model declares then stands.
            with contextlib.suppress(Exception):
                self.add_node(node)

    @classmethod
    def of(cls, model: Model) -> "Values":
        """Shared by all who ask while the model has the same nodes."""
        graph = model.proto.graph
        wiring = [(node.op_type, *node.input, *node.output) for node in graph.node]
        if model.known is None or model.known[0] is not model.proto or model.known[1] != wiring:
            model.known = (model.proto, wiring, cls(model))
        values: Values = model.known[2]
        return values

    def add_tensor(self, tensor: Any) -> None:
        self._stored[tensor.name] = tensor
        self._types[tensor.name] = helper.make_tensor_type_proto(tensor.data_type, tensor.dims)

    def add_node(self, node: Any) -> None:
        """Raises if ONNX does not take it with these inputs."""
        self.producers |= dict.fromkeys(node.output, node)
        reads_values = node.op_type not in _READS_ONLY_SHAPES and self.varying.intersection(nodes.reads(node))
        if reads_values or node.op_type in nodes.RANDOM:
            self.varying.update(filter(None, node.output))
        if node.op_type in (*_KEEPS_SHAPE, "GroupNormalization"):
            self._types[node.output[0]] = self._types[node.input[0]]
            return
        given = list(filter(None, node.input))
        data = {name: numpy_helper.from_array(self.constant(name)) for name in given if self._may_size(node, name)}
        types = {name: self._types[name] for name in given}
        imports = self._model.proto.opset_import
        self._types |= onnx.shape_inference.infer_node_outputs(self.schema(node), node, types, data, None, imports)

    def schema(self, node: Any) -> Any:
        return onnx.defs.get_schema(node.op_type, self._opsets[node.domain], node.domain)

    def has_type(self, name: str) -> bool:
        return name in self._types and bool(self._types[name].tensor_type.elem_type)

    def type(self, name: str) -> Any:
        return self._types[name]

    def dtype(self, name: str) -> np.dtype[Any]:
        dtype: np.dtype[Any] = helper.tensor_dtype_to_np_dtype(self._types[name].tensor_type.elem_type)
        return dtype

    def has_shape(self, name: str) -> bool:
        tensor = self._types.get(name, onnx.TypeProto()).tensor_type
        return bool(tensor.HasField("shape")) and all(size.HasField("dim_value") for size in tensor.shape.dim)

    def is_empty(self, name: str) -> bool:
        return self.has_shape(name) and 0 in self.shape(name)

    def shape(self, name: str) -> list[int]:
        if not self.has_shape(name):
            raise LookupError(f"The shape of {name} is not known")
        return [size.dim_value for size in self._types[name].tensor_type.shape.dim]

    def constant(self, name: str) -> Array:
        if name in self.varying:
            raise LookupError(f"{name} depends on an input")
        if name in self._stored and name not in self._arrays:
            # What is only looked at stays outside the model.
            copy = onnx.TensorProto()
            copy.CopyFrom(self._stored[name])
            self._model.embed([copy])
            self._arrays[name] = numpy_helper.to_array(copy)
        elif name not in self._arrays:
            self._arrays |= zip(self.producers[name].output, self.results(self.producers[name]), strict=True)
        return self._arrays[name]

    def results(self, node: Any) -> list[Array]:
        """Those of a node that needs no input's values."""
        feed = {
            name: np.broadcast_to(np.zeros((), self.dtype(name)), self.shape(name))
            if node.op_type in _READS_ONLY_SHAPES or self.is_empty(name)
            else self.constant(name)
            for name in filter(None, node.input)
        }
        results = ReferenceEvaluator(onnx.GraphProto(node=[node]), self._opsets).run(list(node.output), feed)
        return [np.asarray(result) for result in results]

    def _may_size(self, node: Any, name: str) -> bool:
        small = name not in self.varying and self.has_shape(name) and math.prod(self.shape(name)) <= _MOST_SIZES
        return small and (self.dtype(name).kind == "i" or node.op_type in _SIZED_BY_FLOATS)
