"""Takes an Lp norm without leaving fp16's range."""

from collections.abc import Callable

from hexforge_toolchain.rewrites.onnx.replacement import Replacement

# Both they and their inverses are ordinary fp16 numbers.
_LEAST_SCALE, _MOST_SCALE = 2.0**-13, 2.0**13


def of_power(op: Replacement, power: float, axes: list[int], summed: Callable[[str], str]) -> str:
    """The norms of the node's input. `summed` adds up their terms, along no other axes than these."""
    size = op("Abs", op.x)
    if power == 1:
        return summed(size)
    peak = op("Clip", op("ReduceMax", size, axes=axes), min=_LEAST_SCALE, max=_MOST_SCALE)
    return op("Mul", op("Pow", summed(op("Pow", op("Div", size, peak), float(power))), 1 / power), peak)
