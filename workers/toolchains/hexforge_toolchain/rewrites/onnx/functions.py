"""Softsign(x)  ->  x / (1 + |x|), and likewise Celu, Sinh, Cosh, Asin, Acos, Asinh, Acosh and Atanh

Each form is one that neither cancels near zero nor overflows early in fp16.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from hexforge_toolchain.rewrites.onnx.replacement import Replacement, each_node

REASON = "QNN lacks these functions, but has what they are made of."
# Up to here four terms of the logarithm's series are as exact as float.
_SERIES_LIMIT = 0.25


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


def _log1p(op: Replacement, x: str) -> str:
    """For an `x` that is not negative. Near zero, 1 + x would round its digits away, so there it is a series."""
    small = op("Min", x, _SERIES_LIMIT)
    ratio = op("Div", small, op("Add", small, 2.0))
    square, series = op("Mul", ratio, ratio), op.constant(np.array(2 / 7, op.values.dtype(x)))
    for coefficient in 2 / 5, 2 / 3, 2.0:
        series = op("Add", op("Mul", series, square), coefficient)
    return op("Where", op("Less", x, _SERIES_LIMIT), op("Mul", ratio, series), op("Log", op("Add", x, 1.0)))


def _asinh(op: Replacement, x: str) -> str:
    """log(size + sqrt(size^2 + 1)), with what exceeds 1 taken out of the root."""
    size = op("Abs", x)
    low, high = op("Min", size, 1.0), op("Max", size, 1.0)
    ratio = op("Div", low, high)
    square = op("Mul", ratio, ratio)
    root_less_one = op("Div", square, op("Add", op("Sqrt", op("Add", square, 1.0)), 1.0))
    return op("Mul", op("Sign", x), op("Add", op("Log", high), _log1p(op, op("Add", low, root_less_one))))


def _atanh(op: Replacement, x: str) -> str:
    size = op("Abs", x)
    odds = op("Div", op("Add", size, size), op("Sub", 1.0, size))
    return op("Mul", op("Mul", op("Sign", x), 0.5), _log1p(op, odds))


_FORMS: dict[str, Callable[[Replacement, str], str]] = {
    "Softsign": lambda op, x: op("Div", x, op("Add", op("Abs", x), 1.0)),
    "Celu": _celu,
    "Sinh": lambda op, x: op("Mul", op("Tanh", x), _cosh(op, x)),
    "Cosh": _cosh,
    "Acosh": _acosh,
    "Asinh": _asinh,
    "Atanh": _atanh,
    "Asin": _asin,
    "Acos": lambda op, x: op("Sub", math.pi / 2, _asin(op, x)),
}


# At 8 bits each step would add an error that the operator on the CPU does not.
applies, apply = each_node(_wanted, _build, at=lambda precision: not precision.startswith("8a"))
