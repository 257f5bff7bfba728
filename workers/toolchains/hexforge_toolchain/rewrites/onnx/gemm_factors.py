"""Gemm<alpha = a, beta = b>(x, w, c)  ->  Gemm(x, w * a, c * b)"""

from typing import Any

from hexforge_toolchain.formats.onnx import nodes
from hexforge_toolchain.rewrites.onnx.replacement import Replacement, each_node

REASON = "QNN's fully connected layer has no factors."


def _wanted(node: Any) -> bool:
    return node.op_type == "Gemm" and any(nodes.attribute(node, name, 1) != 1 for name in ("alpha", "beta"))


def _build(op: Replacement) -> str:
    factors = (1.0, op.argument("alpha", 1.0), op.argument("beta", 1.0))
    pairs = zip(filter(None, op.node.input), factors, strict=False)
    operands = [name if factor == 1 else op("Mul", name, factor) for name, factor in pairs]
    return op("Gemm", *operands, transA=op.argument("transA", 0), transB=op.argument("transB", 0))


applies, apply = each_node(_wanted, _build)
