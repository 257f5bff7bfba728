"""Tells outputs that the NPU gets wrong from those that their precision has cost."""

from collections.abc import Callable

import numpy as np

from hexforge_toolchain.samples import Array

_RIGHT_DB = 30.0
# The HTP rounds otherwise than the CPU does, but that costs less than this.
_ROUNDING_DB = 10.0
# Integers count as right if this share of them differs, as the gate has it.
_RIGHT_SHARE = 0.05


def fault(golden: list[Array], outputs: list[Array], simulate: Callable[[], list[Array] | None]) -> str:
    """Empty if there is none. `simulate` gives what the precision alone leaves, or None if `golden` is just that."""
    if [_kind(array) for array in golden] != [_kind(array) for array in outputs]:
        return "gives a tensor of another shape or type on the NPU"
    found = [_decibels(*pair) for pair in zip(golden, outputs, strict=True)]
    if min(found, default=_RIGHT_DB) >= _RIGHT_DB:
        return ""
    simulated = simulate()
    possible = [_RIGHT_DB] * len(found) if simulated is None else list(map(_decibels, golden, simulated))
    pairs = zip(found, possible, strict=True)
    wrong = [own for own, best in pairs if own < min(_RIGHT_DB, best - _ROUNDING_DB) and best > _ROUNDING_DB]
    if not wrong:
        return ""
    return f"reaches only {min(wrong):.0f} dB on the NPU" if min(wrong) > 0 else "gives garbage on the NPU"


def _kind(array: Array) -> tuple[str, tuple[int, ...]]:
    # QNN has no scalars.
    return array.dtype.name, array.squeeze().shape


def _decibels(golden: Array, output: Array) -> float:
    """The SQNR. For integers, a figure that reaches `_RIGHT_DB` where enough of them agree."""
    expected, found = (array.ravel().astype(np.float64) for array in (golden, output))
    differs = (expected != found) & ~np.isnan(expected)
    if not differs.any():
        return np.inf
    if golden.dtype.kind != "f":
        return float(_RIGHT_DB - 20 * np.log10(differs.mean() / _RIGHT_SHARE))
    with np.errstate(all="ignore"):
        ratio = np.linalg.norm(expected[np.isfinite(expected)]) / np.linalg.norm((expected - found)[differs])
        return float(20 * np.log10(ratio)) if ratio > 0 else -np.inf
