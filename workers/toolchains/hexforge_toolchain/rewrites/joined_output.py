"""What `joined_output` is in both graph languages."""

from collections.abc import Iterable

REASON = "The parts of this output differ so in size that 8 bits would lose the smaller, so they are joined in 16."
# The samples that their sizes are taken from.
MOST_SAMPLES = 4
_LEAST_RATIO = 4


def are_unlike(peaks: Iterable[float]) -> bool:
    sizes = [peak for peak in peaks if peak > 0]
    return bool(sizes) and max(sizes) >= _LEAST_RATIO * min(sizes)
