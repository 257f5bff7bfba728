"""Keeps the fp16 layers of a quantized model in float.

ONNX Runtime takes any node between a DequantizeLinear and a QuantizeLinear for a quantized one, weights and all.
"""

from collections.abc import Container
from typing import Any

import onnx


def fence(graph: Any, names: Container[str]) -> None:
    """Puts a node that changes nothing after each such layer. An Identity or a factor of 1 would be erased."""
    dequantized = {node.output[0] for node in graph.node if node.op_type == "DequantizeLinear"}
    quantized = {node.input[0] for node in graph.node if node.op_type == "QuantizeLinear"}
    ordered = onnx.GraphProto()
    for node in graph.node:
        ordered.node.append(node)
        if node.name not in names or dequantized.isdisjoint(node.input):
            continue
        layer = ordered.node[-1]
        for place, output in enumerate(node.output):
            if output in quantized:
                layer.output[place] = own = f"{output}/in_float"
                ordered.node.append(onnx.helper.make_node("Max", [own, own], [output], f"{node.name}/{9000 + place}"))
    graph.ClearField("node")
    graph.node.extend(ordered.node)
