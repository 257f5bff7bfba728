"""A classifier of which one small part needs 16 bits, in both formats, with samples."""

import numpy as np
import torch
from torch import nn

from tests.support import models

SHAPE = (1, 3, 16, 16)


class Fragile(nn.Module):
    """`shift` puts one channel so far above the others that 8 bits lose them, and `unshift` takes that back."""

    def __init__(self):
        super().__init__()
        self.body = nn.Sequential(nn.Conv2d(3, 16, 3), nn.BatchNorm2d(16), nn.ReLU(), nn.Conv2d(16, 16, 3, stride=4))
        self.shift, self.unshift, self.head = nn.Conv2d(16, 4, 1), nn.Conv2d(4, 4, 1), nn.Linear(36, 10)
        self.shift.bias.data[0] = 100
        self.unshift.weight.data[:, 0] = 0
        self.unshift.bias.data.zero_()
        self.head.weight.data *= 50

    def forward(self, x):
        return self.head(self.unshift(self.shift(self.body(x)).abs()).flatten(1))


def save(path, seed=0):
    module, example = models.seeded(Fragile, seed), (torch.randn(SHAPE),)
    if path.suffix == ".pt2":
        return models.save(path, module, example)
    torch.onnx.export(module, example, path, input_names=["x"], opset_version=17, dynamo=False)
    return path


def save_samples(path, count, seed, model_seed=None):
    """With `model_seed`, the labels are that model's own choices, but for the first quarter."""
    arrays = {"x": np.random.default_rng(seed).standard_normal((count, *SHAPE[1:]), np.float32)}
    if model_seed is not None:
        arrays["labels"] = models.seeded(Fragile, model_seed)(torch.from_numpy(arrays["x"])).argmax(1).numpy()
        arrays["labels"][: count // 4] = (arrays["labels"][: count // 4] + 1) % 10
    np.savez(path, **arrays)
    return path
