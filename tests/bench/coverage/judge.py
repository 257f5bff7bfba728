"""Holds a binary against the float model's outputs for fresh inputs, with NumPy and none of the product's meter."""

import os
import signal
from dataclasses import dataclass

import numpy as np

from tests.bench import emulate
from tests.bench.coverage.fresh import load_fresh

_MOST_SECONDS = 300


@dataclass(frozen=True)
class Bar:
    decibels: float
    # Of integers and booleans that are equal.
    share: float


RIGHT = Bar(30, 0.95)


def gate(precision):
    """What the product's own check asks, by docs/accuracy.md."""
    return Bar(25, 0.95) if precision == "fp16" else Bar(20, 0.9)


@dataclass(frozen=True)
class Score:
    """That of the worst output of each kind."""

    decibels: float = np.inf
    share: float = 1

    def reaches(self, bar):
        return self.decibels >= bar.decibels and self.share >= bar.share

    def __str__(self):
        return f"{self.share:.0%} equal" if self.share < RIGHT.share else f"{np.floor(self.decibels):.0f} dB"


def score(wanted, outputs):
    """Raises ValueError unless the outputs have the wanted shapes."""
    decibels, shares = [np.inf], [1.0]
    for golden, output in zip(wanted, outputs, strict=True):
        if golden.squeeze().shape != output.squeeze().shape:
            raise ValueError(f"an output has the shape {output.shape}, not {golden.shape}")
        expected, found = golden.astype(float).ravel(), output.astype(float).ravel()
        differs = (expected != found) & ~(np.isnan(expected) & np.isnan(found))
        if differs.any() and golden.dtype.kind != "f":
            shares.append(float(np.mean(~differs)))
        elif differs.any():
            with np.errstate(all="ignore"):
                noise = np.linalg.norm(expected[differs] - found[differs])
                ratio = 20 * np.log10(np.linalg.norm(expected[np.isfinite(expected)]) / noise)
            decibels.append(-np.inf if np.isnan(ratio) else float(ratio))
    return Score(min(decibels), min(shares))


def run(binary, model):
    """For a process of its own: the emulator prints much, leaves files about, and may hang."""
    os.chdir(binary.parent)
    with open("emulator.log", "w") as log:
        os.dup2(log.fileno(), 1)
        os.dup2(log.fileno(), 2)
    signal.alarm(_MOST_SECONDS)
    inputs, wanted = load_fresh(model)
    return score(wanted, emulate.outputs(binary, inputs))
