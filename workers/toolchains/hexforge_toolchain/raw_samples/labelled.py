"""What a file of samples holds."""

from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

from hexforge_toolchain.messages import TaskError, Tensor

_MOST_BYTES = 4 << 30


@dataclass(frozen=True)
class Labelled:
    # One for each input, with all its samples.
    arrays: list[NDArray[Any]]
    # As they were given. Nothing says yet that they are classes.
    labels: NDArray[Any] | None = None
    # Set if the labels are places in a list, which must have a name for each of the model's classes.
    classes: int | None = None


def in_whole_batches(count: int, batch: int, what: str, inputs: list[Tensor], bytes_each: int) -> int:
    """How many of them to use. It refuses too few, and too many."""
    if count < batch:
        summary = f"There are {count} {what}, and {inputs[0].name} takes {batch} at once."
        raise TaskError("bad_samples", summary, "Give more.")
    if count * bytes_each > _MOST_BYTES:
        summary = f"As arrays, the {count} {what} would pass {_MOST_BYTES >> 30} GiB."
        raise TaskError("samples_too_large", summary, f"Keep at most {_MOST_BYTES // bytes_each}.")
    return count - count % batch
