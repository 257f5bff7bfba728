"""Reciprocal(x)  ->  Div(1, x), as in the RMS norm of a Llama"""

from typing import Any

from hexforge_toolchain.rewrites.onnx.replacement import Replacement, each_node

REASON = "The provider's quantized Reciprocal divides a wrong number by its input."


def _wanted(node: Any) -> bool:
    return bool(node.op_type == "Reciprocal")


def _build(op: Replacement) -> str:
    return op("Div", 1.0, op.x)


applies, apply = each_node(_wanted, _build, at=lambda precision: precision != "fp16")
