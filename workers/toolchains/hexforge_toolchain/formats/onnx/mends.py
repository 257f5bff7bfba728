"""Makes the changes that a repair has found for single nodes."""

import math
from typing import Any

from hexforge_toolchain.formats.onnx import nodes
from hexforge_toolchain.formats.onnx.model import Model
from hexforge_toolchain.repair.parts import ON_CPU
from hexforge_toolchain.rewrites.driver import Context
from hexforge_toolchain.rewrites.onnx import replacement

# Among a node's metadata, which outlasts quantizing.
_ON_CPU = "hexforge.on_cpu"
_ELEMENTWISE = {
    *("Add", "Sub", "Mul", "Div", "Pow", "Mod", "Max", "Min", "Sum", "Mean", "Where", "PRelu"),
    *("Equal", "Less", "LessOrEqual", "Greater", "GreaterOrEqual", "And", "Or", "Xor"),
}


def apply(model: Model, mends: dict[str, str], context: Context) -> None:
    for node in model.proto.graph.node if mends else ():
        if mends.get(node.name) == ON_CPU:
            node.metadata_props.add(key=_ON_CPU)
    if "flattened" in mends.values():
        replacement.replace(model, lambda node: mends.get(node.name) == "flattened", _flattened)


def is_on_cpu(node: Any) -> bool:
    return any(entry.key == _ON_CPU for entry in node.metadata_props)


def forms_of(node: Any) -> list[str]:
    return ["flattened"] if not node.domain and node.op_type in _ELEMENTWISE else []


def _flattened(new: replacement.Replacement) -> str:
    node, shape = new.node, new.values.shape(new.node.output[0])
    full = [name if new.values.shape(name) == shape else new("Expand", name, shape) for name in node.input]
    attributes = {each.name: nodes.attribute(node, each.name) for each in node.attribute}
    return new.reshape(new(node.op_type, *(new.reshape(x, [math.prod(shape)]) for x in full), **attributes), shape)
