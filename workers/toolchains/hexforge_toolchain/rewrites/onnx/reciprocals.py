"""Reciprocal(x)  ->  Div(1, x), as in the RMS norm of a Llama"""

from typing import Any

from hexforge_toolchain.formats.onnx.model import Model
from hexforge_toolchain.rewrites.driver import Context
from hexforge_toolchain.rewrites.onnx.replacement import Replacement, has, replace

REASON = "The provider's quantized Reciprocal divides a wrong number by its input."


def applies(model: Model, context: Context) -> bool:
    return context.settings.precision != "fp16" and has(model, _wanted)


def apply(model: Model, _context: Context) -> list[Any]:
    return replace(model, _wanted, _build)


def _wanted(node: Any) -> bool:
    return bool(node.op_type == "Reciprocal")


def _build(op: Replacement) -> str:
    return op("Div", 1.0, op.x)
