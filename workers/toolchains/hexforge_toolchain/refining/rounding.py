"""Rounds a layer's weights so that its results change least, rather than each weight.

Each input's rounding error is passed on to the weights of the inputs that go with it, as GPTQ does (Frantar and others,
arXiv 2210.17323). What is left on average goes into the bias.
"""

from collections import defaultdict
from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional

from hexforge_toolchain.refining.simulation import Layer, Rounded, Simulation
from hexforge_toolchain.samples import Sample

# Errors are passed on within this many inputs, which keeps time and memory in step with the weights.
_BLOCK, _BATCH = 256, 32
_PLACES_OF_A_SAMPLE = 256
# A few samples show less of how inputs go together than they seem to.
_DAMPING = 0.05
_CLIPS = (1, 0.9, 0.8, 0.7, 0.6, 0.5)


class Moments:
    """Of what a layer's weights are multiplied with: by group and block, and then by input."""

    def __init__(self, layer: Layer) -> None:
        self._layer, self.count = layer, 0
        width = layer.weight[0].numel()
        self._blocks = -(-width // _BLOCK)
        self.size = -(-width // self._blocks)
        self._sum = torch.zeros(layer.groups * self._blocks, self.size)
        self._products = torch.zeros(*self._sum.shape, self.size)

    def blocked(self, rows: Tensor) -> Tensor:
        """From group, row and input to block, input and row."""
        rows = functional.pad(rows, (0, self._blocks * self.size - rows.shape[2]))
        return rows.unflatten(2, (self._blocks, -1)).permute(0, 2, 3, 1).flatten(0, 1)

    def unblocked(self, blocks: Tensor) -> Tensor:
        weight = self._layer.weight
        rows = blocks.unflatten(0, (-1, self._blocks)).permute(0, 3, 1, 2).reshape(len(weight), -1)
        return rows[:, : weight[0].numel()].reshape(weight.shape)

    def add(self, value: Tensor, generator: torch.Generator) -> None:
        patches = _patches(self._layer, value, generator)
        blocks = self.blocked(patches.reshape(len(patches), self._layer.groups, -1).transpose(0, 1))
        self._sum += blocks.sum(2)
        self._products.baddbmm_(blocks, blocks.mT)
        self.count += len(patches)

    def mean(self) -> Tensor:
        return self._sum / self.count

    def covariance(self) -> Tensor:
        """Without a bias, the mean's error too must be made up by other weights."""
        products, mean = self._products.double() / self.count, self.mean().double()
        return products if self._layer.bias is None else products - mean[:, :, None] * mean[:, None]


def measure(simulation: Simulation, layers: list[Layer], samples: Sequence[Sample]) -> dict[Layer, Moments]:
    moments, readers = {layer: Moments(layer) for layer in layers}, defaultdict(list)
    for layer in layers:
        readers[layer.input].append(moments[layer])
    generator = torch.Generator().manual_seed(0)

    def see(name: str, value: Tensor) -> None:
        for each in readers[name]:
            each.add(value, generator)

    for sample in samples:
        simulation.watch(sample, readers, see)
    return {layer: each for layer, each in moments.items() if each.count}


def round_weights(layer: Layer, moments: Moments) -> Rounded:
    covariance = moments.covariance()
    exact = moments.blocked(layer.by_input().flatten(2))
    scales = _scales(layer, moments.unblocked(covariance.diagonal(0, 1, 2)[..., None].float().expand_as(exact)))
    steps = moments.blocked(scales.reshape(layer.groups, -1, 1).expand(-1, -1, layer.weight[0].numel()))[:, :1]
    rounded = _with_errors_passed_on(exact / steps, _shares(covariance), layer.levels) * steps
    shift = (moments.mean()[:, None] @ (exact - rounded)).reshape(layer.groups, -1, exact.shape[2]).sum(1).flatten()
    return Rounded(moments.unblocked(rounded), None if layer.bias is None else layer.bias + shift, scales)


def _patches(layer: Layer, x: Tensor, generator: torch.Generator) -> Tensor:
    """What some of the layer's results are made from, each by input channel and the kernel's axes."""
    kernel = layer.weight.shape[2:]
    x = x.reshape(-1, *x.shape[-1 - len(kernel) :])
    if window := layer.window:
        x = functional.pad(x, [amount for amount in reversed(window.padding) for _ in range(2)])
        for axis, (size, stride, dilation) in enumerate(zip(kernel, window.strides, window.dilations, strict=True)):
            x = x.unfold(2 + axis, (size - 1) * dilation + 1, stride)[..., ::dilation]
    x = x.movedim(1, 1 + len(kernel))
    places = x.shape[: 1 + len(kernel)]
    chosen = torch.randperm(places.numel(), generator=generator)[:_PLACES_OF_A_SAMPLE]
    return x[torch.unravel_index(chosen, places)]


def _scales(layer: Layer, variances: Tensor) -> Tensor:
    """Few bits are better spent if a channel's largest weights are clipped."""
    whole, weight, importance = layer.scales(layer.levels), layer.weight.flatten(1), variances.flatten(1).clamp(min=0)
    if layer.levels > 7:
        return whole
    candidates = torch.tensor(_CLIPS)[:, None, None] * whole[:, None]
    errors = [
        (((weight / each).round().clamp(-layer.levels, layer.levels) * each - weight).square() * importance).sum(1)
        for each in candidates
    ]
    return whole * torch.tensor(_CLIPS)[torch.stack(errors).argmin(0)]


def _shares(covariance: Tensor) -> Tensor:
    """How much of each input's error every later input takes."""
    diagonal = covariance.diagonal(0, 1, 2)
    diagonal += _DAMPING * (diagonal.abs() + diagonal.abs().mean(1, keepdim=True)) + torch.finfo(torch.float32).tiny
    # The upper Cholesky factor of its inverse. `inv` itself fails on a batch of large matrices, given several threads.
    lower, failed = torch.linalg.cholesky_ex(covariance.flip(1, 2))
    factor = torch.linalg.solve_triangular(lower, torch.eye(lower.shape[1], dtype=lower.dtype), upper=False).flip(1, 2)
    shares: Tensor = (factor / factor.diagonal(0, 1, 2)[..., None]).float()
    return shares.masked_fill(failed.bool()[:, None, None], 0)


def _with_errors_passed_on(weights: Tensor, shares: Tensor, levels: int) -> Tensor:
    weights = weights.contiguous()
    for start in range(0, weights.shape[1], _BATCH):
        batch, later = weights[:, start : start + _BATCH], slice(start + _BATCH, None)
        errors, own = torch.zeros_like(batch), shares[:, start : start + _BATCH]
        for index in range(batch.shape[1]):
            row = batch[:, index]
            rounded = row.round().clamp_(-levels, levels)
            errors[:, index] = row - rounded
            row.copy_(rounded)
            batch[:, index + 1 :] -= own[:, index, start + index + 1 : later.start, None] * errors[:, index, None]
        weights[:, later] -= own[:, :, later].mT @ errors
    return weights
