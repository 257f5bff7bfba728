"""Mends a model one fault at a time, until it is sound."""

import contextlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from hexforge_toolchain.repair import bisection
from hexforge_toolchain.repair.bisection import Part
from hexforge_toolchain.repair.parts import ON_CPU, Operator, Role
from hexforge_toolchain.repair.probes import Outcome, OutOfTime

Mends = dict[str, str]
# More nodes than this on the CPU would be no repair.
_MOST_MOVED = 8


@dataclass
class Finding:
    # The smallest part that shows it, and what goes wrong with that.
    part: Part
    fault: str
    # Of that part and of all like it, all in one form. Empty if nothing mends it.
    mends: Mends = field(default_factory=dict)


class Search:
    """`findings` holds what was found even if `run` raises."""

    def __init__(self, operators: list[Operator], forms: list[str], probe: Callable[[Part, Mends], Outcome]) -> None:
        """Every operator has these `forms` beside its own."""
        self._operators = {each.name: each for each in operators if each.role is Role.COMPUTES}
        self._constants = {name for each in operators if each.role is Role.CONSTANT for name in each.gives}
        self._whole = tuple(self._operators)
        self._forms = forms
        self._probe = probe
        self._outcomes: dict[tuple[Part, frozenset[tuple[str, str]]], Outcome] = {}
        self._taken: set[tuple[str, str]] = set()
        self.findings: list[Finding] = []

    def run(self) -> bool:
        """Returns false if a fault is left."""
        while self._fails(self._whole):
            part = bisection.smallest(self._whole, self._fails)
            if not part:
                return False
            self.findings.append(finding := Finding(part, self._outcome(part).fault))
            finding.mends = self._cure(part)
            if not finding.mends:
                return False
            self._taken |= finding.mends.items()
            self._mend_likes(finding)
        if self.findings and not self._outcome(self._whole).partitions:
            # With nothing left on the NPU, nothing is mended.
            for finding in self.findings:
                finding.mends = {}
            return False
        with contextlib.suppress(OutOfTime):
            self._drop_needless()
        return True

    def mends(self, without: Finding | None = None) -> Mends:
        return {node: form for each in self.findings if each is not without for node, form in each.mends.items()}

    def _outcome(self, part: Part, mends: Mends | None = None) -> Outcome:
        inside = set(part)
        own = {node: form for node, form in (self.mends() if mends is None else mends).items() if node in inside}
        key = part, frozenset(own.items())
        if key not in self._outcomes:
            self._outcomes[key] = self._probe(part, own)
        return self._outcomes[key]

    def _fails(self, part: Part) -> bool:
        return bool(part) and bool(self._outcome(part).fault)

    def _cure(self, part: Part) -> Mends:
        """A form that the NPU takes comes first, then the CPU, and last a form that the CPU has kernels for."""
        left = self._outcome(part).fallbacks
        # A fault shows at the last node, but one without weights costs the CPU less.
        nodes = sorted(part, key=lambda node: self._constants.isdisjoint(self._operators[node].reads))[::-1]
        last_resort: Mends = {}
        for mends in self._candidates(nodes[:_MOST_MOVED], moves_all=1 < len(part) <= _MOST_MOVED):
            if mends.items() <= self._taken:
                continue
            outcome = self._outcome(part, self.mends() | mends)
            if outcome.tried and not outcome.fault:
                if ON_CPU in mends.values() or (outcome.partitions and outcome.fallbacks <= left):
                    return mends
                last_resort = last_resort or mends
        return last_resort

    def _candidates(self, nodes: list[str], *, moves_all: bool) -> Iterator[Mends]:
        yield from ({node: form} for node in nodes for form in self._operators[node].forms)
        for form in *self._forms, ON_CPU:
            yield from ({node: form} for node in nodes)
            if moves_all:
                yield dict.fromkeys(nodes, form)

    def _mend_likes(self, finding: Finding) -> None:
        """A model repeats its blocks, and trying each copy is quicker than bisecting again."""
        places = [self._whole.index(node) for node in finding.part]
        likeness = [each.likeness for each in self._operators.values()]
        cure = dict(finding.mends)
        for shift in range(1, len(likeness) - places[-1]):
            if all(likeness[at + shift] == likeness[at] for at in places):
                copies = {self._whole[at]: self._whole[at + shift] for at in places}
                if self._fails(tuple(copies.values())):
                    finding.mends |= {copies[node]: form for node, form in cure.items()}

    def _drop_needless(self) -> None:
        """A part may fail only because it was cut out. The last finding was needed, or the search had ended sooner."""
        for finding in self.findings[:-1]:
            outcome = self._outcome(self._whole, self.mends(without=finding))
            if outcome.tried and not outcome.fault:
                self.findings.remove(finding)
