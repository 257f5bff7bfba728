"""Makes each element along one axis from a window of the old ones, as pooling and interpolation do."""

import math

from hexforge_toolchain.rewrites.onnx.replacement import Replacement
from hexforge_toolchain.samples import Array


def combine(op: Replacement, x: str, axis: int, places: Array, weights: Array | None) -> str:
    """`places` has a row for each new element. Gives their weighted sums, or without weights their maxima."""
    shape = op.values.shape(x)
    before, after = shape[:axis], shape[axis + 1 :]
    x = op.reshape(op("Gather", x, places.ravel(), axis=axis), [math.prod(before), *places.shape, math.prod(after)])
    if weights is None:
        x = op("ReduceMax", x, axes=[2])
    else:
        x = op("ReduceMean", op("Mul", x, weights[..., None] * places.shape[1]), axes=[2])
    return op.reshape(x, [*before, len(places), *after])
