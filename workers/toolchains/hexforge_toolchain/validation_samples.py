"""Picks the samples on which a binary is compared with its float model. None is one that it was calibrated on."""

import dataclasses
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from hexforge_toolchain import samples, seeded
from hexforge_toolchain.messages import Graph, TaskError

# With the example. The emulator takes seconds for each.
_STAND_INS = 3
# Calibration has another.
_SEED = 1
_STAND_IN_WORDS = {
    "INPUT_SOURCE_EXAMPLE": "the one example that the model was exported with",
    "INPUT_SOURCE_RANDOM": "seeded random values",
    "INPUT_SOURCE_EXAMPLE_AND_RANDOM": "the example that the model was exported with and on seeded random values",
}


class FloatModel(Protocol):
    """A model on the CPU. Its inputs and outputs are those of its binary, and its state lasts from run to run."""

    def hints(self) -> samples.Hints: ...

    def output_names(self) -> list[str]: ...

    def run(self, sample: samples.Sample) -> list[samples.Array]: ...

    def restart(self) -> None:
        """Puts its state back to the saved one."""

    def draws_random_numbers(self) -> bool:
        """Ask after a run."""


@dataclass(frozen=True)
class Chosen:
    values: list[samples.Sample]
    # A v1.InputSource.
    source: str
    # By id: what the user should know of the choice.
    notices: dict[str, str] = dataclasses.field(default_factory=dict)


def choose(graph: Graph, model: FloatModel | None) -> Chosen:
    """Gives at least one sample. It may run the model, and then restarts it."""
    hints = model.hints() if model else samples.Hints()
    if not graph.samples:
        example = None if graph.stand_in == "example" else hints.example_for(graph.inputs)
        return _stand_ins(graph, model, hints, example)
    given = samples.read(graph.samples, graph.inputs)
    if not graph.holds_out:
        return _without_calibration(graph, given)
    if held := samples.hold_out(given)[1]:
        text = f"{graph.name} is checked on {len(held)} of the {len(given)} calibration samples, which calibration "
        return Chosen(held, "INPUT_SOURCE_HELD_OUT", {"samples_held_out": text + "leaves out. --inputs gives others."})
    like = {tensor.name: array for tensor, array in zip(graph.inputs, given[0], strict=True)}
    return _stand_ins(graph, model, dataclasses.replace(hints, example=like), None)


def _without_calibration(graph: Graph, given: list[samples.Sample]) -> Chosen:
    seen = set(map(samples.digest, samples.read(graph.calibration, graph.inputs))) if graph.calibration else set()
    fresh = [sample for sample in given if not seen or samples.digest(sample) not in seen]
    if not fresh:
        summary = "Every sample of --inputs is also a calibration sample, and those flatter the model."
        raise TaskError("bad_samples", summary, "Give other samples, or drop --inputs to have some held out.")
    text = (
        f"{len(given) - len(fresh)} of the {len(given)} inputs of {graph.name} are calibration samples, and not used."
    )
    return Chosen(
        fresh, "INPUT_SOURCE_HELD_OUT", {"calibration_samples_skipped": text} if len(fresh) < len(given) else {}
    )


def _stand_ins(graph: Graph, model: FloatModel | None, hints: samples.Hints, example: samples.Sample | None) -> Chosen:
    """The example and seeded values, as far as the float model can take them."""
    generator = np.random.default_rng(_SEED)
    trouble: list[str] = []
    values = [example] if example is not None and _works(model, example, trouble) else []
    examples = len(values)
    # Without a model to compare with, the samples only make the binary run.
    wanted = _STAND_INS if model and graph.inputs else 1
    for attempt in range(2 * _STAND_INS):
        if len(values) == wanted:
            break
        sample = seeded.draw(graph.inputs, hints, generator, mild=attempt >= _STAND_INS)
        if _works(model, sample, trouble):
            values.append(sample)
    if model:
        model.restart()
    if not values or (trouble and not any(array.any() for sample in values for array in sample)):
        summary = f"There is nothing to check {graph.name} on: given seeded values, the float model {trouble[-1]}."
        raise TaskError("no_usable_inputs", summary, "Pass real samples with --inputs.")
    kinds = ["EXAMPLE"] * examples + ["RANDOM"] * (len(values) > examples)
    source = "INPUT_SOURCE_" + "_AND_".join(kinds)
    text = f"NO HELD-OUT INPUTS: {graph.name} is validated on {_STAND_IN_WORDS[source]}, which says little of its "
    return Chosen(values, source, {"no_validation_inputs": text + "accuracy on real data. Pass --inputs."})


def _works(model: FloatModel | None, sample: samples.Sample, trouble: list[str]) -> bool:
    """If not, adds what the model does to `trouble`."""
    try:
        if not model or not any(np.isnan(output).any() for output in model.run(sample)):
            return True
        trouble.append("gives NaN")
    except (TaskError, MemoryError):
        raise
    except Exception as error:
        trouble.append(f"fails ({' '.join(str(error).split())[:300]})")
    return False
