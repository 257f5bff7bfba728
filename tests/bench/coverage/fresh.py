"""The `.fresh.npz` beside each model: inputs that the model file does not hold, and the float model's outputs."""

import numpy as np


def save_fresh(model, inputs, outputs):
    named = {
        f"{kind}_{n}": array for kind, arrays in (("in", inputs), ("out", outputs)) for n, array in enumerate(arrays)
    }
    np.savez(model.with_suffix(".fresh.npz"), **named)


def load_fresh(model):
    """The inputs and the outputs."""
    with np.load(model.with_suffix(".fresh.npz")) as arrays:
        return tuple([arrays[key] for key in arrays if key.startswith(kind)] for kind in ("in_", "out_"))
