"""Log(x), whose results on the samples lie in [0, 2]  ->  Log(x * e^6) - 6

A quantized range always holds zero, so that of the logarithm is then [0, 8].
"""

import math
from typing import Any

import numpy as np

from hexforge_toolchain.formats.onnx.model import Model
from hexforge_toolchain.rewrites.driver import Context
from hexforge_toolchain.rewrites.onnx.replacement import Replacement, has, replace

REASON = "The NPU's 16-bit logarithm gives one value for every input unless its result has a range of 4 or more."
_NARROW, _WIDE = 5, 8
# Further samples only widen a range.
_MOST_SAMPLES = 4


def applies(model: Model, context: Context) -> bool:
    return context.settings.precision.startswith("16a") and bool(context.samples) and has(model, _wanted)


def apply(model: Model, context: Context) -> list[Any]:
    names = [node.output[0] for node in model.proto.graph.node if _wanted(node)]
    shifts = {}
    for name, found in zip(names, _extremes(model, names, context), strict=True):
        if np.isfinite(found).all() and np.ptp([0, *found]) < _NARROW:
            shifts[name] = float(_WIDE - max(found))

    def build(op: Replacement) -> str:
        shift = shifts[op.node.output[0]]
        return op("Sub", op("Log", op("Mul", op.x, math.exp(shift))), shift)

    return replace(model, lambda node: _wanted(node) and node.output[0] in shifts, build)


def _wanted(node: Any) -> bool:
    return bool(node.op_type == "Log")


def _extremes(model: Model, names: list[str], context: Context) -> list[list[float]]:
    """The least and the greatest element of each of these tensors, on each of a few samples."""
    runs = model.values(names, context.samples[:_MOST_SAMPLES])
    return [
        [end for array in arrays for end in (array.min(initial=math.inf), array.max(initial=-math.inf))]
        for arrays in zip(*runs, strict=True)
    ]
