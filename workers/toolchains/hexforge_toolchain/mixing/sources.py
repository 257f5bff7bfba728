"""Measures what each rounding adds to the outputs' error by itself, and finds the order in which to spare them."""

import heapq
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from hexforge_toolchain.mixing import precisions
from hexforge_toolchain.mixing.precisions import FLOAT, Mix
from hexforge_toolchain.refining.choice import Refiner, Widths
from hexforge_toolchain.refining.simulation import Simulation
from hexforge_toolchain.samples import Sample
from hexforge_toolchain.step import Step

_MOST_SAMPLES = 6
# As a share of an output's energy. Past this all is lost, by whatever cause.
_MOST_NOISE = 4.0


@dataclass(eq=False)
class Source:
    """One edge, or one layer's weights."""

    owner: str
    widths: Widths
    # The precision that each of its units needs to be rid of it. Empty if there is none.
    needs: Mix
    # Summed over the outputs, as a share of each one's energy.
    noise: float = 0.0

    @property
    def is_of_weights(self) -> bool:
        return bool(self.widths.levels)


def find(simulation: Simulation, mix: Mix, offered: list[str]) -> list[Source]:
    """`offered` are the precisions that a unit may get, the cheapest first."""
    widths, found = precisions.widths(simulation, mix), []
    for edge, bits in widths.bits.items():
        wider = next((each for each in offered if bits < edge.most_bits or each == FLOAT), None)
        found.append(Source(edge.owner, Widths({edge: bits}, {}), dict.fromkeys(edge.units, wider) if wider else {}))
    for layer, levels in widths.levels.items():
        wider = next((each for each in offered if precisions.levels(each) > levels), None)
        found.append(Source(layer.name, Widths({}, {layer: levels}), {layer.name: wider} if wider else {}))
    return found


def measure(sources: list[Source], refiner: Refiner, samples: Sequence[Sample], seconds: float, step: Step) -> bool:
    """False if the time sufficed only to measure neighbours together, which then share their noise."""
    deadline, samples = time.monotonic() + seconds, samples[:_MOST_SAMPLES]
    golden = refiner.outputs(Widths({}, {}), samples)
    each = (time.monotonic() + seconds - deadline) / len(samples)
    count = max(1, min(len(samples), int(seconds / max(each * len(sources), 1e-9))))
    done, last, is_exact = 0, each * count, True
    while done < len(sources):
        step.set_stage(f"measuring each layer's own error: {100 * done // len(sources)}%")
        start = time.monotonic()
        runs_left = max(1, int((deadline - start) / last))
        if runs_left < len(sources) - done and count > 1:
            count, last = count - 1, last * (count - 1) / count
            continue
        group = sources[done : done - (done - len(sources)) // runs_left]
        widths = Widths({}, {})
        for source in group:
            widths.bits.update(source.widths.bits)
            widths.levels.update(source.widths.levels)
        noise = _noise(golden[:count], refiner.outputs(widths, samples[:count]))
        for source in group:
            source.noise = noise / len(group)
        # One slow run says little of the next.
        done, last = done + len(group), 0.9 * last + 0.1 * (time.monotonic() - start)
        is_exact &= len(group) == 1
    return is_exact


def _noise(golden: list[list[Tensor]], found: list[list[Tensor]]) -> float:
    total = 0.0
    for wanted, given in zip(zip(*golden, strict=True), zip(*found, strict=True), strict=True):
        expected, result = (torch.cat([each.flatten() for each in side]).double() for side in (wanted, given))
        if expected.shape != result.shape:
            total += _MOST_NOISE
        elif not wanted[0].is_floating_point():
            total += float((expected != result).double().mean().nan_to_num())
        elif signal := expected[finite := expected.isfinite()].square().sum():
            noise = (expected - result)[finite].square().sum() / signal
            total += float(noise.nan_to_num(_MOST_NOISE).clamp(max=_MOST_NOISE))
    return total


def order(sources: list[Source], start: Mix, pinned: set[str], cost: Callable[[str, str], float]) -> list[Mix]:
    """Changes to a mix, one after another. Each spares the most noise for what it costs, by unit and precision."""
    mix, changes, touching = dict(start), [], defaultdict(list)

    def lacking(source: Source) -> Mix:
        return {name: own for name, own in source.needs.items() if precisions.rank(own) > precisions.rank(mix[name])}

    def entry(number: int) -> tuple[float, int]:
        price = sum(cost(name, own) - cost(name, mix[name]) for name, own in lacking(sources[number]).items())
        return -sources[number].noise / max(price, 1e-9), number

    usable = [number for number, source in enumerate(sources) if pinned.isdisjoint(lacking(source))]
    for number in usable:
        for name in sources[number].needs:
            touching[name].append(number)
    heapq.heapify(queue := list(map(entry, usable)))
    while queue:
        # A price only falls, so a source's newest entry comes first, and its older ones find nothing to do.
        if change := lacking(sources[heapq.heappop(queue)[1]]):
            mix |= change
            changes.append(change)
            for number in {number for name in change for number in touching[name]}:
                heapq.heappush(queue, entry(number))
    return changes
