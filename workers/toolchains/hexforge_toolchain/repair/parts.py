"""A rewritten float model as operators that can be cut out of it, whatever its format."""

import enum
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from hexforge_toolchain.layer_precisions import Layer
from hexforge_toolchain.messages import Graph, Origin
from hexforge_toolchain.samples import Array, Sample

# The forms that every format has. The second is for a model that is quantized here.
ON_CPU = "moved_to_cpu"
IN_FP16 = "kept_in_fp16"
MOVED_REASON = "Qualcomm's toolchain fails on it or gets it wrong, so a repair has moved it"


class Role(enum.Enum):
    COMPUTES = enum.auto()
    # It goes along with whatever reads it.
    CONSTANT = enum.auto()
    # It quantizes or dequantizes, and goes along with the operators on both of its sides.
    CONVERTS = enum.auto()
    # It picks one of several results, and goes along with their maker.
    PICKS = enum.auto()


@dataclass(frozen=True)
class Operator:
    name: str
    role: Role
    # Both by the names of values.
    reads: list[str]
    gives: list[str]
    origin: Origin
    # What precision rules know it by. The name is the one that it has in the user's model.
    layer: Layer
    # Equal for those that differ only in their values.
    likeness: Hashable
    # The other forms that it can be written in.
    forms: list[str]


@dataclass(frozen=True)
class Cut:
    """A model made of some operators, which are in the order that they run."""

    operators: list[str]
    inputs: list[str]
    outputs: list[str]


class Dissection(Protocol):
    # In the order that they run.
    operators: list[Operator]
    outputs: list[str]

    def values(self, names: list[str], samples: Sequence[Sample]) -> list[list[Array]]:
        """These values, for each of the whole model's samples. It may spoil the dissection."""

    def write(self, cut: Cut, inputs: Sample, outputs: list[Array], stem: Path) -> tuple[Graph, dict[str, str]]:
        """Saves the cut with the format's extension. Also gives the name that each operator has there."""

    def run_in_fp16(self, graph: Graph, sample: Sample) -> list[Array]:
        """Runs what `write` gave on the CPU, with every tensor rounded to fp16."""


def cut(dissection: Dissection, part: Sequence[str]) -> Cut:
    """These computing operators, with all that goes along with them."""
    operators, kept = dissection.operators, set(part)
    own: dict[str, None] = {}
    for each in operators:
        if each.name in kept or (each.role in (Role.CONVERTS, Role.PICKS) and each.reads[0] in own):
            kept.add(each.name)
            own |= dict.fromkeys(each.gives)
    read: dict[str, None] = {}
    for each in reversed(operators):
        if each.name in kept or (each.role in (Role.CONSTANT, Role.CONVERTS) and read.keys() & each.gives):
            kept.add(each.name)
            read |= dict.fromkeys(each.reads)
    given = {name for each in operators if each.name in kept for name in each.gives}
    wanted = {*dissection.outputs, *(name for each in operators if each.name not in kept for name in each.reads)}
    # An operator that writes in place may have no reader at all.
    wanted |= {each.gives[0] for each in operators if each.name in part and not read.keys() & each.gives}
    return Cut(
        [each.name for each in operators if each.name in kept],
        [name for name in reversed(read) if name not in given],
        [name for name in own if name in wanted],
    )
