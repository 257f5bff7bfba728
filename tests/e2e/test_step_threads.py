"""A step has more threads where a worker has fewer slots than cores."""

import numpy as np
import torch
import torch.ao.quantization.fx._decomposed

from tests.support import models
from tests.support.service import Service


def test_refining_a_wide_layer_gives_the_same_weights_on_any_number_of_threads(service, seed, tmp_path):
    layers = models.seeded(lambda: torch.nn.Sequential(torch.nn.Conv2d(256, 16, 3), torch.nn.Conv2d(16, 4, 1)), seed)
    model = models.save(tmp_path / "net.pt2", layers, (torch.randn(1, 256, 8, 8),))
    np.savez(tmp_path / "samples.npz", input=np.random.default_rng(0).random((8, 256, 8, 8), np.float32))

    def weights(service, out):
        flags = ["--precision", "8a8w", "--calibration", tmp_path / "samples.npz", "--no-estimate", "--no-validate"]
        service.json("compile", model, "--soc", "SM8650", *flags, "-o", out)
        stored = torch.export.load(out / "SM8650" / "net.quantized.pt2").state_dict
        return [each.tolist() for each in stored.values() if each.dtype == torch.int8]

    with Service(tmp_path, worker=["--slots", 1], farm=None) as wide:
        assert weights(wide, tmp_path / "wide") == weights(service, tmp_path / "usual") != []
