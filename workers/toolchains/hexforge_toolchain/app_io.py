"""A model's inputs and outputs as an app has them: which form each takes, and values to and from that form."""

import dataclasses
from collections.abc import Iterable

import numpy as np

from hexforge_toolchain.messages import Graph, IoOptions, PictureSpec, Signature, TaskError, Tensor
from hexforge_toolchain.samples import Array
from hexforge_toolchain.step import Step

_CHANNELS = (1, 3)
# A pixel's one weight is this many of its own scale, and so exact.
WEIGHT_STEPS = 127


def plan(graph: Graph, outputs: list[Tensor], io: IoOptions) -> Signature:
    """All but the scales of `io.quantize`, which are the quantized model's."""
    inputs = [_as_pixels(each, graph.pictures, io) if each.name in io.pixels else each for each in graph.inputs]
    return Signature(graph.name, [_formed(each, io) for each in inputs], [_formed(each, io) for each in outputs])


def check(signatures: Iterable[Signature], io: IoOptions, step: Step) -> None:
    """Whether the options have done to a binary's graphs what they say."""
    tensors = [tensor for each in signatures for tensor in (*each.inputs, *each.outputs)]
    names = list(dict.fromkeys(tensor.name for tensor in tensors))
    for name in io.channels_last:
        if name not in names:
            summary = f"--channels-last names '{name}', which is no input or output of the model."
            raise TaskError("unknown_input", summary, f"It has: {', '.join(names)}.")
    if io.quantize and (floats := [each.name for each in tensors if each.dtype.startswith("float")]):
        step.notice("io_unchanged", f"These stay floats, as no quantized layer has them: {', '.join(floats)}.")


def _formed(tensor: Tensor, io: IoOptions) -> Tensor:
    if io.int32 and tensor.dtype == "int64":
        tensor = dataclasses.replace(tensor, dtype="int32", model_dtype="int64")
    if tensor.name not in io.channels_last:
        return tensor
    if len(tensor.shape) < 3:
        summary = f"--channels-last: '{tensor.name}' has {len(tensor.shape)} axes, so none comes after its channels."
        raise TaskError("option_conflict", summary, "Leave it out.")
    return dataclasses.replace(tensor, shape=tuple(tensor.shape[axis] for axis in to_last(tensor)), channels_last=True)


def _as_pixels(tensor: Tensor, pictures: PictureSpec, io: IoOptions) -> Tensor:
    """The server has checked that it takes pictures."""
    if tensor.shape[1] not in _CHANNELS and tensor.name in io.channels_last:
        summary = f"The model itself takes '{tensor.name}' with its channels last."
        raise TaskError("option_conflict", summary, "Leave out --channels-last.")
    channels, unit = tensor.shape[channel_axis(tensor.shape)], 1 if pictures.counts_to_255 else 255
    mean, std = (tuple(np.broadcast_to(each, channels) * float(unit)) for each in (pictures.mean, pictures.std))
    return dataclasses.replace(tensor, dtype="uint8", model_dtype=tensor.dtype, mean=mean, std=std)


def quantized(tensor: Tensor, dtype: str, scale: float, zero_point: int) -> Tensor:
    scale = float(np.float32(scale))
    return dataclasses.replace(tensor, dtype=dtype, model_dtype=tensor.dtype, scale=scale, zero_point=zero_point)


def channel_axis(picture: tuple[int, ...]) -> int:
    """Of a shape as the model has it."""
    return 1 if picture[1] in _CHANNELS else 3


def to_last(tensor: Tensor) -> list[int]:
    return [0, *range(2, len(tensor.shape)), 1]


def to_first(tensor: Tensor) -> list[int]:
    return [0, len(tensor.shape) - 1, *range(1, len(tensor.shape) - 1)]


def has_channels_at_end(pixels: Tensor) -> bool:
    """As the app has it."""
    return pixels.channels_last or channel_axis(pixels.shape) == 3


def normalizing(pixels: Tensor, input_scale: float) -> tuple[Array, Array, Array]:
    """A convolution of each channel by itself: its weight's scale, its bias in int32, and that one's scale."""
    scales = (1 / np.array(pixels.std) / WEIGHT_STEPS).astype(np.float32)
    bias = np.rint(-np.array(pixels.mean) * WEIGHT_STEPS / input_scale).astype(np.int32)
    return scales, bias, scales * np.float32(input_scale)


def _by_channel(pixels: Tensor, array: Array) -> tuple[Array, Array]:
    shape = (-1, 1, 1) if channel_axis(array.shape) == 1 else (-1,)
    return np.reshape(pixels.mean, shape), np.reshape(pixels.std, shape)


def as_pixel_values(array: Array, tensor: Tensor) -> Array:
    """Neither rounded nor held within a pixel's range."""
    mean, std = _by_channel(tensor, array)
    return np.asarray(array * std + mean)


def reachable(array: Array, tensor: Tensor) -> Array:
    """The nearest input of the model that an app can give, if it gives pixels."""
    if not tensor.mean:
        return array
    mean, std = _by_channel(tensor, array)
    return np.asarray((np.rint(as_pixel_values(array, tensor)).clip(0, 255) - mean) / std, array.dtype)


def to_input(array: Array, tensor: Tensor) -> Array:
    if tensor.mean or tensor.scale:
        limits = np.iinfo(tensor.dtype)
        values = as_pixel_values(array, tensor) if tensor.mean else array / np.float32(tensor.scale) + tensor.zero_point
        array = np.rint(values).clip(limits.min, limits.max)
    return _laid_out(array, tensor, tensor.dtype)


def to_golden(array: Array, tensor: Tensor) -> Array:
    return _laid_out(array, tensor, "float32" if tensor.scale else tensor.dtype)


def _laid_out(array: Array, tensor: Tensor, dtype: str) -> Array:
    cast = array.astype(dtype)
    if array.dtype.kind == "i" and not np.array_equal(cast, array):
        raise TaskError("bad_samples", f"{tensor.name} has values that do not fit in {dtype}.", "Leave out --int32-io.")
    return np.ascontiguousarray(cast.transpose(to_last(tensor))) if tensor.channels_last else cast
