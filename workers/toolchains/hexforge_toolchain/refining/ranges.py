"""Chooses the ranges of computed tensors."""

from collections.abc import Sequence

import torch
from torch import Tensor

from hexforge_toolchain.refining.simulation import Encoding, Simulation
from hexforge_toolchain.samples import Sample

# For unseen samples: how many deviations of the samples' own extremes a range reaches further, and at most what share.
_ROOM = {8: (1.0, 0.25), 16: (4.0, 0.5)}
_BINS = 2048
_SHARES = torch.linspace(1, 0.2, 17)


def extremes(simulation: Simulation, samples: Sequence[Sample]) -> Tensor:
    """By sample and encoding, the least and the greatest value. A range always holds zero."""
    found = torch.empty(len(samples), len(simulation.encodings), 2)
    for row, sample in zip(found, samples, strict=True):
        row.copy_(simulation.extremes(sample))
    found[..., 0].clamp_(max=0)
    found[..., 1].clamp_(min=0)
    return found


def set_ranges(encodings: list[Encoding], seen: Tensor, shares: Tensor | None = None) -> None:
    """`seen` is from `extremes`. `shares` has, for each encoding, how much of each end to keep.

    Room costs 16 bits nothing. At 8 bits only an output gets it, where one clipped value is a wrong answer.
    """
    ends = seen.abs().amax(0)
    # One sample, however often it is given, says nothing of the next.
    spreads = ends if (seen == seen[0]).all() else seen.std(0)
    for index, encoding in enumerate(encodings):
        deviations, most = _ROOM[encoding.bits] if encoding.bits > 8 or encoding.is_output else (0, 0)
        reach = ends[index] + torch.minimum(spreads[index] * deviations, ends[index] * most)
        low, high = (reach if shares is None else reach * shares[index]).tolist()
        encoding.low, encoding.high = -low, high


def clipping(simulation: Simulation, samples: Sequence[Sample]) -> Tensor | None:
    """The `shares` of today's ranges at which the 8-bit tensors within the model have the least squared error."""
    narrow = [each for each in simulation.encodings if each.bits == 8 and not each.is_output and each.low < each.high]
    if not narrow:
        return None
    owners = {name: each for each in narrow for name in each.tensors}
    counts = {each: torch.zeros(_BINS) for each in narrow}

    def count(name: str, value: Tensor) -> None:
        owner = owners[name]
        counts[owner] += value.histc(_BINS, owner.low, owner.high)

    for sample in samples:
        simulation.watch(sample, owners, count)
    return torch.stack(
        [_best(each, counts[each]) if each in counts else torch.ones(2) for each in simulation.encodings]
    )


def _best(encoding: Encoding, counts: Tensor) -> Tensor:
    edges = torch.linspace(encoding.low, encoding.high, _BINS + 1)
    values, lows, highs = (edges[1:] + edges[:-1]) / 2, _SHARES * encoding.low, _SHARES * encoding.high
    below, above = ((cut.clamp(min=0) ** 2) @ counts for cut in (lows[:, None] - values, values - highs[:, None]))
    # Zero is exact, and half of what a ReLU gives.
    rounded = counts[(edges[:-1] > 0) | (edges[1:] < 0)].sum()
    errors = below[:, None] + above + rounded * ((highs - lows[:, None]) / 255) ** 2 / 12
    return _SHARES[list(divmod(int(errors.argmin()), len(_SHARES)))]
