"""RotaryEmbedding(x, cos, sin, positions)  ->  RotaryEmbedding(x, Gather(cos, positions), Gather(sin, positions))"""

from typing import Any

from hexforge_toolchain.rewrites.onnx.replacement import Replacement, each_node

REASON = "QNN refuses a rotary embedding that looks up its own positions."


def _wanted(node: Any) -> bool:
    return node.op_type == "RotaryEmbedding" and any(node.input[3:])


def _build(op: Replacement) -> str:
    _, cos, sin, positions = op.node.input
    attributes = {each.name: each.i for each in op.node.attribute}
    return op("RotaryEmbedding", op.x, op("Gather", cos, positions), op("Gather", sin, positions), **attributes)


applies, apply = each_node(_wanted, _build)
