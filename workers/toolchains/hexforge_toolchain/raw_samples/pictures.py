"""A zip of pictures as samples."""

import math
import zipfile
import zlib
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

from hexforge_toolchain.messages import PictureSpec, TaskError, Tensor
from hexforge_toolchain.raw_samples.labelled import Labelled, in_whole_batches

_ENDINGS = (".jpg", ".jpeg", ".png", ".webp", ".bmp", ".gif", ".tif", ".tiff", ".ppm")
_FORMATS = ("JPEG", "PNG", "WEBP", "BMP", "GIF", "TIFF", "PPM")


def names_in(path: Path) -> list[str]:
    """Empty unless it is a zip of pictures."""
    if not zipfile.is_zipfile(path):
        return []
    with zipfile.ZipFile(path) as archive:
        names = archive.namelist()
    if any(name.endswith(".npy") for name in names):
        return []
    return sorted(name for name in names if name.lower().endswith(_ENDINGS) and "/." not in f"/{name}")


def read(path: Path, names: list[str], tensor: Tensor, spec: PictureSpec) -> Labelled:
    batch, *shape = tensor.shape if len(tensor.shape) == 4 else (1, *tensor.shape)
    is_planar = shape[0] in (1, 3)
    channels, height, width = shape if is_planar else (shape[2], *shape[:2])
    if max(len(spec.mean), len(spec.std)) > channels:
        raise TaskError("bad_samples", f"{tensor.name} takes grey pictures.", "Give one number as --mean and as --std.")
    if 0 < spec.resize < min(height, width):
        summary = f"--resize {spec.resize} is less than the {height} x {width} that {tensor.name} takes."
        raise TaskError("bad_samples", summary, "Raise it, or leave it out.")
    names = names[: in_whole_batches(len(names), batch, "pictures", [tensor], 4 * math.prod(shape))]
    full = 1 if tensor.dtype == "uint8" or spec.counts_to_255 else 255
    mean, std = (np.array(each, np.float32) for each in (spec.mean, spec.std))
    arrays = np.empty((len(names), *shape), tensor.dtype)
    with zipfile.ZipFile(path) as archive:
        for array, name in zip(arrays, names, strict=True):
            pixels = np.atleast_3d(_pixels(archive, name, channels, (width, height), spec.resize))
            values = (pixels.astype(np.float32) / full - mean) / std
            array[...] = values.transpose(2, 0, 1) if is_planar else values
    return Labelled([arrays], *_labels(names))


def _pixels(archive: zipfile.ZipFile, name: str, channels: int, size: tuple[int, int], resize: int) -> NDArray[Any]:
    try:
        with archive.open(name) as file, Image.open(file, formats=_FORMATS) as stored:
            picture = ImageOps.exif_transpose(stored)
            # Converting would cut 16-bit greys off at 255.
            picture = Image.fromarray((np.asarray(picture) >> 8).astype(np.uint8)) if "16" in picture.mode else picture
            picture = picture.convert("RGB" if channels == 3 else "L")
    except (
        OSError,
        ValueError,
        SyntaxError,
        EOFError,
        RuntimeError,
        zipfile.BadZipFile,
        zlib.error,
        Image.DecompressionBombError,
    ) as error:
        why = "it is no picture" if isinstance(error, Image.UnidentifiedImageError) else str(error).rstrip(".")
        raise TaskError(
            "bad_samples", f"The picture {name} cannot be read: {why}.", "Remove it, or save it again."
        ) from None
    scale = max(resize / min(picture.size), size[0] / picture.width, size[1] / picture.height)
    left, top = (max(0, own - wanted / scale) / 2 for own, wanted in zip(picture.size, size, strict=True))
    box = (left, top, picture.width - left, picture.height - top)
    return np.asarray(picture.resize(size, Image.Resampling.BICUBIC, box))


def _labels(names: list[str]) -> tuple[NDArray[Any] | None, int | None]:
    """A picture's folder is its class: that number, or else its place among the folders, as in torchvision."""
    folders = [PurePosixPath(name).parent.name for name in names]
    if not all(folders) or len(set(folders)) < 2:
        return None, None
    if all(folder.isdecimal() and len(folder) < 7 for folder in folders):
        return np.array(list(map(int, folders))), None
    classes, labels = np.unique(folders, return_inverse=True)
    return labels, len(classes)
