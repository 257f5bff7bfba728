"""What a source format and a runtime must each provide. `registry.py` and `toolchain.py` list them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, NoReturn, TypeVar

from hexforge_toolchain.check import Emulated, Method
from hexforge_toolchain.layer_accuracy import Probe
from hexforge_toolchain.messages import Compiled, Graph, Options, Quantization, Soc, TaskError
from hexforge_toolchain.mixing.simulated import Simulated
from hexforge_toolchain.repair.parts import Dissection
from hexforge_toolchain.rewrites.driver import Context
from hexforge_toolchain.step import Step
from hexforge_toolchain.validation_samples import FloatModel

Model = TypeVar("Model", bound=FloatModel)


def _lacking(*_: object) -> NoReturn:
    """For what a runtime's `lacks.py` names, and the server therefore never asks for."""
    raise TaskError("unsupported_option", "That cannot be done with a model of this format.", "Give a .pt2.")


@dataclass(frozen=True, kw_only=True)
class Part:
    # Does in the fork server what every step would repeat. It must start no thread.
    warm: Callable[[], None] = lambda: None


@dataclass(frozen=True, kw_only=True)
class SourceFormat(Part, Generic[Model]):
    """A kind of file that holds a model."""

    load: Callable[[Graph], Model]
    # Writes the quantized model, in the same format, into the step's outputs.
    quantize: Callable[[Graph, Quantization, Step], None] = _lacking
    # The model as it is about to be quantized. None if it cannot be simulated.
    simulate: Callable[[Graph, Quantization, Step], Simulated | None] = _lacking
    # The model as the compiler or the quantizer gets it, ready to be cut up. It edits the model.
    dissect: Callable[[Model, Context], Dissection] = _lacking
    # Prints the node that an error was raised at, if the traceback shows one of this format.
    print_failing_node: Callable[[Exception], None] = lambda _: None


@dataclass(frozen=True, kw_only=True)
class Runtime(Part, Generic[Model]):
    """What an app loads a binary with."""

    # Writes one binary for these graphs into the step's outputs.
    compile: Callable[[list[Graph], list[Soc], Options, Step], Compiled]
    emulate: Callable[[Method], Emulated]
    # From the float model, which it may edit, and the graph that was compiled: a binary that gives out every layer.
    probe: Callable[[Model, Graph, Soc, Options, Step], Probe] = _lacking


@dataclass(frozen=True)
class Compiler(Generic[Model]):
    source: SourceFormat[Model]
    runtime: Runtime[Model]
