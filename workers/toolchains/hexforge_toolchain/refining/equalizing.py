"""Scales channels of unlike size alike on their way from one layer to the next, which is exact in float."""

from collections.abc import Iterator, Sequence

import torch
from torch import Tensor

from hexforge_toolchain.refining.simulation import Chain, Layer, Simulation
from hexforge_toolchain.samples import Sample

_MOST_GAIN = 64
# A channel that is quiet on the samples need not be so on others, so it keeps this much room, by bits.
_ROOM = {8: 2, 16: 4}
# Of the estimated noise, below which a chain is worth a change.
_WORTH = 0.8


def plan(simulation: Simulation, samples: Sequence[Sample]) -> list[tuple[Chain, Tensor]]:
    """What to divide each channel by."""
    readers = {reader.input: reader for chain in simulation.chains for reader in chain.readers}
    peaks: dict[str, Tensor] = {}
    powers: dict[str, Tensor] = {}

    def see(name: str, value: Tensor) -> None:
        rows = channels_first(readers[name], value)
        peaks[name] = torch.maximum(rows.abs().amax(1), peaks.get(name, torch.zeros(())))
        powers[name] = rows.square().mean(1) / len(samples) + powers.get(name, 0)

    for sample in samples if readers else ():
        simulation.watch(sample, readers, see)
    chosen = [(chain, _divisors(chain, peaks, powers)) for chain in simulation.chains]
    return [(chain, divisors) for chain, divisors in chosen if divisors is not None]


def divide(chain: Chain, divisors: Tensor) -> None:
    """They are powers of two, so their inverses undo it to the bit."""
    for source in chain.sources:
        source /= divisors.reshape(-1, *[1] * (source.dim() - 1))
    for reader in chain.readers:
        weight = reader.by_input()
        weight *= divisors.reshape(reader.groups, 1, -1, *[1] * (weight.dim() - 3))


def channels_first(layer: Layer, value: Tensor) -> Tensor:
    """The layer's input, with a row for each channel."""
    axis = 1 - layer.weight.dim()
    return value.movedim(axis, 0).reshape(value.shape[axis], -1)


def _divisors(chain: Chain, peaks: dict[str, Tensor], powers: dict[str, Tensor]) -> Tensor | None:
    # An input may have been empty every time.
    if any(reader.input not in peaks for reader in chain.readers):
        return None
    peak = torch.stack([peaks[reader.input] for reader in chain.readers]).amax(0)
    if not peak.max() > 0:
        return None
    weights = [reader.by_input().reshape(*reader.by_input().shape[:3], -1) for reader in chain.readers]
    largest, squares = [each.abs().amax(3) for each in weights], [each.square().sum((1, 3)) for each in weights]

    def noise(divisors: Tensor) -> float:
        """What rounding the channels and the readers' weights adds to the readers' results."""
        step, total = (peak / divisors).max() / 2 ** (chain.bits - 1), torch.zeros(())
        for reader, weight, large, square in zip(chain.readers, weights, largest, squares, strict=True):
            by_group = divisors.reshape(reader.groups, -1)
            steps = (large * by_group[:, None]).amax(2) / reader.levels
            power = (powers[reader.input] / divisors**2).reshape(reader.groups, -1).sum(1) * weight.shape[3]
            total += step**2 * (square * by_group**2).sum() + steps.square().sum(1) @ power
        return float(total)

    def with_room(divisors: Tensor) -> Tensor:
        return torch.maximum(divisors, (possible / (peak / divisors).max()).log2().ceil().exp2())

    possible = (_possible_peaks(chain, peak) * _ROOM[chain.bits]).clamp(max=peak.max())
    weight_peak = torch.stack([each.amax(1).flatten() for each in largest]).amax(0)
    best = min(map(with_room, _candidates(peak, weight_peak)), key=noise)
    return best if noise(best) < _WORTH * noise(torch.ones_like(peak)) else None


def _possible_peaks(chain: Chain, peak: Tensor) -> Tensor:
    """A channel that a ReLU has shut on every sample may still reach what others with such weights do."""
    sizes = chain.sources[0].reshape(len(peak), -1).norm(dim=1)
    return torch.maximum(peak, sizes * (peak / sizes)[(peak > 0) & (sizes > 0)].median().nan_to_num())


def _candidates(peak: Tensor, weight_peak: Tensor) -> Iterator[Tensor]:
    """From equal channels to equal weights."""
    own, weights = ((each / each.max()).nan_to_num(1).clamp(min=1 / _MOST_GAIN).log2() for each in (peak, weight_peak))
    for share in 0.25, 0.5, 0.75, 1:
        for exponents in own * share, own * share - weights * (1 - share):
            yield (exponents - exponents.median()).round().exp2()
