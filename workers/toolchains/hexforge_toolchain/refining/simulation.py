"""A model that is about to be quantized, as the CPU runs it. Its weights and ranges can be changed in place."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import torch
from torch import Tensor

from hexforge_toolchain.refining.wiring import Edge, Encoding, Grid, Unit
from hexforge_toolchain.samples import Sample

Run = Callable[[Sample], list[Tensor]]


@dataclass(frozen=True)
class Window:
    """How a convolution moves, for each of its axes."""

    strides: Sequence[int]
    padding: Sequence[int]
    dilations: Sequence[int]


@dataclass(frozen=True)
class Rounded:
    """A layer's weight on the grid of its `scales`, and the bias that goes with it."""

    weight: Tensor
    bias: Tensor | None
    scales: Tensor


@dataclass(eq=False)
class Layer:
    """A convolution or a linear layer with weights of its own, which have a scale for each output channel."""

    # As the user's model names it.
    name: str
    # Output channels, the input channels of a group, and any axes of a kernel.
    weight: Tensor
    bias: Tensor | None
    # The largest integer of a weight.
    levels: int
    input: str
    groups: int = 1
    window: Window | None = None
    # Unless set, each weight goes to the nearest step.
    refined: Rounded | None = None

    def scales(self, levels: int) -> Tensor:
        """The largest weight of each channel decides."""
        return (self.weight.abs().flatten(1).amax(1) / levels).clamp(min=torch.finfo().tiny)

    def rounded(self, levels: int) -> Rounded:
        if self.refined and levels == self.levels:
            return self.refined
        scales = self.scales(levels)
        steps = scales.reshape(-1, *[1] * (self.weight.dim() - 1))
        return Rounded((self.weight / steps).round_().mul_(steps), self.bias, scales)

    def take_refined(self) -> None:
        """Writes them into the model."""
        if self.refined:
            self.weight.copy_(self.refined.weight)
            if self.bias is not None:
                self.bias.copy_(self.refined.bias)

    def by_input(self) -> Tensor:
        """A view of the weight by group, output channel in it, input channel in it, and the kernel's axes."""
        return self.weight.unflatten(0, (self.groups, -1))


@dataclass(eq=False)
class Chain:
    """Channels that one node gives and only layers read, so that each may be scaled on its way."""

    name: str
    # The weight and bias that give them, with the channels on the first axis.
    sources: list[Tensor]
    readers: list[Layer]
    # The nodes that give them, and the fewest bits that they have there.
    nodes: list[Any]
    bits: int
    # Those nodes then have other values than the float model's, so a comparison of layers must leave them out.
    is_scaled: bool = False


class Simulation(Protocol):
    encodings: list[Encoding]
    layers: list[Layer]
    chains: list[Chain]
    units: dict[str, Unit]
    edges: list[Edge]

    def extremes(self, sample: Sample) -> Tensor:
        """In float: a row for each encoding, with the least and the greatest of its values."""

    def watch(self, sample: Sample, tensors: Collection[str], see: Callable[[str, Tensor], None]) -> list[Tensor]:
        """Runs it in float, shows these tensors, and gives the outputs."""

    def rounded(self, grids: Mapping[Edge, Grid], weights: Mapping[Layer, Rounded]) -> Run:
        """The model with these rounded, and all else exact."""

    def weights_changed(self) -> None: ...

    def commit(self) -> None:
        """Gives the model what has been chosen. It cannot be simulated any more."""
