"""Tries each way to refine a model, and keeps those that do better on samples which they were not fitted to."""

import dataclasses
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from hexforge_toolchain.messages import Graph
from hexforge_toolchain.refining import equalizing, ranges, rounding
from hexforge_toolchain.refining.simulation import Chain, Layer, Simulation
from hexforge_toolchain.refining.wiring import Edge
from hexforge_toolchain.rewrites.driver import MOST_NODES, Context
from hexforge_toolchain.samples import Sample

# Every sample counts for the ranges, but only these many for the rest, so that its time is bounded.
_MOST_FITTED, _MOST_JUDGING = 48, 16
# With fewer, none can be spared to judge.
_FEWEST = 4
_LOST_DB, _ENOUGH_DB, _LEAST_GAIN_DB = 6.0, 45.0, 0.2
# Room for erratic values gains nothing on the samples at hand, so it is judged by what it costs them.
_STRETCHES, _MOST_COST_DB = (16.0, 4.0), 0.5
_REASONS = {
    "saturated_ranges": "A range need not reach past where the activation after it saturates.",
    "equalized_channels": "Channels of unlike size share one range, so they are scaled alike between two layers.",
    "rounded_weights": "Each weight's rounding error is made up by others and by the bias.",
    "clipped_ranges": "Eight bits are better spent on a range without its rarest values.",
    "stretched_ranges": "A few samples take these values far beyond the rest, so unseen ones may go further still.",
}


@dataclass(frozen=True)
class Widths:
    """What is rounded, and how finely. The rest is exact."""

    bits: dict[Edge, int]
    # The largest integer of a weight.
    levels: dict[Layer, int]


def refine(simulation: Simulation, context: Context, graph: Graph) -> None:
    """Sets every range."""
    refiner = Refiner(simulation, context, are_real=bool(graph.samples))
    layers = {layer: layer.levels for layer in simulation.layers}
    widths = Widths({edge: edge.bits for edge in simulation.edges}, layers)
    # Weights may hide what the ranges gain, or the ranges what rounding does.
    ways = [refiner.round, refiner.saturate, refiner.equalize, refiner.round, refiner.clip]
    # Weights that were fitted to one size could not be shared with the others.
    refiner.attempt(widths, [refiner.saturate, refiner.clip] if graph.is_a_size else ways)
    refiner.stretch()
    refiner.ranges.apply()


class Refiner:
    def __init__(self, simulation: Simulation, context: Context, *, are_real: bool) -> None:
        self._simulation, self._context = simulation, context
        samples, is_plain = context.samples, context.settings.no_repair
        # Stand-ins for real samples can vouch for no more than their ranges.
        self._may_refine = are_real and len(samples) >= _FEWEST and not is_plain
        # From all over the list, which may be sorted by class.
        count = min(len(samples), _MOST_FITTED + _MOST_JUDGING)
        places = [number * len(samples) // count for number in range(count)]
        self.judging = [samples[place] for place in places[2::4]]
        self.fitted = [samples[place] for number, place in enumerate(places) if number % 4 != 2]
        # The judging samples count too: their clipped values would drown what is being compared.
        self.ranges = ranges.Ranges(simulation, ranges.extremes(simulation, samples), has_room=not is_plain)
        self._golden: list[list[Tensor]] = []
        self._widths, self._best = Widths({}, {}), math.inf
        # The score at which rounding was last tried.
        self._rounded_at = math.nan

    def outputs(self, widths: Widths, samples: Sequence[Sample]) -> list[list[Tensor]]:
        weights = {layer: layer.rounded(levels) for layer, levels in widths.levels.items()}
        return list(map(self._simulation.rounded(self.ranges.grids(widths.bits), weights), samples))

    def attempt(self, widths: Widths, ways: list[Callable[[], None]]) -> None:
        """`ways` are among the methods below. They are judged at these widths."""
        if not self._may_refine:
            return
        self._golden = self._golden or self.outputs(Widths({}, {}), self.judging)
        self._widths, self._best = widths, self._decibels(widths)
        for way in ways:
            if self._best < _ENOUGH_DB:
                way()

    def saturate(self) -> None:
        before, after = self.ranges, dataclasses.replace(self.ranges, saturates=True)
        old, new = before.at(8), after.at(8)
        if count := sum(old[each] != new[each] for each in old):
            self._try_ranges("saturated_ranges", after, count, anyway=True)

    def equalize(self) -> None:
        self._context.step.set_stage("equalizing channels")
        planned, before = equalizing.plan(self._simulation, self.fitted), self.ranges
        if not planned:
            return
        scaled = {source.data_ptr() for chain, _ in planned for source in chain.sources}
        scaled.update(reader.weight.data_ptr() for chain, _ in planned for reader in chain.readers)
        rounded = {
            each: each.refined for each in self._simulation.layers if each.refined and each.weight.data_ptr() in scaled
        }
        self._divide(planned, 1)
        self._round(list(rounded))
        self.ranges = dataclasses.replace(before, seen=ranges.extremes(self._simulation, self._context.samples))
        if not self._keeps("equalized_channels", [chain.name for chain, _ in planned], anyway=True):
            self._divide(planned, -1)
            self.ranges = before
            for layer, refined in rounded.items():
                layer.refined = refined

    def round(self) -> None:
        layers = [layer for layer, levels in self._widths.levels.items() if levels == layer.levels < 1 << 8]
        if not layers or self._best == self._rounded_at or any(layer.refined for layer in layers):
            return
        self._rounded_at = self._best
        if self._decibels(Widths(self._widths.bits, {})) < self._best + _LEAST_GAIN_DB:
            return
        self._context.step.set_stage("rounding weights")
        self._round(layers)
        if not self._keeps("rounded_weights", [layer.name for layer in layers]):
            for layer in layers:
                layer.refined = None

    def clip(self) -> None:
        self._context.step.set_stage("choosing ranges")
        narrow = [edge.encodings[0] for edge, bits in self._widths.bits.items() if bits == 8 and not edge.fixed]
        if (shares := ranges.clipping(self.ranges, narrow, self.fitted)) is not None:
            clipped = dataclasses.replace(self.ranges, shares=shares)
            self._try_ranges("clipped_ranges", clipped, int((shares < 1).any(1).sum()))

    def stretch(self) -> None:
        """After `attempt`, at its widths."""
        wide = {each for edge, bits in self._widths.bits.items() if bits > 8 for each in edge.encodings}
        if self._best == math.inf or not (count := len(wide & self.ranges.erratic())):
            return
        before = self.ranges
        for stretch in _STRETCHES:
            self.ranges = dataclasses.replace(before, stretch=stretch)
            if (found := self._decibels(self._widths)) >= min(self._best - _MOST_COST_DB, _ENOUGH_DB):
                self._report("stretched_ranges", [], count, found)
                return
        self.ranges = before

    def _round(self, layers: list[Layer]) -> None:
        for layer, moments in rounding.measure(self._simulation, layers, self.fitted if layers else []).items():
            layer.refined = rounding.round_weights(layer, moments)

    def _try_ranges(self, name: str, others: ranges.Ranges, count: int, *, anyway: bool = False) -> None:
        before, self.ranges = self.ranges, others
        if not self._keeps(name, [], count, anyway=anyway):
            self.ranges = before

    def _divide(self, planned: list[tuple[Chain, Tensor]], power: int) -> None:
        for chain, divisors in planned:
            equalizing.divide(chain, divisors**power)
            chain.is_scaled = power > 0
        self._simulation.weights_changed()

    def _keeps(self, name: str, nodes: list[str], count: int = 0, *, anyway: bool = False) -> bool:
        """Whether the model is now better than it has been, which the report then says.

        `anyway`: so it is if the signal is lost either way. Only the later ways can then show what this one gains.
        """
        found = self._decibels(self._widths)
        print(f"[hexforge] {name}: from {self._best:.1f} to {found:.1f} dB", flush=True)
        if is_kept := (anyway and self._best < _LOST_DB) or found >= self._best + _LEAST_GAIN_DB:
            self._report(name, nodes, count, found)
        return is_kept

    def _report(self, name: str, nodes: list[str], count: int, found: float) -> None:
        figures = f"from {self._best:.1f} to {found:.1f} dB on {len(self.judging)} of the calibration samples"
        self._best = found
        self._context.step.repairs.append(
            {
                "name": name,
                "reason": f"{_REASONS[name]} Simulated on the CPU, that takes it {figures}.",
                "graph": self._context.graph,
                "count": count or len(nodes),
                "nodes": list(dict.fromkeys(nodes))[:MOST_NODES],
            }
        )

    def _decibels(self, widths: Widths) -> float:
        return worst_decibels(self._golden, self.outputs(widths, self.judging))


def worst_decibels(golden: Sequence[list[Tensor]], found: Sequence[list[Tensor]]) -> float:
    """The SQNR of the worst float output, over all samples. Infinity if there is nothing to tell by."""
    worst = math.inf
    for wanted, given in zip(zip(*golden, strict=True), zip(*found, strict=True), strict=True):
        if wanted[0].is_floating_point() and [each.shape for each in wanted] == [each.shape for each in given]:
            expected, result = (torch.cat([each.flatten() for each in side]).double() for side in (wanted, given))
            finite = expected.isfinite()
            if signal := expected[finite].norm():
                worst = min(worst, float((20 * (signal / (expected - result)[finite].norm()).log10()).nan_to_num(-200)))
    return worst
