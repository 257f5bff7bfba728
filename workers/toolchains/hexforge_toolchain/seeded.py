"""Seeded random samples, as like the real inputs as what a model tells of them allows."""

import re
from typing import Any

import numpy as np

from hexforge_toolchain.messages import Tensor
from hexforge_toolchain.samples import Array, Hints, Sample

_MASK = re.compile(r"masks?(?![a-z])", re.IGNORECASE)
# Among this many values, a bell curve has some beyond two deviations, and an even spread has none.
_ENOUGH_TO_TELL = 64


def draw(inputs: list[Tensor], hints: Hints, generator: np.random.Generator, *, mild: bool = False) -> Sample:
    """`mild` keeps to values that nearly every operator takes, for a model that fails on others."""
    masks = [bool(_MASK.search(tensor.name)) for tensor in inputs]
    # A mask that masks no other input is the model's data.
    pairs = zip(inputs, [False] * len(inputs) if all(masks) else masks, strict=True)
    return [np.asarray(_values(each, hints, generator, mild, mask), each.dtype, order="C") for each, mask in pairs]


def _values(tensor: Tensor, hints: Hints, generator: np.random.Generator, mild: bool, mask: bool) -> Any:
    shape, dtype = tensor.shape, np.dtype(tensor.dtype)
    example = hints.example.get(tensor.name)
    # An example from torch.empty can hold anything.
    if example is not None and (not example.size or np.isnan(example).any()):
        example = None
    if mild and (mask or dtype.kind != "f"):
        return _unchanged(example, shape, dtype)
    if mask:
        return _with_padding(_unchanged(example, shape, dtype))
    if limit := hints.index_limits.get(tensor.name):
        return generator.integers(0, min(limit, np.iinfo(dtype).max), shape)
    if mild:
        return generator.uniform(0.1, 0.9, shape)
    if example is not None and example.min() != example.max():
        return _spread_like(example, shape, generator)
    if example is not None and example.size == 1 and example.any():
        # A setting, such as a temperature or a length.
        return np.full(shape, example.item() * (generator.uniform(0.5, 1) if example.item() % 1 else 1))
    if dtype.kind == "f":
        return generator.standard_normal(shape)
    return generator.integers(0, 256 if dtype == np.uint8 else 2, shape)


def _unchanged(example: Array | None, shape: tuple[int, ...], dtype: np.dtype[Any]) -> Array:
    """The example, or else a mask that hides nothing."""
    if example is not None and example.shape == shape:
        return example
    additive = example is not None and dtype.kind == "f" and example.max() <= 0
    return np.zeros(shape) if additive else np.ones(shape)


def _with_padding(mask: Array) -> Array:
    """A mask of only ones or only zeros would leave the masking untried, so its last quarter is turned over."""
    if not mask.ndim or not (np.all(mask == 1) or not mask.any()):
        return mask
    padded = mask.copy()
    tail = padded[..., mask.shape[-1] - mask.shape[-1] // 4 :]
    tail[...] = tail == 0
    return padded


def _spread_like(example: Array, shape: tuple[int, ...], generator: np.random.Generator) -> Any:
    """Whole numbers, which may be ids or flags, stay the example's own, and so do bounds that seem meant."""
    values = np.sort(example, axis=None)
    if values.dtype.kind != "f" or not np.isfinite(values).all() or (values == values.round()).all():
        return generator.choice(values, shape)
    mean, deviation = values.mean(dtype=np.float64), values.std(dtype=np.float64)
    bounded = values.size >= _ENOUGH_TO_TELL and max(values[-1] - mean, mean - values[0]) < 2 * deviation
    if values[0] < 0 < values[-1] and not bounded:
        # Real inputs pass the extremes of one example. Values that never did would flatter a quantized range.
        return generator.normal(mean, deviation, shape)
    return np.interp(generator.uniform(0, values.size - 1, shape), np.arange(values.size), values)
