"""Writes the models of the compiling rows: each PATH gets seeded weights of its own, so that none is in a cache.

`chain300.pt2` has 300 nodes. `anew.pt2` is `checked.pt2` of the same folder, exported again.
"""

import sys
import warnings
import zlib
from pathlib import Path

import numpy as np
import timm
import torch
import transformers

from tests.support import models

IMAGE = (1, 3, 224, 224)
TOKENS = 128


class DistilBert(torch.nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.model = transformers.DistilBertForSequenceClassification(transformers.DistilBertConfig())

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.model(x).logits


class Named(torch.nn.Module):
    """Under another name it is another graph, so that no first compile starts from the passes of an earlier one."""

    def __init__(self, name: str, network: torch.nn.Module) -> None:
        super().__init__()
        self.add_module(f"net{zlib.crc32(name.encode())}", network)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return next(self.children())(x)


def write(path: Path) -> None:
    name = f"{path.parent.name}/{path.name.replace('anew', 'checked')}"
    seed = zlib.crc32(name.encode())

    def save(network: torch.nn.Module, example: torch.Tensor) -> None:
        models.save(path, Named(name.replace("retrained", "resnet18"), network).eval(), (example,))

    torch.manual_seed(seed)
    if path.name == "tokens.npz":
        np.savez(path, x=torch.randint(30_000, (5, TOKENS)).numpy())
    elif path.suffix == ".npz":
        np.savez(path, x=torch.randn(5, *IMAGE[1:]).numpy())
    elif path.stem == "distilbert":
        save(DistilBert(), torch.ones(1, TOKENS, dtype=torch.int64))
    elif path.stem == "vit":
        save(timm.create_model("vit_base_patch16_224"), torch.zeros(IMAGE))
    elif path.stem.startswith("chain"):
        layers = [each for _ in range(int(path.stem[5:]) // 2) for each in (torch.nn.Linear(16, 16), torch.nn.ReLU())]
        models.save(path, torch.nn.Sequential(*layers).eval(), (torch.zeros(1, 16),))
    elif path.stem == "small":
        save(models.ConvNet(), torch.randn(models.CONV_NET_INPUT))
    else:
        # By default half of its convolutions would fold to zeros, which compile quicker.
        network = timm.create_model("resnet18", zero_init_last=False).eval()
        example = (torch.full(IMAGE, float(path.stem == "anew")),)
        if path.suffix == ".onnx":
            torch.onnx.export(network, example, path, dynamo=False, input_names=["x"])
        else:
            save(network, *example)


if __name__ == "__main__":
    warnings.simplefilter("ignore", DeprecationWarning)
    for name in sys.argv[1:]:
        Path(name).parent.mkdir(exist_ok=True)
        write(Path(name))
