"""Erf(x)  ->  Tanh(c * polynomial(c * c / 16)), where c is x clipped to 4

It is within 6e-8 of Erf, which is float's own rounding.
"""

from collections import defaultdict
from typing import Any

from hexforge_toolchain.formats.onnx.model import Model
from hexforge_toolchain.rewrites.driver import Context
from hexforge_toolchain.rewrites.onnx.replacement import Replacement, replace

REASON = "QNN has no Erf."
_LIMIT = 4.0
# Fitted for the least greatest error in the result. The highest power is first.
_COEFFICIENTS = (2.66690759, -6.27644918, 5.87940331, -2.56294726, -0.0472022321, 1.6442477, 1.12837971)


def applies(model: Model, context: Context) -> bool:
    return context.settings.precision == "fp16" and bool(_outside_gelus(model.proto.graph))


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
    clipped = op("Clip", op.x, min=-_LIMIT, max=_LIMIT)
    square = op("Mul", op("Mul", clipped, clipped), 1 / _LIMIT**2)
    polynomial: str | float = _COEFFICIENTS[0]
    for coefficient in _COEFFICIENTS[1:]:
        polynomial = op("Add", op("Mul", square, polynomial), coefficient)
    return op("Tanh", op("Mul", clipped, polynomial))
