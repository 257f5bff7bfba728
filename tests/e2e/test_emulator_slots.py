"""The farm's emulator on several cores."""

import re

import numpy as np
import torch

from tests.support import models
from tests.support.service import wait_for

ON_EMULATOR = ["--soc", "SM8650", "--on", "emulator", "--no-estimate"]


def test_a_long_run_counts_its_samples_and_holds_up_no_short_one(service, conv_net, tmp_path):
    layers = [torch.nn.Upsample(scale_factor=16), torch.nn.Conv2d(3, 64, 3), torch.nn.Conv2d(64, 64, 5)]
    heavy = torch.nn.Sequential(*layers, torch.nn.AvgPool2d(32)).eval()
    model = models.save(tmp_path / "heavy.pt2", heavy, (torch.randn(1, 3, 8, 8),))
    np.savez(tmp_path / "many.npz", input=np.random.default_rng(0).standard_normal((300, 3, 8, 8), np.float32))
    long = service.json("compile", model, *ON_EMULATOR, "--inputs", tmp_path / "many.npz", "--no-wait")["id"]

    def sample():
        stages = " ".join(step["stage"] for step in service.json("job", long)["steps"])
        return max(map(int, re.findall(r"running sample (\d+) of 300 on emulator", stages)), default=0)

    try:
        wait_for(lambda: sample() > 1, "the second sample", pause=0.5)
        assert service.json("compile", conv_net, *ON_EMULATOR)["targets"][0]["validation"]["passed"]
        assert 1 < sample() < 300
    finally:
        service.cli("cancel", long)
