"""Steps along one axis of a tensor, in operators that the NPU gets right. Several replacements are made of them."""

import math
from collections.abc import Sequence
from typing import Any

import torch

from hexforge_toolchain.formats.pt2 import nodes


def count(node: Any) -> int:
    """How many axes an operator such as `max_pool2d` works on. They are its input's last."""
    return int(nodes.short_operator(node).removesuffix("_with_indices")[-2])


def each(node: Any, name: str) -> list[int]:
    """A pooling's argument for each of its axes. It may have been given once for all, or a stride not at all."""
    given = nodes.arguments(node)
    value = given[name] or (given["kernel_size"] if name == "stride" else 0)
    values = [value] if isinstance(value, int) else list(value)
    return values * (count(node) // len(values))


def overhangs(node: Any) -> list[int]:
    """For each axis, how far a pooling's last window passes the padded input, as it may with `ceil_mode`."""
    sizes, results = (nodes.shape(other)[-count(node) :] for other in (node.args[0], node))
    settings = zip(sizes, results, *(each(node, name) for name in ("kernel_size", "stride", "padding")), strict=True)
    return [max(0, (result - 1) * stride + kernel - size - 2 * pad) for size, result, kernel, stride, pad in settings]


def with_edges(x: Any, axis: int, before: int, after: int) -> Any:
    """Repeats the first and the last element."""
    if not before and not after:
        return x
    # ExecuTorch fails on a slice along a negative axis among channels-last tensors.
    axis %= x.dim()
    first, last = x.narrow(axis, 0, 1), x.narrow(axis, x.shape[axis] - 1, 1)
    return torch.cat([*[first] * before, x, *[last] * after], axis)


def pick(x: Any, axis: int, places: Sequence[int]) -> Any:
    if list(places) == list(range(x.shape[axis])):
        return x
    return x.index_select(axis % x.dim(), torch.tensor(places, dtype=torch.int32))


def adaptive_windows(size: int, result: int) -> list[range]:
    return [range(index * size // result, math.ceil((index + 1) * size / result)) for index in range(result)]


def sliding_windows(node: Any, axis: int, result: int) -> list[list[int]]:
    """The places that a max pool's windows have inside its input. `axis` counts from the end."""
    kernel, stride, pad, dilation = (
        each(node, name)[axis] for name in ("kernel_size", "stride", "padding", "dilation")
    )
    starts, size = [index * stride - pad for index in range(result)], nodes.shape(node.args[0])[axis]
    return [[at for at in range(start, start + kernel * dilation, dilation) if 0 <= at < size] for start in starts]


def largest(x: Any, axis: int, windows: Sequence[Sequence[int]]) -> Any:
    """The largest element in each window of places."""
    taps, shape = max(map(len, windows)), list(x.shape)
    # A short window repeats its last place.
    x = pick(x, axis, [window[min(tap, len(window) - 1)] for window in windows for tap in range(taps)])
    if taps == 1:
        return x
    shape[axis] = len(windows)
    return x.reshape(math.prod(shape[:axis]), len(windows), taps, -1).amax(2).reshape(shape)


def to_the_end(x: Any, axis: int) -> Any:
    """As `movedim`, for which the quantizer has no rule."""
    axis %= x.dim()
    return x if axis == x.dim() - 1 else x.permute(*range(axis), *range(axis + 1, x.dim()), axis)
