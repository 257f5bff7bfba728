"""What a source format and a runtime must each provide. `formats.py` lists those that there are."""

from collections.abc import Callable
from dataclasses import dataclass

from hexforge_toolchain.check import Emulated, Method
from hexforge_toolchain.layer_accuracy import Probe
from hexforge_toolchain.messages import Compiled, Graph, Options, Quantization, Soc
from hexforge_toolchain.step import Step
from hexforge_toolchain.validation_samples import FloatModel


@dataclass(frozen=True)
class Runtime:
    """What an app loads a binary with."""

    # Writes one binary for these graphs into the step's outputs.
    compile: Callable[[list[Graph], list[Soc], Options, Step], Compiled]
    emulate: Callable[[Method], Emulated]
    # From the float graph and the one that was compiled: a binary that gives out every layer.
    probe: Callable[[Graph, Graph, Soc, Options, Step], Probe]


@dataclass(frozen=True)
class SourceFormat:
    """A kind of file that holds a model."""

    load: Callable[[Graph], FloatModel]
    # Writes the quantized model, in the same format, into the step's outputs.
    quantize: Callable[[Graph, Quantization, Step], None]
    runtime: Runtime
