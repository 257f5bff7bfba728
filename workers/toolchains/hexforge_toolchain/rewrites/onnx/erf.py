"""Erf(x)  ->  Tanh(a polynomial of x)"""

from collections import defaultdict
from typing import Any

from hexforge_toolchain.formats.onnx.model import Model
from hexforge_toolchain.rewrites.driver import Context
from hexforge_toolchain.rewrites.erf_polynomial import COEFFICIENTS, LIMIT
from hexforge_toolchain.rewrites.onnx.replacement import Replacement, replace

REASON = "QNN has no Erf."


def applies(model: Model, context: Context) -> bool:
    return not context.settings.precision.startswith("8a") and bool(_outside_gelus(model.proto.graph))


def apply(model: Model, _context: Context) -> list[Any]:
    lone = _outside_gelus(model.proto.graph)
    return replace(model, lambda node: not lone.isdisjoint(node.output), _build)


def _outside_gelus(graph: Any) -> set[str]:
    """ONNX Runtime makes one operator of a GELU, in which the Erf's unscaled input is also a factor."""
    producers = {name: node for node in graph.node for name in node.output}
    factor_of = defaultdict(list)
    for node in graph.node:
        for name in node.input if node.op_type == "Mul" else ():
            factor_of[name].append(node.output[0])

    def is_in_gelu(scaled: str) -> bool:
        scaling = producers.get(scaled)
        operands = scaling.input if scaling and scaling.op_type in ("Mul", "Div") else ()
        return any(product != scaled for name in operands for product in factor_of[name])

    return {node.output[0] for node in graph.node if node.op_type == "Erf" and not is_in_gelu(node.input[0])}


def _build(op: Replacement) -> str:
    clipped = op("Clip", op.x, min=-LIMIT, max=LIMIT)
    square = op("Mul", op("Mul", clipped, clipped), 1 / LIMIT**2)
    polynomial: str | float = COEFFICIENTS[0]
    for coefficient in COEFFICIENTS[1:]:
        polynomial = op("Add", op("Mul", square, polynomial), coefficient)
    return op("Tanh", op("Mul", clipped, polynomial))
