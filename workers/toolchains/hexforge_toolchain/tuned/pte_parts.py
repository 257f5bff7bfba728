"""What a compile has put around its context binaries, from which the `.pte` can be written with other ones."""

import dataclasses
from collections.abc import Callable
from typing import Any, NamedTuple

from executorch.exir._serialize import _serialize

from hexforge_toolchain.messages import Compiled
from hexforge_toolchain.step import Step
from hexforge_toolchain.tuned.wrapping import around


class Parts(NamedTuple):
    # The arguments of ExecuTorch's serializer.
    pte: dict[str, Any]
    compiled: Compiled

    @property
    def program(self) -> Any:
        return self.pte["pte_file"].program

    def write(self, step: Step, memory_figures: dict[str, int]) -> Compiled:
        step.set_stage("writing the binary")
        binary = step.outputs / self.compiled.binary.name
        with binary.open("wb") as file:
            _serialize.serialize_pte_binary(**self.pte).write_to_file(file)
        return dataclasses.replace(self.compiled, binary=binary, memory_figures=memory_figures)


def of(compile_: Callable[[], Compiled]) -> Parts:
    """They can be pickled, and so give no costs."""
    serialized = []

    def note(serialize: Any, **pte: Any) -> Any:
        serialized.append(pte)
        return serialize(**pte)

    with around(_serialize, "serialize_pte_binary", note):
        compiled = compile_()
    return Parts(serialized[-1], dataclasses.replace(compiled, costs=list))
