"""Gelu(Gemm(x))  ->  Gelu(Clip(Gemm(x), -30)), and so for other layers, and for Sigmoid, Tanh and a SiLU"""

import math
from collections import defaultdict
from typing import Any

from hexforge_toolchain.formats.onnx import nodes
from hexforge_toolchain.formats.onnx.model import Model
from hexforge_toolchain.formats.onnx.values import Values
from hexforge_toolchain.rewrites import activation_floor
from hexforge_toolchain.rewrites.driver import Context
from hexforge_toolchain.rewrites.onnx.replacement import Replacement, has, replace

REASON = activation_floor.REASON
_ACTIVATIONS = ("Gelu", "Sigmoid", "Tanh")
_LAYERS = ("Conv", "ConvTranspose", "Gemm", "MatMul")
# They are folded into the layer before them.
_BIASES = ("Add", "BatchNormalization")


def applies(model: Model, context: Context) -> bool:
    return context.settings.precision == "fp16" and has(model, lambda node: node.op_type in (*_ACTIVATIONS, "Erf"))


def apply(model: Model, _context: Context) -> list[Any]:
    graph = _Graph(model)
    return replace(model, lambda node: graph.is_layer(node) and graph.is_activated(node.output[0]), _build)


def _build(op: Replacement) -> str:
    return op("Clip", op.copy(op.node, op.node.input)[0], min=activation_floor.FLOOR)


class _Graph:
    def __init__(self, model: Model) -> None:
        self._values, self._outputs = Values.of(model), set(model.output_names())
        self._readers = defaultdict(list)
        for node in model.proto.graph.node:
            for name in set(nodes.reads(node)):
                self._readers[name].append(node)

    def is_layer(self, node: Any) -> bool:
        varying = [name for name in node.input if name in self._values.varying]
        if node.op_type in _BIASES and len(varying) == 1 and len(self._readers[varying[0]]) == 1:
            node = self._values.producers.get(varying[0], node)
        return node.op_type in _LAYERS

    def is_activated(self, name: str) -> bool:
        """Whether all that is made of this tensor is one activation."""
        readers = self._readers[name]
        if name in self._outputs or len(readers) not in (1, 2):
            return False
        if len(readers) == 1:
            return readers[0].op_type in _ACTIVATIONS
        return any(self._is_gated(name, *pair) for pair in (readers, readers[::-1]))

    def _is_gated(self, name: str, first: Any, product: Any) -> bool:
        """Whether `product` goes to zero with a gate that starts at `first`."""
        gate = first if first.op_type == "Sigmoid" else self._gelu_gate(name, first)
        if gate is None or product.op_type != "Mul":
            return False
        # The factor of a half may come with either.
        gates = [gate, *(node for node in self._readers[gate.output[0]] if self._number(node, "Mul"))]
        last = self._only_reader(product) if self._number(product, "Mul") else product
        return last is not None and last.op_type == "Mul" and any(node.output[0] in last.input for node in gates)

    def _gelu_gate(self, name: str, scaling: Any) -> Any | None:
        """The last node of `1 + Erf(x / sqrt(2))`."""
        factor = self._number(scaling, "Mul") or 1 / (self._number(scaling, "Div") or math.inf)
        erf = self._only_reader(scaling)
        if scaling.input[0] != name or not math.isclose(factor, 0.5**0.5, rel_tol=1e-3) or not erf:
            return None
        gate = self._only_reader(erf)
        return gate if erf.op_type == "Erf" and gate and self._number(gate, "Add") == 1 else None

    def _only_reader(self, node: Any) -> Any | None:
        readers = self._readers[node.output[0]]
        return readers[0] if len(readers) == 1 and node.output[0] not in self._outputs else None

    def _number(self, node: Any, operator: str) -> float | None:
        """Its constant operand, if it is that operator and has one number for it."""
        values = self._values
        names = [name for name in node.input if name not in values.varying] if node.op_type == operator else []
        is_number = len(names) == 1 and values.has_shape(names[0]) and math.prod(values.shape(names[0])) == 1
        return float(values.constant(names[0]).item()) if is_number else None
