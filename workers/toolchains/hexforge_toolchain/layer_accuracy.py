"""Compares a binary with the float model layer by layer, whatever the model's format."""

import dataclasses
import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from hexforge_toolchain import samples
from hexforge_toolchain.messages import Json, Origin, TaskError
from hexforge_toolchain.step import Step

# The emulator is slow, and a bad layer shows at once.
_MOST_SAMPLES = 4
_LIMIT_DB = 200.0


@dataclass(frozen=True)
class Probe:
    """A float model and its binary. Each gives one array for each of `layers`, which are in the order that they run."""

    layers: dict[str, Origin]
    run_float: Callable[[samples.Sample], list[samples.Array]]
    run_binary: Callable[[samples.Sample], list[samples.Array]]
    # The quantized model on the CPU, if there is one.
    run_simulated: Callable[[samples.Sample], list[samples.Array]] | None


def require_layers(count: int) -> None:
    if not count:
        summary = "The model has no layer that computes floats from its inputs."
        raise TaskError("nothing_to_compare", summary, "Compare its outputs instead.", "FAULT_MODEL")


def compare(probe: Probe, values: list[samples.Sample], step: Step) -> Json:
    """The v1.LayerReport, over the first of these samples."""
    step.set_stage("comparing layers on the emulator")
    runs = {"sqnrDb": probe.run_binary} | ({"simulatedSqnrDb": probe.run_simulated} if probe.run_simulated else {})
    energies = {field: np.zeros((len(probe.layers), 2)) for field in runs}
    layers: list[Json] = [{"node": node, **dataclasses.asdict(origin)} for node, origin in probe.layers.items()]
    for sample in values[:_MOST_SAMPLES]:
        golden = probe.run_float(sample)
        for field, run in runs.items():
            energies[field] += [_energies(*pair) for pair in zip(golden, run(sample), strict=True)]
        for layer, array in zip(layers, golden, strict=True):
            peak = np.abs(array).max(initial=0, where=np.isfinite(array))
            layer |= {"dtype": array.dtype.name, "floatPeak": max(float(peak), layer.get("floatPeak", 0))}
    for field, pairs in energies.items():
        for layer, (signal, noise) in zip(layers, pairs, strict=True):
            layer[field] = _decibels(signal, noise)
    return {"layers": layers}


def _energies(golden: samples.Array, output: samples.Array) -> tuple[float, float]:
    """Of the signal and the noise, where the float model's own value is finite."""
    finite = np.isfinite(golden).ravel()
    expected, found = (array.ravel()[finite].astype(np.float64) for array in (golden, output))
    return float(np.square(expected).sum()), float(np.square(expected - found).sum())


def _decibels(signal: float, noise: float) -> float:
    if noise == 0:
        return _LIMIT_DB
    if signal == 0 or not math.isfinite(noise):
        return -_LIMIT_DB
    return max(-_LIMIT_DB, min(_LIMIT_DB, 10 * math.log10(signal / noise)))
