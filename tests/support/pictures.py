"""Seeded pictures of noise."""

import numpy as np
from PIL import Image


def save_pictures(folder, count=8):
    folder.mkdir()
    for index in range(count):
        pixels = np.random.default_rng(index).integers(0, 256, (20, 20, 3), np.uint8)
        Image.fromarray(pixels).save(folder / f"{index}.png")
    return folder
