"""Softsign(x)  ->  x / (1 + |x|), and likewise Celu, Sinh, Cosh, Acosh, Asin and Acos

Each form is one that neither cancels near zero nor overflows early in fp16.
"""

import math
from collections.abc import Callable
from typing import Any

from hexforge_toolchain.formats.onnx.model import Model
from hexforge_toolchain.rewrites.driver import Context
from hexforge_toolchain.rewrites.onnx.replacement import Replacement, has, replace

REASON = "QNN lacks these functions, but has what they are made of."


def applies(model: Model, context: Context) -> bool:
    # Each step would add a quantization error, which the operator on the CPU does not.
    return context.settings.precision == "fp16" and has(model, _wanted)


def apply(model: Model, _context: Context) -> list[Any]:
    return replace(model, _wanted, _build)


def _wanted(node: Any) -> bool:
    return node.op_type in _FORMS


def _build(op: Replacement) -> str:
    return _FORMS[op.node.op_type](op, op.x)


def _celu(op: Replacement, x: str) -> str:
    alpha = op.argument("alpha", 1.0)
    if alpha == 1:
        return op("Elu", x)
    return op("Add", op("Relu", x), op("Elu", op("Div", op("Min", x, 0.0), alpha), alpha=alpha))


def _cosh(op: Replacement, x: str) -> str:
    return op("Add", op("Mul", op("Exp", x), 0.5), op("Mul", op("Exp", op("Neg", x)), 0.5))


def _acosh(op: Replacement, x: str) -> str:
    return op("Log", op("Add", x, op("Mul", op("Sqrt", op("Sub", x, 1.0)), op("Sqrt", op("Add", x, 1.0)))))


def _asin(op: Replacement, x: str) -> str:
    cosine = op("Sqrt", op("Mul", op("Sub", 1.0, x), op("Add", x, 1.0)))
    return op("Mul", op("Atan", op("Div", x, op("Add", cosine, 1.0))), 2.0)


_FORMS: dict[str, Callable[[Replacement, str], str]] = {
    "Softsign": lambda op, x: op("Div", x, op("Add", op("Abs", x), 1.0)),
    "Celu": _celu,
    "Sinh": lambda op, x: op("Mul", op("Tanh", x), _cosh(op, x)),
    "Cosh": _cosh,
    "Acosh": _acosh,
    "Asin": _asin,
    "Acos": lambda op, x: op("Sub", math.pi / 2, _asin(op, x)),
}
