"""A model that is about to be quantized, as the CPU runs it. Its weights and ranges can be changed in place."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import torch
from torch import Tensor

from hexforge_toolchain.samples import Sample


@dataclass(eq=False)
class Encoding:
    """The range that some computed tensors share."""

    tensors: list[str]
    bits: int
    is_output: bool
    low: float = 0.0
    high: float = 0.0


@dataclass(frozen=True)
class Window:
    """How a convolution moves, for each of its axes."""

    strides: Sequence[int]
    padding: Sequence[int]
    dilations: Sequence[int]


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
    # Unless set, the largest weight of each channel decides.
    chosen_scales: Tensor | None = None

    def scales(self) -> Tensor:
        if self.chosen_scales is not None:
            return self.chosen_scales
        return (self.weight.abs().flatten(1).amax(1) / self.levels).clamp(min=torch.finfo().tiny)

    def rounded(self) -> Tensor:
        scales = self.scales().reshape(-1, *[1] * (self.weight.dim() - 1))
        return (self.weight / scales).round_().clamp_(-self.levels, self.levels).mul_(scales)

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

    def extremes(self, sample: Sample) -> Tensor:
        """In float: a row for each encoding, with the least and the greatest of its values."""

    def watch(self, sample: Sample, tensors: Collection[str], see: Callable[[str, Tensor], None]) -> list[Tensor]:
        """Runs it in float, shows these tensors, and gives the outputs."""

    def quantized(self, *, exact_weights: bool = False) -> Callable[[Sample], list[Tensor]]:
        """The model with its ranges and weights as they are now."""

    def weights_changed(self) -> None: ...
