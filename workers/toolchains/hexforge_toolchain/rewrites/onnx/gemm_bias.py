"""Gemm(x, w, a bias that is not one number for each column)  ->  Gemm(x, w) + that bias"""

from typing import Any

from onnx import helper

from hexforge_toolchain.formats.onnx import nodes
from hexforge_toolchain.rewrites.onnx.replacement import Replacement, each_node

REASON = "The quantizer takes a bias only if it has one axis, with a number for each column."


def _wanted(node: Any) -> bool:
    return node.op_type == "Gemm" and any(node.input[2:]) and nodes.attribute(node, "beta", 1) == 1


def _build(op: Replacement) -> str | None:
    _, weight, bias = op.node.input
    if op.values.shape(bias) == op.values.shape(op.node.output[0])[1:]:
        return None
    attributes = {each.name: helper.get_attribute_value(each) for each in op.node.attribute}
    return op("Add", op("Gemm", op.x, weight, **attributes), bias)


applies, apply = each_node(_wanted, _build, at=lambda precision: precision != "fp16")
