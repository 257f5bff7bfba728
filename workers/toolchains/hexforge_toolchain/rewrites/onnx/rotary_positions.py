"""RotaryEmbedding(x, cos, sin, positions)  ->  RotaryEmbedding(x, Gather(cos, positions), Gather(sin, positions))"""

from typing import Any

from hexforge_toolchain.formats.onnx.model import Model
from hexforge_toolchain.rewrites.driver import Context
from hexforge_toolchain.rewrites.onnx.replacement import Replacement, has, replace

REASON = "QNN refuses a rotary embedding that looks up its own positions."


def applies(model: Model, _context: Context) -> bool:
    return has(model, _wanted)


def apply(model: Model, _context: Context) -> list[Any]:
    return replace(model, _wanted, _build)


def _wanted(node: Any) -> bool:
    return node.op_type == "RotaryEmbedding" and any(node.input[3:])


def _build(op: Replacement) -> str:
    _, cos, sin, positions = op.node.input
    attributes = {each.name: each.i for each in op.node.attribute}
    return op("RotaryEmbedding", op.x, op("Gather", cos, positions), op("Gather", sin, positions), **attributes)
