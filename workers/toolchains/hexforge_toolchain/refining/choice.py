"""Tries each way to refine a model, and keeps those that do better on samples which they were not fitted to."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from hexforge_toolchain.refining import equalizing, ranges, rounding
from hexforge_toolchain.refining.simulation import Chain, Simulation
from hexforge_toolchain.rewrites.driver import MOST_NODES, Context

# Every sample counts for the ranges, but only these many for the rest, so that its time is bounded.
_MOST_FITTED, _MOST_JUDGING = 48, 16
# With fewer, none can be spared to judge.
_FEWEST = 4
_ENOUGH_DB, _LEAST_GAIN_DB = 45.0, 0.2
_REASONS = {
    "equalized_channels": "Channels of unlike size share one range, so they are scaled alike between two layers.",
    "rounded_weights": "Each weight's rounding error is made up by others and by the bias.",
    "clipped_ranges": "Eight bits are better spent on a range without its rarest values.",
}


def refine(simulation: Simulation, context: Context, *, are_real: bool) -> None:
    """Sets every range. Stand-ins for real samples can vouch for no more than that."""
    samples = context.samples
    if context.settings.no_repair:
        seen = ranges.extremes(simulation, samples)
        for encoding, low, high in zip(simulation.encodings, seen[..., 0].amin(0), seen[..., 1].amax(0), strict=True):
            encoding.low, encoding.high = float(low), float(high)
    elif are_real and len(samples) >= _FEWEST:
        _Choice(simulation, context).make()
    else:
        ranges.set_ranges(simulation.encodings, ranges.extremes(simulation, samples))


class _Choice:
    def __init__(self, simulation: Simulation, context: Context) -> None:
        self._simulation, self._context = simulation, context
        samples = context.samples
        # From all over the list, which may be sorted by class.
        count = min(len(samples), _MOST_FITTED + _MOST_JUDGING)
        places = [number * len(samples) // count for number in range(count)]
        self._judging = [samples[place] for place in places[2::4]]
        self._fitted = [samples[place] for number, place in enumerate(places) if number % 4 != 2]
        self._golden = [simulation.watch(sample, (), lambda *_: None) for sample in self._judging]
        self._shares: Tensor | None = None
        self._seen = self._extremes()
        self._best = self._decibels()

    def make(self) -> None:
        for attempt in self._equalize, self._round, self._clip:
            if self._best < _ENOUGH_DB:
                attempt()
        ranges.set_ranges(self._simulation.encodings, self._seen, self._shares)

    def _extremes(self) -> Tensor:
        """The judging samples count too: their clipped values would drown what is being compared."""
        return ranges.extremes(self._simulation, self._context.samples)

    def _equalize(self) -> None:
        self._context.step.set_stage("equalizing channels")
        planned, seen = equalizing.plan(self._simulation, self._fitted), self._seen
        if not planned:
            return
        self._divide(planned, 1)
        self._seen = self._extremes()
        if not self._keeps("equalized_channels", [chain.name for chain, _ in planned]):
            self._divide(planned, -1)
            self._seen = seen

    def _divide(self, planned: list[tuple[Chain, Tensor]], power: int) -> None:
        for chain, divisors in planned:
            equalizing.divide(chain, divisors**power)
            chain.is_scaled = power > 0
        self._simulation.weights_changed()

    def _round(self) -> None:
        simulation = self._simulation
        layers = [layer for layer in simulation.layers if layer.levels < 1 << 8]
        if not layers or self._decibels(exact_weights=True) < self._best + _LEAST_GAIN_DB:
            return
        self._context.step.set_stage("rounding weights")
        saved = [(each, each.clone()) for layer in layers for each in (layer.weight, layer.bias) if each is not None]
        for layer, moments in rounding.measure(simulation, layers, self._fitted).items():
            rounding.round_weights(layer, moments)
        simulation.weights_changed()
        if not self._keeps("rounded_weights", [layer.name for layer in layers]):
            for tensor, before in saved:
                tensor.copy_(before)
            for layer in layers:
                layer.chosen_scales = None
            simulation.weights_changed()

    def _clip(self) -> None:
        self._context.step.set_stage("choosing ranges")
        ranges.set_ranges(self._simulation.encodings, self._seen)
        self._shares = ranges.clipping(self._simulation, self._fitted)
        if self._shares is not None and not self._keeps("clipped_ranges", [], int((self._shares < 1).any(1).sum())):
            self._shares = None

    def _keeps(self, name: str, nodes: list[str], count: int = 0) -> bool:
        """Whether the model is now better than it has been, which the report then says."""
        found = self._decibels()
        figures = f"from {self._best:.1f} to {found:.1f} dB on {len(self._judging)} of the calibration samples"
        print(f"[hexforge] {name}: {figures}", flush=True)
        if not found >= self._best + _LEAST_GAIN_DB:
            return False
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
        return True

    def _decibels(self, *, exact_weights: bool = False) -> float:
        ranges.set_ranges(self._simulation.encodings, self._seen, self._shares)
        run = self._simulation.quantized(exact_weights=exact_weights)
        return worst_decibels(self._golden, [run(sample) for sample in self._judging])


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
