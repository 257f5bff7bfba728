"""Makes each element along one axis from a window of the old ones, as pooling and interpolation do."""

import functools
import math

from hexforge_toolchain.rewrites.onnx.replacement import Replacement
from hexforge_toolchain.samples import Array

# Up to here a sum is written out, which keeps 6 to 12 dB more at 8 bits. With five axes that crashes QNN.
_MOST_TERMS = 4


def combine(op: Replacement, x: str, axis: int, places: Array, weights: Array | None) -> str:
    """`places` has a row for each new element. Gives their weighted sums, or without weights their maxima."""
    shape = op.values.shape(x)
    before, after = shape[:axis], shape[axis + 1 :]
    if weights is not None and places.shape[1] <= _MOST_TERMS and len(shape) < 5:
        terms = [
            op("Mul", op("Gather", x, indices, axis=axis), factors.reshape(-1, *[1] * len(after)))
            for indices, factors in zip(places.T, weights.T, strict=True)
        ]
        return functools.reduce(functools.partial(op, "Add"), terms)
    x = op.reshape(op("Gather", x, places.ravel(), axis=axis), [math.prod(before), *places.shape, math.prod(after)])
    if weights is None:
        x = op("ReduceMax", x, axes=[2])
    else:
        x = op("ReduceMean", op("Mul", x, weights[..., None] * places.shape[1]), axes=[2])
    return op.reshape(x, [*before, len(places), *after])
