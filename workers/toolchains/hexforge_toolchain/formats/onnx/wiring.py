"""Finds the encodings, units and edges of a float ONNX model, as ONNX Runtime's quantizer will treat it."""

import functools
import math
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping
from typing import Any

import numpy as np
import onnx

from hexforge_toolchain.formats.onnx import nodes
from hexforge_toolchain.refining import wiring
from hexforge_toolchain.refining.wiring import Edge, Encoding, Saturation, Unit
from hexforge_toolchain.samples import Array

# The result of these has the range of their first input.
KEEP_RANGE = ("Reshape", "Transpose", "Squeeze", "Unsqueeze", "MaxPool", "AveragePool", "Resize", "Split", "Gather")
# The layer before one of these gives its result at once.
FUSED = ("Relu", "Clip")
# These round a stored operand as they do a computed one.
WITH_CONSTANTS = ("Add", "Sub", "Mul", "Div", "Gather", "Concat", "Where", "Min", "Max", "Pow", "PRelu")
FLOATS = {onnx.TensorProto.FLOAT: np.float32, onnx.TensorProto.FLOAT16: np.float16}
_SATURATIONS = {"Relu": wiring.RELU, "HardSwish": wiring.HARD_SWISH, "Gelu": wiring.GELU, "Tanh": wiring.TANH}


def computed_floats(graph: Any) -> dict[str, Any]:
    """The type of each, with the model's inputs."""
    stored = {tensor.name for tensor in graph.initializer}
    kinds = {each.name: each.type.tensor_type.elem_type for each in (*graph.input, *graph.value_info, *graph.output)}
    return {name: FLOATS[kind] for name, kind in kinds.items() if kind in FLOATS and name not in stored}


class Wiring:
    def __init__(
        self,
        graph: Any,
        arrays: Mapping[str, Array],
        bits: Callable[[str], int],
        in_float: Collection[str],
        *,
        is_older_htp: bool,
    ) -> None:
        """The graph has the types of its tensors. `arrays` are its stored floats, and `bits` is by tensor."""
        self._graph, self._arrays, self._bits, self._in_float = graph, arrays, bits, in_float
        self._is_older_htp = is_older_htp
        self._outputs = [value.name for value in graph.output]
        self._makers = {name: node for node in graph.node for name in node.output}
        self.readers = defaultdict(list)
        for node in graph.node:
            for name in nodes.reads(node):
                self.readers[name].append(node)
        self.types = computed_floats(graph)
        described = (*graph.input, *graph.value_info, *graph.output)
        self._shapes = {each.name: [d.dim_value or 1 for d in each.type.tensor_type.shape.dim] for each in described}
        self._shapes |= {name: list(array.shape) for name, array in arrays.items()}
        # The encoding of every computed float tensor, and the other that some of its readers convert it to.
        self.owners: dict[str, Encoding] = {}
        self.converted: dict[str, Encoding] = {}
        self._movers: set[str] = set()
        self._find_encodings()
        in_use = [node for node in graph.node if not self.types.keys().isdisjoint([*node.input, *node.output])]
        self.units = {node.name: self._unit(node) for node in in_use}
        # Each with its reader's name, which is empty for an output, and the tensor's.
        self.edges = {edge: ("", name) for name in dict.fromkeys(self._outputs) if (edge := self._edge(None, name))}
        for node in in_use:
            for name in dict.fromkeys(node.input) if node.name not in self._movers else ():
                if edge := self._constant(node, name) if name in arrays else self._edge(node, name):
                    self.edges[edge] = node.name, name

    def uses(self, name: str) -> int:
        return len(self.readers[name]) + self._outputs.count(name)

    def _find_encodings(self) -> None:
        for value in self._graph.input:
            if value.name in self.types:
                self.owners[value.name] = Encoding([value.name], self._bits(value.name), False)
        # Only what a quantized node has computed passes its range on.
        computed: set[str] = set()
        for node in self._graph.node:
            keeps, shared = node.op_type in KEEP_RANGE, None
            if node.name not in self._in_float and node.op_type != "Cast" and (not keeps or node.input[0] in computed):
                computed.update(node.output)
                read = [self._as_read(name, node) for name in node.input if name in self.owners]
                shared = read[0] if keeps and node.input[0] in self.owners else None
                is_fused = node.op_type in FUSED and node.input[0] in computed and self.uses(node.input[0]) == 1
                if shared or is_fused:
                    self._movers.add(node.name)
            for name in filter(self.types.__contains__, node.output):
                owner = self.owners[name] = shared or Encoding([name], self._bits(name), False)
                owner.is_output |= name in self._outputs

    def _as_read(self, name: str, reader: Any) -> Encoding:
        bits = self._bits(reader.output[0])
        if self.owners[name].bits == bits:
            return self.owners[name]
        return self.converted.setdefault(name, Encoding([name], bits, False))

    def _edge(self, reader: Any, name: str) -> Edge | None:
        if self.types.get(name) != np.float32 or name not in self.owners:
            return None
        path, passed, tensor = [reader] if reader else [], [self.owners[name]], name
        if reader and reader.name not in self._in_float:
            passed.append(self._as_read(name, reader))
        while maker := self._makers.get(tensor):
            path.insert(0, maker)
            if maker.name not in self._movers:
                break
            tensor = maker.input[0]
            passed += [self.owners[tensor]] if maker.op_type in KEEP_RANGE else []
        if all(node.name in self._in_float for node in path):
            return None
        passed.sort(key=lambda each: each.bits)
        is_factor = bool(reader) and reader.op_type in ("MatMul", "Conv") and reader.input[1] == name
        most_bits = 8 if is_factor and self._is_older_htp else 16
        names = [node.name for node in path]
        return Edge(
            units=names,
            owner=names[0],
            bits=min(passed[0].bits, most_bits),
            encodings=passed,
            most_bits=most_bits,
            saturation=self._saturation(reader, name) if reader else Saturation(),
            movers=tuple(filter(self._movers.__contains__, names)),
        )

    def _constant(self, reader: Any, name: str) -> Edge | None:
        is_gain = reader.op_type == "LayerNormalization" and reader.input[1] == name
        array, most_bits = self._arrays[name], 8 if is_gain else 16
        if reader.name in self._in_float or array.size < 2 or not (is_gain or reader.op_type in WITH_CONSTANTS):
            return None
        bits = min(self._bits(reader.output[0]), most_bits)
        return Edge([reader.name], reader.name, bits, [], functools.partial(_range, array), most_bits)

    def _saturation(self, reader: Any, name: str) -> Saturation:
        """Exporters write a swish as the product of a value and its gate."""
        if reader.op_type == "Mul":
            gates = [self._makers.get(other) for other in reader.input if other != name]
            own = self._gate(gates[0]) if gates and gates[0] and gates[0].input[:1] == [name] else Saturation()
            return Saturation(own.below, is_exact=own.is_exact)
        return _SATURATIONS.get(reader.op_type) or self._gate(reader)

    def _gate(self, node: Any) -> Saturation:
        if node.op_type == "HardSigmoid":
            slope, middle = nodes.attribute(node, "alpha", 0.2), nodes.attribute(node, "beta", 0.5)
            return Saturation(middle / slope, (1 - middle) / slope) if slope > 0 < middle < 1 else Saturation()
        return wiring.SIGMOID if node.op_type == "Sigmoid" else Saturation()

    def _unit(self, node: Any) -> Unit:
        shapes = [self._shapes.get(name, []) for name in node.input]
        size = math.prod(self._shapes.get(node.output[0], []))
        return Unit(nodes.origin(node), nodes.multiply_adds(node, shapes, size), size)


def _range(array: Array) -> tuple[float, float]:
    return float(array.min(initial=0)), float(array.max(initial=0))
