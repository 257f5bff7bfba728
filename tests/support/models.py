"""Tiny seeded models. Each `save_*` writes one to `path` and returns that path."""

import numpy as np
import torch
from torch import nn

CONV_NET_INPUT = (1, 3, 16, 16)


class ConvNet(nn.Module):
    """A classifier: `x` of CONV_NET_INPUT to ten scores."""

    def __init__(self):
        super().__init__()
        self.features = nn.Sequential(nn.Conv2d(3, 16, 3), nn.ReLU(), nn.Conv2d(16, 32, 3, stride=2), nn.ReLU())
        self.head = nn.Linear(32, 10)

    def forward(self, x):
        return self.head(self.features(x).mean((2, 3)))


class FallbackNet(nn.Module):
    """Two convolutions around `fmod`, which the NPU lacks."""

    def __init__(self):
        super().__init__()
        self.first = nn.Conv2d(3, 4, 3)
        self.second = nn.Conv2d(4, 4, 3)

    def forward(self, x):
        return self.second(torch.fmod(self.first(x), 100.0))


def seeded(module_class, seed=0):
    torch.manual_seed(seed)
    return module_class().eval()


def save(path, module, args, kwargs=None, dynamic_shapes=None):
    torch.export.save(torch.export.export(module, args, kwargs, dynamic_shapes=dynamic_shapes), path)
    return path


def save_conv_net(path, seed=0):
    return save(path, seeded(ConvNet, seed), (torch.randn(CONV_NET_INPUT),))


def save_dynamic_conv_net(path, seed=0):
    """The batch of `x` is dynamic, up to 8, and 2 in the example."""
    batch = {"x": {0: torch.export.Dim("batch", max=8)}}
    return save(path, seeded(ConvNet, seed), (torch.randn(2, *CONV_NET_INPUT[1:]),), dynamic_shapes=batch)


def save_fallback_net(path, seed=0):
    return save(path, seeded(FallbackNet, seed), (torch.randn(CONV_NET_INPUT),))


def save_conv_net_samples(path, count=4, seed=0):
    """An `.npz` for any of these models."""
    np.savez(path, x=np.random.default_rng(seed).standard_normal((count, *CONV_NET_INPUT[1:]), np.float32))
    return path


def save_linear(path, rows, seed=0):
    """`input` of rows x 256 through one weight of 256 x 512, which depends only on the seed."""
    return save(path, seeded(lambda: nn.Linear(256, 512), seed), (torch.randn(rows, 256),))


class MixedOutputs(nn.Module):
    """Four boxes joined to six far smaller scores; zeros; and class numbers."""

    def __init__(self):
        super().__init__()
        self.box, self.score = nn.Linear(16, 4), nn.Linear(16, 6)

    def forward(self, x):
        scores = self.score(x)
        return torch.cat([self.box(x).sigmoid() * 640, scores.sigmoid()], 1), (-x.abs() - 1).relu(), scores.argmax(-1)


def save_mixed_outputs(path):
    return save(path, seeded(MixedOutputs), (torch.randn(64, 16),))


def save_trained_quantized(path):
    """The conv net after one step of quantization-aware training. It needs QNN_SDK_ROOT."""
    from executorch.backends.qualcomm.quantizer.quantizer import QnnQuantizer, QuantDtype
    from torchao.quantization.pt2e.quantize_pt2e import convert_pt2e, prepare_qat_pt2e

    quantizer, example = QnnQuantizer(), (torch.randn(CONV_NET_INPUT),)
    quantizer.set_default_quant_config(QuantDtype.use_8a8w, is_qat=True, is_conv_per_channel=True)
    trained = prepare_qat_pt2e(torch.export.export(seeded(ConvNet), example).module(), quantizer)
    trained(*example)
    return save(path, convert_pt2e(trained), example)
