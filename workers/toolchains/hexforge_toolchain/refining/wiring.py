"""Where a quantized model rounds its values, and whose precision decides how finely."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from torch import Tensor

from hexforge_toolchain.messages import Origin


@dataclass(eq=False)
class Encoding:
    """The range that some computed tensors share."""

    tensors: list[str]
    bits: int
    is_output: bool
    low: float = 0.0
    high: float = 0.0
    # It leaves out values that its readers cannot tell apart.
    saturates: bool = False


@dataclass(frozen=True)
class Grid:
    scale: float
    zero: int
    bits: int

    @classmethod
    def over(cls, low: float, high: float, bits: int) -> "Grid":
        scale = max(high - low, 1e-4) / (2**bits - 1)
        return cls(scale, round(-low / scale), bits) if math.isfinite(scale) else cls(1, 0, bits)

    def round(self, x: Tensor) -> Tensor:
        return (x / self.scale).round_().clamp_(-self.zero, 2**self.bits - 1 - self.zero).mul_(self.scale)


@dataclass(frozen=True)
class Saturation:
    """How far below and above zero an activation still tells values apart, in 8 bits."""

    below: float = math.inf
    above: float = math.inf
    # Otherwise it only nears its limit, and 16 bits tell values apart twice as far.
    is_exact: bool = True


RELU, HARD_SWISH, HARD_SIGMOID = Saturation(0), Saturation(3), Saturation(3, 3)
SILU, GELU = Saturation(7, is_exact=False), Saturation(3.5, is_exact=False)
SIGMOID, TANH = Saturation(7, 7, is_exact=False), Saturation(3.5, 3.5, is_exact=False)


@dataclass(eq=False)
class Unit:
    """A node of the model, as a layer precision names it."""

    origin: Origin
    multiply_adds: int = 0
    # Of its results.
    elements: int = 0


@dataclass(eq=False)
class Edge:
    """A tensor on its way to one reader, or to the model's output. It has the fewest bits of any of its units."""

    # The one that computes it, if any does; those that only pass it on; and the reader.
    units: list[str]
    # The first of them, or the reader if the model stores the tensor or is given it.
    owner: str
    bits: int
    # Every encoding that it passes, the one that rounds it first.
    encodings: list[Encoding]
    # Its range, where that is not to be chosen: a constant's, or one that an operator dictates.
    fixed: Callable[[], tuple[float, float]] | None = None
    # What the reader takes at any quantized precision.
    most_bits: int = 16
    saturation: Saturation = Saturation()
    # Those of `units` that only pass it on.
    movers: tuple[str, ...] = ()
