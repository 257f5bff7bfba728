"""Small seeded models, by the rewrite that each needs."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import nn
from torch.nn import functional

IMAGE, VOLUME, ROWS = (1, 4, 10, 10), (1, 2, 6, 7, 8), (2, 4, 11)


class Function(nn.Module):
    def __init__(self, function, *layers):
        super().__init__()
        self.function, self.layers = function, nn.ModuleList(layers)

    def forward(self, x):
        return self.function(x, *self.layers)


@dataclass
class Case:
    """`function` takes the input and a layer for each of `layers`. `x` is a shape, or makes an input."""

    function: Callable
    x: tuple | Callable = IMAGE
    layers: tuple = ()
    precision: str = "fp16"
    # What the vendor's compiler does with the untouched model: `fails`, `wrong` or `on the CPU`.
    fault: str = ""
    # How far float32 leaves the untouched model from the true result.
    rounding: float = 1e-5

    def build(self):
        torch.manual_seed(0)
        module = Function(self.function, *(make() for make in self.layers)).eval()
        for name, tensor in module.state_dict().items():
            if tensor.is_floating_point() and tensor.dim() == 1:
                tensor.uniform_(0.5, 2) if "var" in name else tensor.normal_()
        return module

    def sample(self):
        return self.x() if callable(self.x) else torch.randn(self.x)


def layer(make, x=IMAGE, **more):
    return Case(lambda x, only: only(x), x, (make,), **more)


def resized(x=IMAGE, fault="", **settings):
    return Case(lambda x: functional.interpolate(x, **settings), x, fault=fault)


def padded(amounts, x=IMAGE, precision="fp16", fault="", **settings):
    return Case(lambda x: functional.pad(x, amounts, **settings), x, precision=precision, fault=fault)


def pixels():
    return torch.randint(3, 100, (1, 6, 6, 3), dtype=torch.uint8)


def positive():
    return torch.rand(4, 10) * 10 + 0.1


def weight_normed():
    return nn.utils.parametrizations.weight_norm(nn.Conv1d(16, 16, 4, padding=2, groups=2), dim=2)


def written_between_readers(x):
    steps = torch.zeros(10)
    steps[2:5] = 1
    first = x * steps
    steps[4:] += 2
    return first + x * steps


def written_from_the_input(x):
    canvas = torch.zeros(10) + torch.arange(10)
    part = canvas[:5]
    canvas[3:] = x[0, 0, 0, 3:]
    return torch.cat([part * 2, canvas])


def under_no_grad(x):
    with torch.no_grad(), torch.autocast("cpu", enabled=False):
        angles = (torch.arange(10.0) * x.new_ones(1)).cos()
    return x * angles


class ByteTable(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("rows", torch.randint(256, (20, 8), dtype=torch.uint8))

    def forward(self, ids):
        return functional.embedding(ids, self.rows).float() / 100


def windows(x, linear):
    return linear(x.view(2, 2, 4, 2, 4, 8).permute(0, 1, 3, 2, 4, 5).contiguous().view(-1, 16, 8))


def repeated(keys, heads, times):
    split = keys.unflatten(-1, (heads, -1)).transpose(1, 2)
    return split[:, :, None].expand(-1, -1, times, -1, -1).flatten(1, 2)


def shuffled(*order):
    return Case(lambda x: x.view(2, 3, 2, 5, 2, 3, 2).permute(order).transpose(0, -1).reshape(6, -1), (24, 30))


def constant_channels(x, convolution):
    return torch.cat([convolution(x), torch.full((1, 2, 10, 10), 0.75)], 1)


class DeadChannel(nn.Module):
    def __init__(self):
        super().__init__()
        # Not in the state, which a case fills at random.
        alive = torch.tensor([1.0, 1, 0, 1])
        for name, value in {
            "alive": alive[:, None, None],
            "mean": alive / 9,
            "var": alive,
            "ones": torch.ones(4),
        }.items():
            self.register_buffer(name, value.clone(), persistent=False)

    def forward(self, x):
        return functional.batch_norm(x * self.alive, self.mean, self.var, self.ones, self.ones)


def large_rms(x):
    large = x * 900
    return large / (large * large).mean(-1, keepdim=True).sqrt()


PLACES = torch.tensor([0, 2, -1])
CASES = {
    "folded_constants": [
        layer(weight_normed, (1, 16, 20), fault="fails"),
        Case(lambda x, norm: x + norm(torch.ones_like(x).cumsum(-1)), layers=(lambda: nn.LayerNorm(10),)),
        Case(lambda x: x * torch.arange(20.0).split(10)[1] + torch.arange(100.0).view(10, 10).t()),
        Case(written_between_readers),
        Case(written_from_the_input),
        Case(under_no_grad),
    ],
    "float64": [
        Case(lambda x: torch.fmod(x.double(), 100).float().tanh(), fault="wrong"),
        Case(lambda x, fc: fc(x.to(torch.float64)).float(), layers=(lambda: nn.Linear(10, 3).double(),)),
    ],
    "several_indices": [
        Case(lambda x: x[:, PLACES, PLACES.flip(0)], fault="on the CPU"),
        Case(lambda x: x[torch.arange(4)[:, None, None], torch.arange(6)[None, None]] * 2, (4, 6)),
        Case(lambda x: x[:, PLACES[:, None], :, PLACES]),
        Case(lambda x: x[(x[:, 0] > 0).long() - 1, (x[:, 1] > 0).long()], (4, 6)),
    ],
    "boolean_not": [Case(lambda x: torch.where(~(x > 0), x, x * 2), fault="on the CPU")],
    "uint8_to_float": [
        Case(lambda x: x.permute(0, 3, 1, 2).float() / 255, pixels, fault="wrong"),
        Case(lambda x: x[:, 1:] / 255, pixels, precision="16a8w", fault="wrong"),
        layer(ByteTable, lambda: torch.randint(20, (1, 6))),
    ],
    "high_rank": [
        Case(windows, (2, 8, 8, 8), (lambda: nn.Linear(8, 8),), fault="on the CPU"),
        shuffled(6, 4, 2, 0, 5, 3, 1),
        shuffled(0, 5, 4, 3, 2, 1, 6),
        shuffled(6, 1, 2, 3, 4, 5, 0),
    ],
    "repeated_heads": [
        Case(lambda x, fc: repeated(fc(x), 1, 2), (1, 8, 16), (lambda: nn.Linear(16, 8),), fault="wrong"),
        Case(lambda x: repeated(x, 2, 3), (2, 8, 16)),
    ],
    "padding_mode": [
        layer(lambda: nn.Conv2d(4, 3, 3, padding=1, padding_mode="replicate"), fault="fails"),
        padded((1, 2, 0, 1), mode="circular", fault="on the CPU"),
        padded((2, -1, -2, 3, 0, 1), VOLUME, mode="replicate"),
    ],
    "padding_value": [
        padded((1, 1, 1, 1), precision="16a8w", value=-9.0, fault="wrong"),
        padded((-1, 2), ROWS, "8a8w", value=3.0),
    ],
    "uniform_border": [
        Case(constant_channels, layers=(lambda: nn.Conv2d(4, 5, 1),), precision="16a8w", fault="wrong"),
        Case(lambda x: torch.cat([torch.full((1, 1, 10, 10), -2.0), x, -x, torch.ones(IMAGE)], -3), precision="8a8w"),
    ],
    "baddbmm": [
        Case(
            lambda x: x[:, :, :1].baddbmm(x, x.transpose(1, 2), alpha=0.5), ROWS, precision="16a8w", fault="on the CPU"
        ),
        Case(lambda x: x.baddbmm(x[:, :, :4], x, beta=2), ROWS, precision="8a8w"),
    ],
    "resize": [
        resized(size=(15, 7), fault="wrong"),
        resized(scale_factor=1.55, mode="bilinear", fault="wrong"),
        resized(scale_factor=2.05),
        resized(ROWS, size=17, mode="linear", align_corners=True),
        resized(VOLUME, scale_factor=(2, 0.5, 1.3), mode="trilinear"),
    ],
    "max_pool3d": [
        layer(lambda: nn.MaxPool3d(2), VOLUME, fault="wrong"),
        layer(lambda: nn.MaxPool3d((2, 3, 2), (1, 2, 2), (0, 1, 1), 2, ceil_mode=True), VOLUME),
    ],
    "padded_max_pool": [
        layer(lambda: nn.MaxPool2d(2, 2, 1), fault="wrong"),
        layer(lambda: nn.MaxPool2d((3, 2), 2, 1, ceil_mode=True), (4, 10, 9)),
        layer(lambda: nn.MaxPool1d(2, padding=1), ROWS),
    ],
    "dilated_max_pool": [
        layer(lambda: nn.MaxPool2d(3, 1, dilation=2), fault="on the CPU"),
        layer(lambda: nn.MaxPool1d(3, 2, 1, 3, ceil_mode=True), ROWS),
    ],
    "adaptive_max_pool": [
        layer(lambda: nn.AdaptiveMaxPool2d((3, 4)), fault="wrong"),
        layer(lambda: nn.AdaptiveMaxPool1d(1), ROWS),
        layer(lambda: nn.AdaptiveMaxPool3d((4, None, 11)), VOLUME),
    ],
    "partial_average_pool": [
        layer(lambda: nn.AvgPool1d(3, ceil_mode=True), ROWS, fault="wrong"),
        layer(lambda: nn.AvgPool2d(3, 2, 1, ceil_mode=True)),
        layer(lambda: nn.AvgPool2d(3, 2, 1, ceil_mode=True, count_include_pad=False)),
        layer(lambda: nn.AvgPool3d(2, divisor_override=3), VOLUME),
    ],
    "adaptive_average_pool": [
        layer(lambda: nn.AdaptiveAvgPool2d((3, 4)), fault="fails"),
        layer(lambda: nn.AdaptiveAvgPool1d(5), (1, 8, 100), precision="16a8w", fault="on the CPU"),
        layer(lambda: nn.AdaptiveAvgPool3d((4, None, 11)), VOLUME),
    ],
    "channel_prelu": [layer(lambda: nn.PReLU(4), fault="wrong"), layer(lambda: nn.PReLU(4), ROWS)],
    "softplus": [
        Case(lambda x: functional.softplus(x * 5), fault="wrong"),
        Case(lambda x: functional.softplus(x * 50, beta=2)),
    ],
    "lone_batch_norm": [
        layer(lambda: nn.BatchNorm1d(5), (4, 5), precision="16a8w", fault="wrong"),
        layer(lambda: nn.BatchNorm2d(4, affine=False), precision="16a8w"),
        layer(DeadChannel, fault="wrong"),
    ],
    "plain_layer_norm": [
        Case(lambda x: functional.layer_norm(x, (11,)), ROWS, precision="16a8w", fault="on the CPU"),
        layer(lambda: nn.LayerNorm((4, 11)), ROWS, fault="on the CPU"),
    ],
    "rms_norm": [
        Case(large_rms, (1, 4, 64), fault="wrong"),
        Case(lambda x: (x.pow(2).mean(-1, keepdim=True) + 0.5).rsqrt() * x),
    ],
    "flat_rms_norm": [
        layer(lambda: nn.RMSNorm(16, 1e-6), (1, 16, 4, 16), fault="wrong"),
        Case(lambda x, n: n.weight * (x * (x.pow(2).mean(-1, True) + 1e-6).rsqrt()), layers=(lambda: nn.RMSNorm(10),)),
    ],
    "scaled_vector_norm": [
        Case(lambda x: functional.normalize(x * 100, dim=-1), (1, 4, 64), fault="wrong"),
        Case(lambda x: torch.linalg.vector_norm(x * torch.arange(10), dim=(1, 2))),
        Case(lambda x: torch.linalg.vector_norm(x) * x),
    ],
    "scaled_sum": [Case(lambda x: (x + torch.arange(10.0)) * 9, fault="wrong")],
    "untaken_branch": [
        Case(lambda x: torch.where(x < 1, x, x.relu().log()), precision="16a8w", fault="fails"),
        Case(lambda x: torch.where(x > 0, x.sqrt() / 3 + 1, 0.0), precision="8a8w"),
    ],
}
# These change a quantized range, and nothing in float.
RANGE_CASES = {
    "integer_cast_range": [
        Case(lambda x: x[..., None].float() * 0.5, lambda: torch.randint(2, (4, 8)), precision="16a8w", fault="wrong"),
    ],
    "softmax_range": [
        Case(lambda x: (x / 100).softmax(-1), ROWS, precision="16a8w", fault="wrong"),
        Case(lambda x: functional.scaled_dot_product_attention(x / 20, x / 20, x), precision="16a8w", fault="wrong"),
    ],
    "logarithm_range": [
        Case(torch.log1p, positive, precision="16a8w", fault="wrong"),
        Case(lambda x: (x + 1).log2() + (x + 1).log10(), positive, precision="16a8w", fault="wrong"),
    ],
}
