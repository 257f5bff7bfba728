"""Cuts a sequence down to a few items of which something still holds."""

import bisect
from collections.abc import Callable

Part = tuple[str, ...]

# What needs more neighbours than this is no fault of single nodes.
WIDEST = 64
# Up to here each inner item is tried too.
_MOST_TRIED_SINGLY = 12


def smallest(items: Part, holds: Callable[[Part], bool]) -> Part | None:
    """`holds` is true of `items`. None if it needs a long stretch of them."""
    while len(items) > 1:
        middle = len(items) // 2
        if half := next(filter(holds, (items[:middle], items[middle:])), None):
            items = half
        elif stretch := _across(items, middle, holds):
            return _thinned(stretch, holds)
        else:
            return None
    return items


def _across(items: Part, middle: int, holds: Callable[[Part], bool]) -> Part | None:
    """It grows outward from the middle, since short stretches are cheap to try."""
    reach = 1
    while not holds(items[(low := max(0, middle - reach)) : (high := middle + reach)]):
        reach *= 2
        if 2 * reach > WIDEST:
            return None
    low = middle - 1 - bisect.bisect_left(range(middle - 1, low, -1), True, key=lambda at: holds(items[at:high]))
    ends = range(middle + 1, min(high, len(items)))
    return items[low : middle + 1 + bisect.bisect_left(ends, True, key=lambda at: holds(items[low:at]))]


def _thinned(items: Part, holds: Callable[[Part], bool]) -> Part:
    for item in items[1:-1] if len(items) <= _MOST_TRIED_SINGLY else ():
        if holds(others := tuple(other for other in items if other != item)):
            items = others
    return items
