"""The user's samples: reading them, and sharing them between calibration and validation."""

import contextlib
import dataclasses
import hashlib
import math
import zipfile
import zlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hexforge_toolchain.messages import Graph, TaskError, Tensor
from hexforge_toolchain.raw_samples import pictures, sentences
from hexforge_toolchain.raw_samples.labelled import Labelled

Array = NDArray[Any]
# One array for each input of a model, in order: C-contiguous, with the input's own shape and type.
Sample = list[Array]

_LAYOUT = "Save one array for each input with numpy.savez, under the input's name, with samples on the first axis."
# The emulator takes seconds for each.
_MOST_HELD_OUT = 4


@dataclass(frozen=True)
class Hints:
    """What a model tells of its inputs, by input name."""

    # The values that it was exported with.
    example: Mapping[str, Array] = field(default_factory=dict)
    # For an input that indexes a table: how many rows the table has.
    index_limits: Mapping[str, int] = field(default_factory=dict)

    def like(self, inputs: list[Tensor], sample: Sample) -> "Hints":
        """With this sample as the example."""
        return Hints({tensor.name: array for tensor, array in zip(inputs, sample, strict=True)}, self.index_limits)

    def for_graph(self, graph: Graph) -> "Hints":
        """With the example that came beside the model, unless that only told the shapes and fits no input."""
        with contextlib.suppress(TaskError):
            if graph.example:
                return self.like(graph.inputs, load(graph, graph.example).values[0])
        return self

    def example_for(self, inputs: list[Tensor]) -> Sample | None:
        """The example, if it is whole and has these shapes."""
        for tensor in inputs:
            array = self.example.get(tensor.name)
            # An example from torch.empty can hold anything.
            if array is None or array.shape != tensor.shape or np.isnan(array).any():
                return None
        return [np.array(self.example[tensor.name], tensor.dtype, order="C") for tensor in inputs]


def digest(sample: Sample) -> bytes:
    return hashlib.sha256(b"".join(array.tobytes() for array in sample)).digest()


def hold_out(values: list[Sample]) -> tuple[list[Sample], list[Sample]]:
    """Those to calibrate on, and a fifth to validate on, from all over the list. A lone sample is for calibration."""
    digests = [digest(sample) for sample in values]
    distinct = dict(zip(digests, values, strict=True))
    order = list(distinct)
    count = min(_MOST_HELD_OUT, max(1, len(order) // 5)) if len(order) > 1 else 0
    held = [order[(2 * part + 1) * len(order) // (2 * count)] for part in range(count)]
    kept = [sample for key, sample in zip(digests, values, strict=True) if key not in held]
    return kept, [distinct[key] for key in held]


@dataclass(frozen=True)
class Loaded:
    values: list[Sample]
    file: Labelled


def load(graph: Graph, path: Path) -> Loaded:
    """Reads arrays, pictures or text, as `Graph` in model.proto says."""
    with path.open("rb") as file:
        has_arrays = file.read(6).startswith((b"PK\3\4", b"\x93NUMPY"))
    if names := pictures.names_in(path):
        found = pictures.read(path, names, graph.inputs[0], graph.pictures)
    elif graph.tokenizer and not has_arrays:
        found = sentences.read(path, graph.tokenizer, graph.inputs)
    else:
        found = _load(path, graph.inputs)
        if graph.is_a_size:
            found = _cut_to_size(found, graph.inputs)
    return Loaded(_samples(found.arrays, graph.inputs), found)


def read(path: Path, inputs: list[Tensor]) -> list[Sample]:
    """Only for a `.npz` or `.npy`."""
    return _samples(_load(path, inputs).arrays, inputs)


def _samples(arrays: list[Array], inputs: list[Tensor]) -> list[Sample]:
    columns = [_split(_cast(array, tensor), tensor) for array, tensor in zip(arrays, inputs, strict=True)]
    if len({len(column) for column in columns}) > 1:
        counts = ", ".join(f"{len(column)} for {tensor.name}" for tensor, column in zip(inputs, columns, strict=True))
        raise _refusal(f"The inputs have different numbers of samples: {counts}.")
    return [[np.asarray(column[index]) for column in columns] for index in range(len(columns[0]))] if columns else [[]]


def _refusal(summary: str, fix: str = _LAYOUT) -> TaskError:
    return TaskError("bad_samples", summary, fix)


def _load(path: Path, inputs: list[Tensor]) -> Labelled:
    """Arrays that no input takes may be anything."""
    try:
        loaded = np.load(path, allow_pickle=False)
        with contextlib.nullcontext({"arr_0": loaded}) if isinstance(loaded, np.ndarray) else loaded as arrays:
            keys = [_key(list(arrays), tensor, index) for index, tensor in enumerate(inputs)]
            labels = None
            for key in (key for key in arrays if key.lower() in ("labels", "label") and key not in keys):
                labels = np.array([], object)
                with contextlib.suppress(ValueError):
                    labels = np.asarray(arrays[key])
            return Labelled([np.asarray(arrays[key]) for key in keys], labels)
    except (ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise _refusal("The samples are not a whole .npz or .npy file of plain numeric arrays.") from error


def _key(arrays: list[str], tensor: Tensor, index: int) -> str:
    # torch.export writes the names of inputs in lower case.
    other_case = [key for key in arrays if key.lower() == tensor.name.lower()]
    for key in (tensor.name, *other_case, f"arr_{index}"):
        if key in arrays:
            return key
    raise _refusal(f"The samples have no array for the input {tensor.name}; they have: {', '.join(arrays) or 'none'}.")


def _cast(array: Array, tensor: Tensor) -> Array:
    wanted = np.dtype(tensor.dtype)
    fix = f"Preprocess the samples as the app will, and save them as {wanted.name}."
    if array.dtype.kind not in ("f" if wanted.kind == "f" else "biu"):
        raise _refusal(f"The samples of {tensor.name} are {array.dtype.name}, but it takes {wanted.name}.", fix)
    with np.errstate(over="ignore"):
        cast = array.astype(wanted, order="C", copy=False)
    if wanted.kind != "f" and not np.array_equal(cast, array):
        raise _refusal(f"The samples of {tensor.name} hold values that do not fit in {wanted.name}.", fix)
    if wanted.kind == "f" and np.isnan(cast).any():
        raise _refusal(f"The samples of {tensor.name} hold NaN.", fix)
    return cast


def _cut_to_size(found: Labelled, inputs: list[Tensor]) -> Labelled:
    arrays, labels = list(map(_cut_down, found.arrays, inputs)), found.labels
    if labels is not None and arrays and inputs[0].shape:
        given = found.arrays[0].shape
        rows = math.prod(given[: len(given) - len(inputs[0].shape) + 1])
        if rows and labels.size % rows == 0:
            labels = labels.reshape(rows, -1)[: len(arrays[0])]
    return dataclasses.replace(found, arrays=arrays, labels=labels)


def _cut_down(array: Array, tensor: Tensor) -> Array:
    """Keeps the start of each axis, and whole batches."""
    if not tensor.shape or not tensor.shape[0]:
        return array
    if array.ndim == len(tensor.shape) + 1:
        array = array.reshape(-1, *array.shape[2:])
    whole = slice(len(array) - len(array) % tensor.shape[0]) if array.ndim == len(tensor.shape) else None
    return array[(whole, *map(slice, tensor.shape[1:]))] if whole else array


def _split(array: Array, tensor: Tensor) -> Array:
    """Gives the samples on a new first axis."""
    shape = tensor.shape
    if array.shape == shape:
        return array[np.newaxis]
    stacked = array.ndim == len(shape) + 1 and array.shape[1:] == shape
    joined = array.ndim == len(shape) and array.shape[1:] == shape[1:] and shape[0] and len(array) % shape[0] == 0
    if not (stacked or joined) or not array.size:
        raise _refusal(f"The samples of {tensor.name} have shape {list(array.shape)}, but it takes {list(shape)}.")
    return array.reshape(-1, *shape)
