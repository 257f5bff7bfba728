"""Attention masks add a huge negative number before a softmax, which neither fp16 nor a quantized range can hold.

    softmax(scores + (1 - mask) * -3.4e38)    ->    softmax(scores + (1 - mask) * -1000)

The softmax is the same only if each score gets either all of that number, the fill, or none of it. So a constant is a
fill only if it goes to softmaxes alone, and is switched on and off on its way: by a choice, by a factor of 0 or 1, or
by its own pattern. The factor in `softmax(-1e4 * distance)` is not.

Each graph language describes its graph as `Value`s, so that there is one rule for all.
"""

import enum
import functools
import itertools
import operator
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from hexforge_toolchain.rewrites.driver import Context
from hexforge_toolchain.samples import Array, Sample

REASON = "An attention mask adds a number that is too low for the NPU. A higher one hides the same scores."
# BERT's original is the highest in use.
HIGHEST_FILL = -10_000.0
_LARGEST_FP16 = 65_504.0
# A fill that is scaled down more than this before its softmax hides nothing once it fits fp16.
_LEAST_GAIN = 0.01
_MOST_LEVELS = 32
_DEEPEST = 64

# All the numbers that a value's elements can be. None if they are many, or not known.
Levels = frozenset[float] | None
_ON_OR_OFF = frozenset({0.0, 1.0})


class Kind(enum.Enum):
    OTHER = enum.auto()
    FLOAT_INPUT = enum.auto()
    # Or a boolean one.
    INTEGER_INPUT = enum.auto()
    # Whether its operand is not zero. Without one, it can be either.
    TRUTH = enum.auto()
    # Each of its elements is one of its operand's.
    MOVES = enum.auto()
    # Each is from one of several operands. With a `condition`, it is from the first where that holds.
    PICKS = enum.auto()
    ADDS = enum.auto()
    SUBTRACTS = enum.auto()
    MULTIPLIES = enum.auto()
    DIVIDES = enum.auto()
    SOFTMAX = enum.auto()
    # A softmax of its operand plus scores that it computes itself.
    ATTENDS = enum.auto()


_ARITHMETIC = {Kind.ADDS: operator.add, Kind.SUBTRACTS: operator.sub, Kind.MULTIPLIES: operator.mul}
_PASSES_A_FILL_ON = {Kind.MOVES, Kind.PICKS, Kind.DIVIDES, *_ARITHMETIC}
_INPUTS = (Kind.FLOAT_INPUT, Kind.INTEGER_INPUT)
_ENDS = (Kind.SOFTMAX, Kind.ATTENDS)


@dataclass(eq=False)
class Value:
    """A tensor or a number. A graph is a sequence of these, each after all that it reads, the outputs' reader last."""

    kind: Kind = Kind.OTHER
    operands: list["Value"] = field(default_factory=list)
    condition: "Value | None" = None
    # What it reads in ways that `kind` does not describe.
    others: list["Value"] = field(default_factory=list)
    # The node that computes it.
    node: Any = None
    # Set if it is the same for all inputs.
    read: Callable[[], Array] | None = None
    # Set if the model stores it.
    write: Callable[[Array], None] | None = None


def number(value: float) -> Value:
    """One that an operator implies, such as the zeros of a triangle."""
    return Value(read=lambda: np.array(value))


def fill_for(precision: str) -> float:
    """Low enough for a softmax to give zero, and high enough to leave the precision's steps to the scores."""
    if precision.startswith("8a"):
        return -100.0
    return -1_000.0 if precision.startswith("16a") else HIGHEST_FILL


def before_softmax(graph: Sequence[Value]) -> set[Value]:
    """The values that may hold a fill: they go to softmaxes, element by element, and nowhere else."""
    found: set[Value] = set()
    elsewhere: set[Value] = set()
    reached: set[Value] = set()
    for value in reversed(graph):
        if value in reached and value not in elsewhere and (value.write or value.kind in _PASSES_A_FILL_ON):
            found.add(value)
        (reached if value in found or value.kind in _ENDS else elsewhere).update(value.operands)
        elsewhere.update(value.others, [value.condition] if value.condition else [])
    return found


def clamp(graph: Sequence[Value], context: Context) -> list[Any]:
    """Raises each fill to the precision's, and returns the nodes that read one.

    The samples show which inputs are masks. A number that is never switched on, as in a vision transformer, is raised
    too, since it would still spoil a range. That gets no notice.
    """
    fill = fill_for(context.settings.precision)
    # All is judged before anything is written.
    changes = {
        value: (value.write, raised, route.idle)
        for value, route in _Analysis(graph, context.samples).routes()
        if value.read and value.write and (raised := _raised(value.read(), route, fill)) is not None
    }
    for write, raised, idle in changes.values():
        write(raised)
        if not idle:
            text = f"Attention masks add {fill:g} instead of a number too low for the NPU."
            context.step.notice("attention_mask_clamped", text)
    return [value.node for value in graph if changes.keys() & value.operands]


@dataclass(frozen=True)
class _Route:
    """What happens to a value on its way to a softmax."""

    # What it is multiplied by, where that is not 0.
    gain: float = 1
    # It is switched on and off before anything is added to it.
    switched: bool = False
    # It is never switched on.
    idle: bool = False
    # It is added to something, such as scores.
    added: bool = False
    # What it must come to, at most, to be a fill.
    highest: float = HIGHEST_FILL


def _merged(routes: list[_Route | None]) -> _Route | None:
    known = [route for route in routes if route]
    if len(known) < len(routes) or len({route.gain > 0 for route in known}) != 1:
        return None
    return _Route(
        gain=min((route.gain for route in known), key=abs),
        switched=all(route.switched for route in known),
        idle=all(route.idle for route in known),
        added=all(route.added for route in known),
        highest=min(route.highest for route in known),
    )


def _raised(stored: Array, route: _Route, fill: float) -> Array | None:
    """None unless the constant holds a fill that is lower than it need be."""
    if stored.dtype.kind not in "fi" or abs(route.gain) < _LEAST_GAIN:
        return None
    with np.errstate(over="ignore"):
        arriving = stored.astype(np.float64) * route.gain
    low = arriving <= route.highest
    if low.all():
        is_fill = route.switched and np.unique(stored).size == 1
    else:
        # A steep bias has values in between.
        is_fill = bool((arriving[~low] > HIGHEST_FILL / 2).all())
    enough = np.clip(fill / min(abs(route.gain), 1), -0.9 * _LARGEST_FP16, None) * np.sign(route.gain)
    too_low = low & (np.abs(stored) > abs(enough))
    return np.where(too_low, enough, stored).astype(stored.dtype) if is_fill and too_low.any() else None


def _levels_in(array: Array) -> Levels:
    # Most tensors show in their first few values that they have many.
    if np.unique(array.flat[: 4 * _MOST_LEVELS]).size > _MOST_LEVELS:
        return None
    levels = np.unique(array)
    return frozenset(levels.astype(float).tolist()) if levels.size <= _MOST_LEVELS else None


class _Analysis:
    def __init__(self, graph: Sequence[Value], samples: Sequence[Sample]) -> None:
        self._graph = graph
        self._inputs = [value for value in graph if value.kind in _INPUTS]
        self._samples = samples
        self._levels = functools.cache(self._find_levels)

    def routes(self) -> Iterator[tuple[Value, _Route]]:
        """Those of the constants."""
        candidates = before_softmax(self._graph)
        uses: dict[Value, list[_Route | None]] = defaultdict(list)
        for value in reversed(self._graph):
            route = _merged(uses[value]) if value in candidates else None
            if route and value.write:
                yield value, route
            if value.kind in _ENDS:
                route = _Route(added=value.kind is Kind.ATTENDS)
            for index, operand in enumerate(value.operands):
                if operand in candidates:
                    uses[operand].append(route and self._through(value, index, route))

    def _through(self, value: Value, index: int, route: _Route) -> _Route | None:
        """The route of an operand, given that of the result."""
        if value.kind is Kind.PICKS:
            never = value.condition is not None and self._levels(value.condition, False, 0) == frozenset({float(index)})
            return replace(route, switched=True, idle=route.idle or never)
        if value.kind in (Kind.ADDS, Kind.SUBTRACTS):
            sign = -1 if value.kind is Kind.SUBTRACTS and index else 1
            return replace(route, gain=sign * route.gain, switched=False, added=True)
        if value.kind is Kind.DIVIDES:
            divisors = None if index else self._levels(value.operands[1], False, 0)
            return _scaled(route, frozenset(1 / by for by in divisors)) if divisors and 0 not in divisors else None
        if value.kind is Kind.MULTIPLIES:
            factor = value.operands[1 - index]
            if factors := self._levels(factor, False, 0):
                return _scaled(route, factors)
            # Nothing says what a float input holds. A factor past fp16's range can only work if that is a mask.
            factors = self._levels(factor, True, 0) if route.added else None
            return _scaled(replace(route, highest=-_LARGEST_FP16), factors) if factors else None
        return route

    def _is_mask(self, value: Value, guessing: bool) -> bool:
        if not self._samples:
            return guessing or value.kind is Kind.INTEGER_INPUT
        index = self._inputs.index(value)
        return all(np.isin(sample[index], (0, 1)).all() for sample in self._samples)

    def _find_levels(self, value: Value, guessing: bool, depth: int) -> Levels:
        if value.read:
            return _levels_in(value.read())
        if value.kind in _INPUTS:
            return _ON_OR_OFF if self._is_mask(value, guessing) else None
        if value.kind not in (Kind.TRUTH, Kind.MOVES, Kind.PICKS, *_ARITHMETIC) or depth > _DEEPEST:
            return None
        found = [self._levels(operand, guessing, depth + 1) for operand in value.operands]
        known = [levels for levels in found if levels]
        if value.kind is Kind.TRUTH:
            return frozenset(float(level != 0) for level in known[0]) if known else _ON_OR_OFF
        if len(known) < len(found):
            return None
        combine: Any = _ARITHMETIC.get(value.kind)
        levels = frozenset(
            itertools.starmap(combine, itertools.product(*known)) if combine else itertools.chain(*known)
        )
        return levels if len(levels) <= _MOST_LEVELS else None


def _scaled(route: _Route, factors: frozenset[float]) -> _Route | None:
    gains = factors - {0}
    if not gains:
        return replace(route, switched=True, idle=True)
    if len({gain > 0 for gain in gains}) > 1:
        return None
    return replace(route, gain=route.gain * min(gains, key=abs), switched=route.switched or 0 in factors)
