"""depthwise(swish(Conv(x)))  ->  depthwise'(y * gate(y / gains)), where y = gains * Conv(x)"""

from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from hexforge_toolchain.formats.onnx import nodes, simulation
from hexforge_toolchain.formats.onnx.model import Model
from hexforge_toolchain.rewrites import gated_channels
from hexforge_toolchain.rewrites.driver import Context
from hexforge_toolchain.samples import Array

REASON = gated_channels.REASON


@dataclass
class _Place:
    maker: Any
    # Folding has written a HardSwish as these two.
    gate: Any
    product: Any
    reader: Any


def applies(model: Model, context: Context) -> bool:
    return gated_channels.may_help(context) and bool(_places(model.proto.graph))


def apply(model: Model, context: Context) -> list[Any]:
    graph, places = model.proto.graph, _places(model.proto.graph)
    stored, sizes = {tensor.name: tensor for tensor in graph.initializer}, [gated_channels.Sizes() for _ in places]
    names = [node.output[0] for place in places for node in (place.maker, place.reader)]
    for values in model.values(names, gated_channels.some_of(context.samples)):
        for own, x, y in zip(sizes, values[::2], values[1::2], strict=True):
            own.see_input(x)
            own.see_result(y)
    added, changed = {}, []
    for place, own in zip(places, sizes, strict=True):
        weight = stored[place.reader.input[1]]
        if (gains := own.gains(numpy_helper.to_array(weight), context)) is None:
            continue
        for name in filter(None, place.maker.input[1:]):
            _multiply(stored[name], gains)
        _multiply(weight, 1 / gains.repeat(weight.dims[0] // len(gains)))
        name = f"{place.gate.name}/9100"
        inverses = (1 / gains).astype(np.float32).reshape(1, -1, *[1] * (len(weight.dims) - 2))
        graph.initializer.append(numpy_helper.from_array(inverses, f"{name}_inverses"))
        added[place.gate.name] = helper.make_node("Mul", [place.gate.input[0], f"{name}_inverses"], [name], name)
        added[place.gate.name].metadata_props.extend(place.gate.metadata_props)
        place.gate.input[0] = name
        simulation.mark_scaled(place.maker)
        simulation.mark_scaled(place.product)
        changed.append(place.maker)
    ordered = onnx.GraphProto(node=[each for node in graph.node for each in (added.get(node.name), node) if each])
    graph.ClearField("node")
    graph.node.extend(ordered.node)
    model.restart()
    return changed


def _places(graph: Any) -> list[_Place]:
    stored = {tensor.name: tensor for tensor in graph.initializer if tensor.data_type == onnx.TensorProto.FLOAT}
    readers, uses = defaultdict(list), Counter(output.name for output in graph.output)
    for node in graph.node:
        for name in nodes.reads(node):
            readers[name].append(node)
            uses[name] += 1

    def owns(*names: str) -> bool:
        return all(name in stored and uses[name] == 1 for name in names if name)

    found = []
    for maker in graph.node:
        if maker.op_type != "Conv" or not uses[x := maker.output[0]] == len(readers[x]) == 2:
            continue
        gate, product = readers[x]
        is_swish = gate.op_type in ("Sigmoid", "HardSigmoid") and product.op_type == "Mul"
        if not is_swish or gate.output[0] not in product.input or uses[gate.output[0]] != 1:
            continue
        if not uses[y := product.output[0]] == len(readers[y]) == 1 or (reader := readers[y][0]).op_type != "Conv":
            continue
        if owns(*maker.input[1:], reader.input[1]) and stored[reader.input[1]].dims[1] == 1:
            found.append(_Place(maker, gate, product, reader))
    return found


def _multiply(tensor: Any, factors: Array) -> None:
    """Along its first axis."""
    array = numpy_helper.to_array(tensor)
    scaled = array * factors.astype(np.float32).reshape(-1, *[1] * (array.ndim - 1))
    tensor.CopyFrom(numpy_helper.from_array(scaled, tensor.name))
