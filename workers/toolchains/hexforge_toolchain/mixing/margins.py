"""By how many decibels simulated outputs hold a job's gates."""

import bisect
import math
from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor

from hexforge_toolchain.messages import Json
from hexforge_toolchain.refining.choice import worst_decibels

_RIVALS, _CLOSE_RIVALS, _MOST_ROWS = 16, 4, 256
# What stands for a gate of 100%.
_FEWEST_CHANGES = 0.002


@dataclass(frozen=True)
class Gates:
    """Those of a v1.SearchTask."""

    sqnr_db: float
    agreement: float
    top1_agreement: float
    cosine: float | None

    @classmethod
    def from_json(cls, message: Json) -> Self:
        sqnr_db, agreement, top1 = (message.get(key, 0) for key in ("minSqnrDb", "minAgreement", "minTop1Agreement"))
        return cls(sqnr_db, agreement, top1, message.get("minCosine"))


@dataclass(frozen=True)
class Judge:
    gates: Gates
    # The float outputs, by sample.
    golden: list[list[Tensor]]
    # By each classifier's place among the outputs: `leads` of those samples, and of any others.
    leads: dict[int, Tensor]

    def sqnr_db(self, found: list[list[Tensor]]) -> float:
        return max(-200, min(200, worst_decibels(self.golden, found)))

    def margin(self, found: list[list[Tensor]]) -> float:
        """How much larger the error could be. Below zero it misses a gate."""
        margins = [worst_decibels(self.golden, found) - self.gates.sqnr_db]
        for index, given in enumerate(zip(*found, strict=True)):
            known = [outputs[index] for outputs in self.golden]
            if any(each.shape != known[0].shape for each in (*known, *given)) or not known[0].numel():
                continue
            golden, result = torch.stack(known), torch.stack(given)
            if not golden.is_floating_point():
                margins.append(_decibels(1 - self.gates.agreement, (golden != result).double().mean()))
                continue
            if self.gates.cosine is not None:
                pair = (each.reshape(len(given), -1).double() for each in (golden, result))
                margins.append(_decibels(1 - self.gates.cosine, 1 - torch.cosine_similarity(*pair).mean()) / 2)
            if index in self.leads:
                margins.append(_of_top_classes(golden, result, self.leads[index], 1 - self.gates.top1_agreement))
        return min(margins)


def _decibels(allowed: float, found: Tensor) -> float:
    """For two amplitudes."""
    return 20 * math.log10(max(allowed, 1e-9) / found) if found > 0 else math.inf if found <= 0 else -math.inf


def leads(scores: Tensor) -> Tensor:
    """By row: how far the top class lies above each of its closest rivals."""
    best = _rows(scores).topk(min(_rows(scores).shape[1], _CLOSE_RIVALS + 1)).values.double()
    return best[:, :1] - best[:, 1:]


def _rows(scores: Tensor) -> Tensor:
    return scores.reshape(-1, next(size for size in reversed(scores.shape) if size > 1))


def _of_top_classes(golden: Tensor, found: Tensor, known: Tensor, allowed: float) -> float:
    """A few samples cannot show a share of 1 in 100, so each one's error is also held against every other's lead."""
    scores, places = _rows(golden).topk(min(_rows(golden).shape[1], _RIVALS))
    errors = (_rows(found).gather(1, places).double() - scores).nan_to_num(math.inf)
    # By row: the deviation of what a rival gains on the top class.
    deviations = (errors[:, 1:] - errors[:, :1]).square().mean(1).sqrt().nan_to_num(math.inf).clamp(min=1e-12)
    known, deviations = (each[:: -(-len(each) // _MOST_ROWS)] for each in (known, deviations))
    distances = known.nan_to_num(math.inf)[:, None] / deviations[:, None]

    def changes(decibels: float) -> float:
        """The share of choices, with an error that much larger."""
        return float(1 - torch.special.ndtr(distances / 10 ** (decibels / 20)).prod(2).mean())

    steps = [tenths / 10 for tenths in range(-1000, 1000)]
    return steps[max(0, bisect.bisect(steps, max(allowed, _FEWEST_CHANGES), key=changes) - 1)]
