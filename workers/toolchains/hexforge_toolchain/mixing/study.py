"""A model's simulation at any mix of precisions, held against a job's gates on its calibration samples."""

import dataclasses
import time
from collections.abc import Callable
from pathlib import Path
from typing import Self

import torch
from torch import Tensor

from hexforge_toolchain import classifiers
from hexforge_toolchain.messages import Graph, Json, Quantization
from hexforge_toolchain.mixing import precisions, sources
from hexforge_toolchain.mixing.margins import Gates, Judge, leads
from hexforge_toolchain.mixing.precisions import Mix
from hexforge_toolchain.mixing.simulated import Simulated
from hexforge_toolchain.refining.choice import Refiner, Widths
from hexforge_toolchain.registry import COMPILERS
from hexforge_toolchain.step import Step

_FEWEST_JUDGING = 8
# Run only in float, to see how close the top classes lie.
_MOST_KNOWN = 256
_MOST_LEFT = 12
# However late it is, since all the measuring gives no mix without them.
_FEWEST_HALVINGS = 4
# Of the time that is left when each begins. The rest is for trying mixes.
_SHARE_FOR_LEADS, _SHARE_FOR_SOURCES = 0.2, 0.6


@dataclasses.dataclass(frozen=True)
class Figures:
    margin: float
    sqnr_db: float


class Study:
    def __init__(self, message: Json, graph: Graph, simulated: Simulated, deadline: float) -> None:
        self.given = Quantization.from_json(message["start"])
        self.simulated, self.step, self._deadline = simulated, simulated.context.step, deadline
        self._offered: list[str] = message.get("precisions", [])
        self._refiner = Refiner(simulated.simulation, simulated.context, are_real=bool(graph.samples))
        self._samples = (
            self._refiner.judging + self._refiner.fitted[: max(0, _FEWEST_JUDGING - len(self._refiner.judging))]
        )
        gates, golden = Gates.from_json(message), self._refiner.outputs(Widths({}, {}), self._samples)
        self._judge = Judge(gates, golden, self._leads(graph, golden) if gates.top1_agreement else {})
        self.is_whole, self._halvings = True, 0

    def _leads(self, graph: Graph, golden: list[list[Tensor]]) -> dict[int, Tensor]:
        model, chosen = COMPILERS[graph.format].source.load(graph), set(map(id, self._samples))
        places = classifiers.judged_by_top_class(model, [each.numpy() for each in golden[0]])
        found = {place: [leads(outputs[place]) for outputs in golden] for place in places}
        others = [each for each in self.simulated.context.samples if id(each) not in chosen] if places else []
        end = time.monotonic() + (self._deadline - time.monotonic()) * _SHARE_FOR_LEADS
        for sample in others[:: len(others) // _MOST_KNOWN + 1]:
            if time.monotonic() > end:
                break
            (outputs,) = self._refiner.outputs(Widths({}, {}), [sample])
            for place, own in found.items():
                own.append(leads(outputs[place]))
        return {place: torch.cat(own) for place, own in found.items()}

    @classmethod
    def open(cls, message: Json, inputs: Path, step: Step, *, may_narrow: bool = False) -> Self | None:
        """For a v1.SearchTask. None if its model cannot be simulated."""
        deadline, graph = time.monotonic() + int(message["seconds"]), Graph.from_json(message["start"]["graph"], inputs)
        given = Quantization.from_json(message["start"])
        may_narrow |= any(rule.precision == "8a8w" for rule in given.rules)
        uniform = dataclasses.replace(given, rules=[], may_narrow=may_narrow)
        # The step that quantizes reports what is rewritten.
        simulated = COMPILERS[graph.format].source.simulate(graph, uniform, Step(step.outputs, step.set_stage))
        return cls(message, graph, simulated, deadline) if simulated else None

    def figures(self, mix: Mix) -> Figures:
        found = self._refiner.outputs(self._widths(mix), self._samples)
        return Figures(self._judge.margin(found), self._judge.sqnr_db(found))

    def refine(self, mix: Mix) -> None:
        """As quantizing will. Weights are judged by themselves, since 8-bit values may drown all else."""
        for chain in self.simulated.simulation.chains:
            chain.bits = precisions.bits(mix[chain.name])
        widths, refiner = self._widths(mix), self._refiner
        refiner.attempt(widths, [refiner.saturate, refiner.equalize])
        refiner.attempt(Widths({}, widths.levels), [refiner.round])

    def refine_ranges(self, mix: Mix) -> bool:
        """Whether they have changed."""
        if time.monotonic() > self._deadline:
            self.is_whole = False
            return False
        before = self._refiner.ranges
        ways = [] if before.saturates else [self._refiner.saturate]
        self._refiner.attempt(self._widths(mix), [*ways, self._refiner.clip])
        return self._refiner.ranges is not before

    def erratic_units(self) -> set[str]:
        """Those whose values unseen samples may take far beyond their range. Only 16 bits have room for that."""
        erratic, edges = self._refiner.ranges.erratic(), self.simulated.simulation.edges
        return {name for edge in edges if not edge.fixed and erratic & set(edge.encodings) for name in edge.units}

    def find_sources(self, mix: Mix) -> list[sources.Source]:
        return self._measured(sources.find(self.simulated.simulation, mix, self._offered))

    def _measured(self, found: list[sources.Source]) -> list[sources.Source]:
        seconds = (self._deadline - time.monotonic()) * _SHARE_FOR_SOURCES
        self.is_whole &= sources.measure(found, self._refiner, self._samples, seconds, self.step)
        return found

    def sources_left(self, found: list[sources.Source]) -> list[sources.Source]:
        """What the worst edges still add at 16 bits, where only fp16 can spare that."""
        if precisions.FLOAT not in self._offered:
            return []
        worst = sorted(found, key=lambda source: -source.noise)[:_MOST_LEFT]
        edges = [edge for source in worst for edge, bits in source.widths.bits.items() if bits < edge.most_bits]
        left = [sources.Source(e.owner, Widths({e: 16}, {}), dict.fromkeys(e.units, precisions.FLOAT)) for e in edges]
        return self._measured(left)

    def fewest(self, holds: Callable[[int], bool], low: int, high: int) -> int:
        """The least count above `low` that holds, as `high` does. When time runs out, the least so far."""
        while high - low > 1:
            if time.monotonic() > self._deadline and self._halvings >= _FEWEST_HALVINGS:
                self.is_whole = False
                break
            self._halvings += 1
            middle = (low + high) // 2
            low, high = (low, middle) if holds(middle) else (middle, high)
        return high

    def _widths(self, mix: Mix) -> Widths:
        return precisions.widths(self.simulated.simulation, mix)


def changed(start: Mix, changes: list[Mix]) -> Mix:
    return start | {name: precision for change in changes for name, precision in change.items()}
