"""Chooses the ranges of computed tensors."""

import dataclasses
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from hexforge_toolchain.refining.simulation import Simulation
from hexforge_toolchain.refining.wiring import Edge, Encoding, Grid, Saturation
from hexforge_toolchain.samples import Sample

# For unseen samples: how many deviations of the samples' own extremes a range reaches further, and at most what share.
_ROOM = {8: (1.0, 0.25), 16: (4.0, 0.5)}
# An end that one sample takes this many times as far as most do is erratic: the next may go as much further again.
_ERRATIC = 4.0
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


@dataclass(frozen=True)
class Ranges:
    """A way to give each encoding its range, for either number of bits."""

    simulation: Simulation
    # From `extremes`.
    seen: Tensor
    has_room: bool = True
    # It ends where its readers saturate.
    saturates: bool = False
    # For each encoding, how much of each end 8 bits keep.
    shares: Tensor | None = None
    # At most how many times further an erratic end reaches in 16 bits.
    stretch: float = 1.0

    def _leaps(self) -> Tensor:
        """By encoding and end: the furthest sample over the median one, or 1 if that end is not erratic."""
        sizes = self.seen.abs()
        leaps = (sizes.amax(0) / sizes.median(0).values).nan_to_num(1)
        return leaps.where(leaps >= _ERRATIC, 1)

    def erratic(self) -> set[Encoding]:
        """Those with an erratic end that is a good part of their span."""
        reach = self.seen.abs().amax(0)
        counts = ((self._leaps() > 1) & (reach * _ERRATIC > reach.sum(1, keepdim=True))).any(1)
        return {each for each, counted in zip(self.simulation.encodings, counts, strict=True) if counted}

    def at(self, bits: int) -> dict[Encoding, tuple[float, float]]:
        """Room costs 16 bits nothing. At 8 bits only an output gets it, where one clipped value is a wrong answer."""
        encodings, reach = self.simulation.encodings, self.seen.abs().amax(0)
        if self.has_room:
            # One sample, however often it is given, says nothing of the next.
            spreads = reach if (self.seen == self.seen[0]).all() else self.seen.std(0)
            gets_room = torch.tensor([bits > 8 or each.is_output for each in encodings]).reshape(-1, 1)
            reach = reach + torch.minimum(spreads * _ROOM[bits][0], reach * _ROOM[bits][1]) * gets_room
        if self.stretch > 1 and bits > 8:
            reach = torch.maximum(reach, self.seen.abs().amax(0) * self._leaps().clamp(max=self.stretch))
        if self.saturates:
            reach = torch.minimum(reach, _limits(self.simulation, bits))
        if self.shares is not None and bits == 8:
            reach = reach * self.shares
        return {each: (-below, above) for each, (below, above) in zip(encodings, reach.tolist(), strict=True)}

    def grids(self, bits: dict[Edge, int]) -> dict[Edge, Grid]:
        ends = {count: self.at(count) for count in _ROOM}
        return {
            edge: Grid.over(*(edge.fixed() if edge.fixed else ends[count][edge.encodings[0]]), count)
            for edge, count in bits.items()
        }

    def apply(self) -> None:
        ends = {count: self.at(count) for count in _ROOM}
        whole = {count: dataclasses.replace(self, saturates=False).at(count) for count in _ROOM}
        for encoding in self.simulation.encodings:
            encoding.low, encoding.high = own = ends[encoding.bits][encoding]
            encoding.saturates = own != whole[encoding.bits][encoding]


def _limits(simulation: Simulation, bits: int) -> Tensor:
    """By encoding, how far below and above zero any reader tells its values apart."""
    readers = defaultdict(list)
    for edge in simulation.edges:
        # A pool on the way would mix what was cut off with the rest.
        own = Saturation() if edge.movers else edge.saturation
        factor = 1 if own.is_exact or bits == 8 else 2
        for encoding in edge.encodings:
            readers[encoding].append([own.below * factor, own.above * factor])
    limits = [torch.tensor(readers[each] or [[torch.inf] * 2]).amax(0) for each in simulation.encodings]
    return torch.stack(limits) if limits else torch.zeros(0, 2)


def clipping(ranges: Ranges, wanted: list[Encoding], samples: Sequence[Sample]) -> Tensor | None:
    """The `shares` at which these encodings have the least squared error in 8 bits."""
    ends = ranges.at(8)
    counts = {each: torch.zeros(_BINS) for each in wanted if not each.is_output and ends[each][0] < ends[each][1]}
    if not counts:
        return None
    owners = {name: each for each in counts for name in each.tensors}

    def count(name: str, value: Tensor) -> None:
        owner = owners[name]
        counts[owner] += value.clamp(*ends[owner]).histc(_BINS, *ends[owner])

    for sample in samples:
        ranges.simulation.watch(sample, owners, count)
    return torch.stack([_best(*ends[each], counts[each]) if each in counts else torch.ones(2) for each in ends])


def _best(low: float, high: float, counts: Tensor) -> Tensor:
    edges = torch.linspace(low, high, _BINS + 1)
    values, lows, highs = (edges[1:] + edges[:-1]) / 2, _SHARES * low, _SHARES * high
    below, above = ((cut.clamp(min=0) ** 2) @ counts for cut in (lows[:, None] - values, values - highs[:, None]))
    # Zero is exact, and half of what a ReLU gives.
    rounded = counts[(edges[:-1] > 0) | (edges[1:] < 0)].sum()
    errors = below[:, None] + above + rounded * ((highs - lows[:, None]) / 255) ** 2 / 12
    return _SHARES[list(divmod(int(errors.argmin()), len(_SHARES)))]
