"""Picks the samples from which quantization ranges are taken."""

import numpy as np

from hexforge_toolchain import samples, seeded
from hexforge_toolchain.messages import Graph, TaskError
from hexforge_toolchain.step import Step

_RANDOM_SAMPLES = 8
# Validation has another.
_SEED = 0


def choose(graph: Graph, hints: samples.Hints, step: Step) -> list[samples.Sample]:
    """Says loudly what stands in for calibration data that is missing."""
    if graph.samples:
        values = samples.load(graph, graph.samples).values
        _refuse_infinity(graph, values)
        return samples.hold_out(values)[0] if graph.holds_out else values
    hints = hints.for_graph(graph)
    if graph.stand_in == "example":
        values, words = [_example(graph, hints)], "the one example that the model was exported with"
    elif graph.stand_in == "random":
        generator = np.random.default_rng(_SEED)
        values = [seeded.draw(graph.inputs, hints, generator) for _ in range(_RANDOM_SAMPLES)]
        words = "seeded random values"
    else:
        raise TaskError("no_calibration_data", "There is nothing to calibrate on.", "Pass --calibration.")
    _refuse_infinity(graph, values)
    step.notice(
        "no_calibration_data",
        f"No calibration data: the ranges of {graph.name} were taken from {words}, so expect poor accuracy on real "
        "data. Pass --calibration FILE.npz.",
    )
    return values


def range_not_finite(operator: str, source: str) -> TaskError:
    return TaskError(
        "range_not_finite",
        f"On the calibration samples, {operator} gives infinity or NaN, which no quantized range can hold.",
        "Clamp its input, even where a later step discards those values.",
        "FAULT_MODEL",
    ).at(operator, source)


def _example(graph: Graph, hints: samples.Hints) -> samples.Sample:
    example = hints.example_for(graph.inputs)
    if example is None:
        summary = "The model holds no example inputs of the shapes that it is compiled for."
        raise TaskError("no_calibration_data", summary, "Pass --calibration FILE.npz, or --calibration random.")
    return example


def _refuse_infinity(graph: Graph, values: list[samples.Sample]) -> None:
    for number, sample in enumerate(values):
        for tensor, array in zip(graph.inputs, sample, strict=True):
            if np.isinf(array).any():
                summary = f"Calibration sample {number} of {tensor.name} holds infinity, which no quantized range can."
                raise TaskError("bad_samples", summary, "Remove that sample, or clip its values.")
