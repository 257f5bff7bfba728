"""From samples as programs hold them to the arrays of an `.npz`."""

import contextlib
import numbers
import zipfile
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from hexforge.errors import InputError

Array: TypeAlias = NDArray[Any]


def name_arrays(sample: Any, ranks: Mapping[str, int]) -> dict[str, Array]:
    """One sample, by input name. `ranks` is empty if the inputs are not known; else what is no input is dropped."""
    leaves = list(_leaves(sample, ""))
    if not isinstance(sample, Mapping):
        if 0 < len(ranks) < len(leaves):
            # torch.export makes constants of Python's numbers and strings.
            leaves = [(name, leaf) for name, leaf in leaves if not isinstance(leaf, int | float | str)]
        names = list(ranks) or [f"arr_{index}" for index in range(len(leaves))]
        leaves = [(name, leaf) for name, (_, leaf) in zip(names, leaves, strict=False)]
    return {name: _array(name, leaf) for name, leaf in _inputs_among(dict(leaves), ranks).items()}


def collect(samples: Any, ranks: Mapping[str, int]) -> dict[str, Array]:
    """One array for each input, with all its samples."""
    columns: dict[str, list[Array]] = {}
    labels = [_label(samples, ranks)] if isinstance(samples, Mapping | tuple) else []
    if isinstance(samples, tuple) and samples and _are_alike(samples[0], samples[-1]):
        labels = [None]
    if isinstance(samples, Mapping) and all(_is_list_of_arrays(value) for value in samples.values()):
        lists = _inputs_among(samples, ranks)
        columns = {name: [_array(name, item) for item in items] for name, items in lists.items()}
    elif _is_array(samples) or isinstance(samples, Mapping | tuple):
        columns = {name: [array] for name, array in name_arrays(samples, ranks).items()}
        if isinstance(samples, tuple) and 0 < len(ranks) < sum(hasattr(item, "shape") for item in samples) - (
            labels[0] is not None
        ):
            raise InputError(f"a tuple has one array for each input ({', '.join(ranks)}): give samples in a list")
        if columns:
            return {name: array for name, (array,) in columns.items()} | _joined_labels(labels)
    elif isinstance(samples, Iterable) and not isinstance(samples, bytes):
        for sample in samples:
            labels.append(_label(sample, ranks))
            for name, array in name_arrays(sample, ranks).items():
                # A generator may fill one buffer again and again.
                columns.setdefault(name, []).append(array.copy())
    else:
        raise InputError(f"samples are a path, arrays, or an iterable of samples, not {type(samples).__name__}")
    if not columns:
        raise InputError("there are no samples; an iterator can be read only once")
    return {name: _join(name, arrays, ranks.get(name)) for name, arrays in columns.items()} | _joined_labels(labels)


def save(arrays: Mapping[str, Array], path: Path) -> None:
    """Equal arrays give equal bytes, and so a cache hit. `numpy.savez` cannot take an input named `file`."""
    with zipfile.ZipFile(path, "w") as archive:
        for name, array in arrays.items():
            with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w", force_zip64=True) as entry:
                np.save(entry, np.asarray(array, order="C"), allow_pickle=False)


def _are_alike(first: Any, second: Any) -> bool:
    return all(hasattr(first, key) and getattr(first, key) == getattr(second, key, None) for key in ("shape", "dtype"))


def _label(sample: Any, ranks: Mapping[str, int]) -> Array | int | None:
    """A Python number after the inputs stays one."""
    given = None
    if isinstance(sample, Mapping):
        given = next((sample[key] for key in ("labels", "label") if key in sample and key not in ranks), None)
    elif isinstance(sample, tuple | list) and len(sample) == len(ranks) + 1 and not _is_array(sample):
        given = sample[-1]
    with contextlib.suppress(InputError):
        if ranks and "labels" not in ranks and (array := _array("labels", given)).dtype.kind in "iu":
            return given if isinstance(given, int) and not isinstance(sample, Mapping) else array.flatten()
    return None


def _joined_labels(labels: list[Array | int | None]) -> dict[str, Array]:
    """A Python number that never changes is one of the model's constant arguments."""
    known = [np.ravel(each) for each in labels if each is not None]
    is_constant = all(isinstance(each, int) for each in labels) and len(set(labels)) == 1
    return {"labels": np.concatenate(known)} if known and len(known) == len(labels) and not is_constant else {}


def _inputs_among(named: Mapping[Any, Any], ranks: Mapping[str, int]) -> dict[str, Any]:
    if not ranks:
        return {str(name): value for name, value in named.items()}
    # torch.export writes the names of inputs in lower case.
    any_case = {str(name).lower(): value for name, value in named.items()}
    found = {}
    for index, name in enumerate(ranks):
        found[name] = named.get(name, any_case.get(name.lower(), named.get(f"arr_{index}")))
        if found[name] is None:
            raise InputError(f"there is no array for the input {name!r}, only {', '.join(map(repr, named)) or 'none'}")
    return found


def _is_array(value: Any) -> bool:
    """Nested lists of numbers count as one."""
    while isinstance(value, list) and value:
        value = value[0]
        if hasattr(value, "__array__"):
            return False
    return hasattr(value, "__array__") or isinstance(value, numbers.Number)


def _is_list_of_arrays(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and all(hasattr(item, "__array__") for item in value)


def _leaves(value: Any, name: str) -> Iterator[tuple[str, Any]]:
    """Flattens containers, and names their items, as torch.export does."""
    if isinstance(value, Mapping | tuple | list) and not _is_array(value):
        for key, item in value.items() if isinstance(value, Mapping) else enumerate(value):
            yield from _leaves(item, f"{name}_{key}" if name else str(key))
    elif value is not None:
        yield name, value


def _array(name: str, value: Any) -> Array:
    if hasattr(value, "detach"):
        value = value.detach().cpu()
        value = (value.float() if str(value.dtype) == "torch.bfloat16" else value).numpy()
    try:
        array = np.asarray(value)
    except ValueError as error:
        raise InputError(f"the samples of {name!r} are no array: {error}") from None
    if array.dtype.kind not in "fiub":
        raise InputError(f"the samples of {name!r} must be numbers, not {type(value).__name__} of {array.dtype}")
    return array


def _join(name: str, arrays: list[Array], rank: int | None) -> Array:
    """A dataset's items lack the batch dimension, and a loader's have it, in any size."""
    try:
        return np.stack(arrays) if arrays[0].ndim < (rank or 1) else np.concatenate(arrays)
    except ValueError:
        shapes = ", ".join(map(str, list(dict.fromkeys(array.shape for array in arrays))[:3]))
        raise InputError(f"the samples of {name!r} differ in shape ({shapes}): pad or resize them") from None
