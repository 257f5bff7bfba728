"""Picks the samples on which a binary is compared with its float model. None is one that it was calibrated on."""

import collections
import dataclasses
import itertools
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from hexforge_toolchain import samples, seeded
from hexforge_toolchain.messages import Graph, TaskError

# With the example. The emulator takes seconds for each.
_STAND_INS = 3
# Calibration has another.
_SEED = 1
_NONE, _INFINITY = "", "gives infinity"
_STAND_IN_WORDS = {
    "INPUT_SOURCE_EXAMPLE": "the one example that the model was exported with",
    "INPUT_SOURCE_RANDOM": "seeded random values",
    "INPUT_SOURCE_EXAMPLE_AND_RANDOM": "the example that the model was exported with and on seeded random values",
}


class FloatModel(Protocol):
    """A model on the CPU. Its inputs and outputs are those of its binary, and its state lasts from run to run."""

    def hints(self) -> samples.Hints: ...

    def output_names(self) -> list[str]: ...

    def ends_in_a_layer(self) -> list[bool]:
        """By output: whether a linear layer or a convolution gives it, with at most a softmax or a pool after that."""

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
    # What the model gave for `values`, if it ran on those and no others.
    outputs: list[list[samples.Array]] | None = None
    # The user's file, if `values` are among its samples.
    source_file: samples.Loaded | None = None


def choose(graph: Graph, model: FloatModel | None) -> Chosen:
    """Gives at least one sample. It may run the model, and then restarts it."""
    hints = (model.hints() if model else samples.Hints()).for_graph(graph)
    if not graph.samples:
        example = None if graph.stand_in == "example" else hints.example_for(graph.inputs)
        return _stand_ins(graph, model, hints, example)
    loaded = samples.load(graph, graph.samples)
    given = loaded.values
    if not graph.holds_out:
        return dataclasses.replace(_without_calibration(graph, given), source_file=loaded)
    if held := samples.hold_out(given)[1]:
        text = f"{graph.name} is checked on {len(held)} of the {len(given)} calibration samples, which calibration "
        text += "leaves out. --inputs gives others."
        return Chosen(held, "INPUT_SOURCE_HELD_OUT", {"samples_held_out": text}, source_file=loaded)
    return _stand_ins(graph, model, hints.like(graph.inputs, given[0]), None)


def _without_calibration(graph: Graph, given: list[samples.Sample]) -> Chosen:
    seen = set(map(samples.digest, samples.load(graph, graph.calibration).values)) if graph.calibration else set()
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
    drawn = (seeded.draw(graph.inputs, hints, generator, mild=n >= _STAND_INS) for n in range(2 * _STAND_INS))
    # Without a model to compare with, the samples only make the binary run.
    wanted = _STAND_INS if model else 1
    by_trouble: dict[str, list[samples.Sample]] = collections.defaultdict(list)
    seen = set()
    outputs: list[list[samples.Array]] = []
    for sample in itertools.chain([] if example is None else [example], drawn):
        if len(by_trouble[_NONE]) < wanted and samples.digest(sample) not in seen:
            seen.add(samples.digest(sample))
            by_trouble[trouble(model, sample, outputs)].append(sample)
    if model:
        model.restart()
    values = by_trouble[_NONE]
    if _only_zeros(values):
        # The model may mean its infinities, as one that masks its scores does.
        values = (values + by_trouble[_INFINITY])[:wanted]
    if _only_zeros(values):
        worst = max((key for key, failed in by_trouble.items() if failed), default=_NONE) or "is given only zeros"
        summary = f"There is nothing to check {graph.name} on: with seeded values, the float model {worst}."
        raise TaskError("no_usable_inputs", summary, "Pass real samples with --inputs.")
    examples = sum(sample is example for sample in values)
    source = "INPUT_SOURCE_" + "_AND_".join(["EXAMPLE"] * examples + ["RANDOM"] * (len(values) > examples))
    text = f"No held-out inputs: {graph.name} is validated on {_STAND_IN_WORDS[source]}, which says little of its "
    notices = {"no_validation_inputs": text + "accuracy on real data. Pass --inputs."}
    return Chosen(values, source, notices, outputs if len(by_trouble[_NONE]) == len(seen) else None)


def _only_zeros(values: list[samples.Sample]) -> bool:
    """A model without inputs has nothing else to be checked on."""
    return all(any(array.size for array in sample) and not any(array.any() for array in sample) for sample in values)


def trouble(model: FloatModel | None, sample: samples.Sample, given: list[list[samples.Array]]) -> str:
    """What the float model does wrong with it. Adds its outputs to `given`."""
    try:
        outputs = model.run(sample) if model else []
    except (TaskError, MemoryError):
        raise
    except Exception as error:
        return f"fails ({' '.join(str(error).split())[:300]})"
    given.append(outputs)
    if any(np.isnan(output).any() for output in outputs):
        return "gives NaN"
    return _INFINITY if any(np.isinf(output).any() for output in outputs) else _NONE
