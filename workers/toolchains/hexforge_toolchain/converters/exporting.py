"""Exports a model as `model.pt2`, and holds the export to the model itself."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch
from torch.utils import _pytree as pytree

from hexforge_toolchain import seeded
from hexforge_toolchain.formats.pt2.model import Model, to_torch
from hexforge_toolchain.messages import Graph, TaskError
from hexforge_toolchain.samples import Hints
from hexforge_toolchain.step import Step

_TRIALS = 2
# The same kernels may be called in another order.
_LARGEST_ERROR = 1e-4


def example(graph: Graph) -> list[Any]:
    """Values that nearly every model takes."""
    return to_torch(seeded.draw(graph.inputs, Hints(), np.random.default_rng(0), mild=True))


@contextlib.contextmanager
def failing_as(what: str, fix: str, fault: str = "FAULT_MODEL") -> Iterator[None]:
    try:
        yield
    except (TaskError, MemoryError):
        raise
    except Exception as error:
        # TorchScript puts the cause after its own traceback.
        lines = str(error).strip().splitlines() or [type(error).__name__]
        cause = lines[-1] if "TorchScript" in lines[0] else lines[0]
        raise TaskError("conversion_failed", f"{what}: {cause[:400].rstrip('.')}.", fix, fault) from error


def save(program: Any, original: Callable[..., Any], graph: Graph, step: Step) -> None:
    """Later steps take the export for the user's model, so it must give what `original` gives."""
    # Its example is made up, so nothing may be calibrated or checked on it.
    program.example_inputs = None
    torch.export.save(program, path := step.outputs / "model.pt2")
    step.set_stage("comparing the export with the model")
    exported = Model(Graph(graph.name, path, "MODEL_FORMAT_PT2", graph.inputs, None))
    generator = np.random.default_rng(1)
    for trial in range(_TRIALS):
        sample = seeded.draw(graph.inputs, exported.hints(), generator, mild=not trial)
        try:
            wanted = _seeded_run(lambda given: pytree.tree_leaves(original(*to_torch(given))), sample)
        except (RuntimeError, IndexError, ValueError):
            # Not every model takes every value. It has taken the mild ones.
            continue
        tensors = [each.numpy() for each in wanted if isinstance(each, torch.Tensor)]
        for name, ours, theirs in zip(exported.output_names(), _seeded_run(exported.run, sample), tensors, strict=True):
            room = _LARGEST_ERROR * np.abs(theirs[np.isfinite(theirs)].astype(float)).max(initial=0)
            if ours.shape != theirs.shape or not np.allclose(ours, theirs, rtol=0, atol=room, equal_nan=True):
                summary = f"Exported, the model gives other values in '{name}' than it does itself."
                raise TaskError("conversion_failed", summary, "Export it with torch.export yourself.", "FAULT_MODEL")


def _seeded_run(model: Callable[[Any], Any], sample: Any) -> Any:
    torch.manual_seed(0)
    with torch.no_grad():
        return model(sample)
