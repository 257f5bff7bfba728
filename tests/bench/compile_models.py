"""Writes the models of the compiling rows: each PATH gets seeded weights of its own, so that none is in a cache.

`anew.pt2` is `resnet18.pt2` of the same folder, exported again.
"""

import sys
import warnings
import zlib
from pathlib import Path

import numpy as np
import timm
import torch

from tests.support import models

IMAGE = (1, 3, 224, 224)


def write(path: Path) -> None:
    seed = zlib.crc32(f"{path.parent.name}/{path.name.replace('anew', 'resnet18')}".encode())
    torch.manual_seed(seed)
    if path.suffix == ".npz":
        images = torch.randn(5, *IMAGE[1:]).numpy()
        np.savez(path, x=images)
        # Hexforge holds the middle one out.
        np.savez(path.with_suffix(".kept.npz"), x=np.delete(images, 2, axis=0))
    elif path.stem == "small":
        models.save_conv_net(path, seed)
    else:
        # By default half of its convolutions would fold to zeros, which compile quicker.
        network = timm.create_model("resnet18", zero_init_last=False).eval()
        example = (torch.full(IMAGE, float(path.stem == "anew")),)
        if path.suffix == ".onnx":
            torch.onnx.export(network, example, path, dynamo=False, input_names=["x"])
        else:
            models.save(path, network, example)


if __name__ == "__main__":
    warnings.simplefilter("ignore", DeprecationWarning)
    for name in sys.argv[1:]:
        Path(name).parent.mkdir(exist_ok=True)
        write(Path(name))
