"""Single operators that need a rewrite, by that rewrite."""

import functools

import torch
from torch import nn
from torch.nn import functional

from tests.workers.toolchains.rewrites.fx_cases import ROWS, VOLUME, Case, layer

# Most of a trained network's activations are negative.
WEIGHTS, LOW = torch.randn(32, 32, generator=torch.Generator().manual_seed(0)) / 8, torch.full((32,), -4.0)


def bags(mode, fault="", **settings):
    def call(ids, bag):
        return bag(ids, torch.tensor([0, 3, 3, 10 if bag.include_last_offset else 7]))

    make = functools.partial(nn.EmbeddingBag, 20, 8, mode=mode, **settings)
    return Case(call, lambda: torch.randint(20, (10,)), (make,), fault=fault)


def apart(*shape):
    """Values that fp16 keeps in their order."""
    return lambda: (torch.randperm(torch.Size(shape).numel()).reshape(shape) - 50) / 16


def with_places(pool):
    return lambda x: torch.stack([part.float() for part in pool(x)])


def recurrent(make, **more):
    def call(x, cell):
        result, state = cell(x)
        return torch.cat([part.flatten() for part in (result, *(state if isinstance(state, tuple) else [state]))])

    return Case(call, (3, 2, 6), (make,), "16a8w", **more)


def speech_front():
    return nn.Sequential(nn.Conv1d(1, 512, 3), nn.GroupNorm(512, 512), nn.GELU(), nn.Conv1d(512, 512, 3, 2))


def offset_attention(x):
    scores = (x / 2 + 1) @ (x.flip(1) + 40).transpose(1, 2)
    scores += torch.where(torch.arange(16) > 12, -1e9, 0)
    return scores.softmax(-1)


CASES = {
    "centered_keys": [Case(offset_attention, (2, 16, 64), fault="wrong", rounding=1e-3)],
    "boolean_slices": [
        Case(lambda x: torch.where((x > 0)[0], x, x * 2), fault="on the CPU"),
        Case(lambda x: torch.where((x > 0)[:, 1:2], x, x * 2), fault="on the CPU"),
    ],
    "default_stride": [Case(lambda x: functional.max_pool2d(x, 2), fault="fails")],
    "embedding_bag": [
        bags("sum", "fails"),
        bags("mean", padding_idx=2),
        bags("max", include_last_offset=True),
    ],
    "erf": [Case(lambda x: x.erf() * 2, fault="on the CPU"), Case(torch.erfc, precision="16a8w")],
    "depthwise_conv3d": [
        layer(lambda: nn.Conv3d(8, 8, 3, padding=1, groups=8), (1, 8, 4, 5, 6), fault="fails"),
        layer(lambda: nn.Conv3d(2, 6, (2, 3, 1), (2, 1, 2), (1, 0, 1), (2, 1, 1), 2, bias=False), (2, *VOLUME[1:])),
    ],
    "long_group_norm": [layer(speech_front, (1, 1, 300))],
    "median": [
        Case(lambda x: x.median(1)[0] * 2, ROWS, fault="fails"),
        Case(with_places(lambda x: x.kthvalue(3, keepdim=True)), apart(*ROWS)),
        Case(torch.median, ROWS),
    ],
    "pool_places": [
        Case(with_places(lambda x: functional.adaptive_max_pool2d(x, 3, True)), apart(1, 2, 7, 8), fault="fails"),
        Case(with_places(lambda x: functional.max_pool3d(x, 3, 2, 1, return_indices=True)), VOLUME),
    ],
    "recurrence": [
        recurrent(lambda: nn.LSTM(6, 8), fault="fails"),
        recurrent(lambda: nn.LSTM(6, 8, 2, batch_first=True, bidirectional=True, proj_size=4)),
        recurrent(lambda: nn.GRU(6, 8, bias=False, bidirectional=True)),
        recurrent(lambda: nn.RNN(6, 8, 2, nonlinearity="relu")),
    ],
    "rounded_decimals": [
        Case(lambda x: x.round(decimals=2) * 2, fault="fails"),
        Case(lambda x: (x * 300).round(decimals=-1)),
    ],
    "unfused_activation": [
        Case(lambda x: functional.silu(functional.linear(x, WEIGHTS, LOW)), (1, 16, 32), fault="wrong"),
        layer(lambda: nn.Sequential(nn.Conv2d(4, 4, 3), nn.BatchNorm2d(4), nn.SiLU(inplace=True))),
        Case(lambda x, fc: functional.gelu(fc(x * 100).transpose(1, 2)), ROWS, (lambda: nn.Linear(11, 5),)),
    ],
    "transposed_convolution": [
        layer(lambda: nn.ConvTranspose2d(6, 6, 3, groups=3), (2, 6, 8, 8), precision="16a8w", fault="fails"),
        layer(lambda: nn.ConvTranspose1d(4, 3, 3, 2, 1, dilation=2), ROWS, precision="16a8w", fault="wrong"),
        layer(lambda: nn.ConvTranspose3d(2, 3, 3, 2, (1, 0, 1), 1), VOLUME, precision="16a8w"),
    ],
}
