"""Reads the `.encodings` file that AIMET exports, in its versions 0.6, 1 and 2."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from hexforge_toolchain.messages import Json, TaskError
from hexforge_toolchain.samples import Array


@dataclass(frozen=True)
class Given:
    """real = (stored - zero) * scale, with one of each, or one for each channel. The stored integers have no sign."""

    bits: int
    scales: Array
    zeros: Array

    def __post_init__(self) -> None:
        if self.scales.shape != self.zeros.shape or not (
            self.scales.size and ((self.scales > 0) & (self.scales < np.inf)).all()
        ):
            raise ValueError("a scale is missing, or not above zero")
        if self.bits < 32 and not ((self.zeros >= 0) & (self.zeros < 2**self.bits)).all():
            raise ValueError("an offset lies outside its range")

    @property
    def is_symmetric(self) -> bool:
        return bool((self.zeros == 2 ** (self.bits - 1)).all())

    def range(self) -> tuple[float, float]:
        return float((-self.zeros * self.scales).min()), float(((2**self.bits - 1 - self.zeros) * self.scales).max())


def refusal(summary: str, fix: str = "Give the .encodings that AIMET exported with this very model.") -> TaskError:
    return TaskError("bad_encodings", summary, fix)


def read(path: Path) -> dict[str, Given | None]:
    """By tensor. One that stays in float has None."""
    try:
        found = dict(_entries(json.loads(path.read_bytes())))
    except (ValueError, TypeError, KeyError, IndexError, AttributeError, RecursionError) as error:
        why = f"an entry lacks {error}" if isinstance(error, KeyError) else str(error)
        raise refusal(f"The encodings cannot be read: {why}.") from None
    if not any(found.values()):
        raise refusal("The encodings quantize no tensor.")
    return found


def _entries(file: Json) -> Iterator[tuple[str, Given | None]]:
    for entry in file.get("encodings", []):
        yield entry["name"], _of_version_2(entry)
    for section in (file.get(key, []) for key in ("activation_encodings", "param_encodings")):
        if isinstance(section, dict):
            yield from ((name, _of_version_0(channels)) for name, channels in section.items())
        else:
            yield from ((entry["name"], _of_version_1(entry)) for entry in section)


def _given(bits: int, scales: object, zeros: object) -> Given:
    return Given(int(bits), np.array(scales, np.float32).ravel(), np.array(zeros, np.float64).round().ravel())


def _refuse_blocks(name: str) -> TaskError:
    fix = "Quantize it by channel in AIMET, or export the QDQ model with to_onnx_qdq."
    return refusal(f"{name} has a scale for each block, which these encodings cannot bring.", fix)


def _of_version_0(channels: list[Json]) -> Given | None:
    if channels[0].get("dtype", "int").lower() == "float":
        return None
    return _given(channels[0]["bitwidth"], [each["scale"] for each in channels], [-each["offset"] for each in channels])


def _of_version_1(entry: Json) -> Given | None:
    if entry["dtype"].upper() == "FLOAT":
        return None
    if entry["enc_type"] not in ("PER_TENSOR", "PER_CHANNEL"):
        raise _refuse_blocks(entry["name"])
    return _given(entry["bw"], entry["scale"], [-offset for offset in entry["offset"]])


def _of_version_2(entry: Json) -> Given | None:
    kind, _, bits = entry["output_dtype"].partition("int")
    if not bits:
        return None
    if entry.get("block_size"):
        raise _refuse_blocks(entry["name"])
    zeros = np.zeros(np.shape(entry["y_scale"])) + (entry.get("y_zero_point") or 0)
    return _given(int(bits), entry["y_scale"], zeros + (0 if kind == "u" else 2 ** (int(bits) - 1)))
