"""What `gated_channels` is in both graph languages.

A swish is its input times a gate. If the gate gets the input at its old size, each channel can be scaled on its way
from one convolution to a depthwise one, whose weights undo that at no cost.
"""

from collections.abc import Sequence
from typing import TypeVar

import numpy as np

from hexforge_toolchain.messages import Quantization
from hexforge_toolchain.rewrites.driver import Context
from hexforge_toolchain.samples import Array

T = TypeVar("T")

REASON = "Quiet channels would be lost in the range of loud ones, so they are scaled up on their way through a swish."
_FEWEST_SAMPLES, _MOST_SAMPLES = 4, 16
_MOST_GAIN = 64
# A channel that is quiet on the samples need not be so on others.
_ROOM = 1.6
# It costs two operators, so the depthwise layer must lose this much by its input's rounding, and win that much back.
_ENOUGH_DB, _LEAST_GAIN_DB = 50, 6


def may_help(context: Context) -> bool:
    return len(context.samples) >= _FEWEST_SAMPLES


def some_of(samples: Sequence[T]) -> Sequence[T]:
    return samples[:: -(-len(samples) // _MOST_SAMPLES)]


class Sizes:
    """Of the swish's input and the depthwise layer's result, each with its channels on the second axis."""

    def __init__(self) -> None:
        self._peaks: list[Array] = []
        self._energies: list[float] = []

    def see_input(self, x: Array) -> None:
        self._peaks.append(np.abs(x).max(_others(x), initial=0))

    def see_result(self, y: Array) -> None:
        self._energies.append(float(y.var(_others(y)).sum()))

    def gains(self, weights: Array, context: Context) -> Array | None:
        """None unless they are worth it. `weights` has a row for each channel."""
        peaks = np.max(self._peaks, 0)
        if not 0 < peaks.max() < np.inf:
            return None
        # Their inverses are then exact, in 8 bits and in 16.
        gains: Array = 255 / np.ceil(255 * _ROOM * peaks / peaks.max()).clip(255 // _MOST_GAIN, 255)
        step = 2 * peaks.max() / (1 << 8 if _has_narrow_layers(context) else 1 << 16)
        noises = step**2 / 12 * np.square(weights.reshape(len(peaks), -1)).sum(1)
        is_lossy = noises.sum() * 10 ** (_ENOUGH_DB / 10) > np.mean(self._energies)
        return gains if is_lossy and (noises / gains**2).sum() * 10 ** (_LEAST_GAIN_DB / 10) < noises.sum() else None


def _has_narrow_layers(context: Context) -> bool:
    """All of a mix is rewritten alike, so that its search has simulated the very same graph."""
    settings = context.settings
    if not isinstance(settings, Quantization):
        return False
    return settings.may_narrow or "8a8w" in (settings.precision, *(rule.precision for rule in settings.rules))


def _others(array: Array) -> tuple[int, ...]:
    return (0, *range(2, array.ndim))
