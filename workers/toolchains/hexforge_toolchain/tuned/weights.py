"""Spares the weights the copies and the sweeps that lead to nothing."""

import copy
import io
import mmap
import zipfile
from collections.abc import Iterator
from operator import attrgetter
from typing import Any
from unittest import mock

import torch
from executorch.backends.qualcomm.qnn_preprocess import QnnBackend
from executorch.backends.qualcomm.quantizer import quantizer
from torch.export.pt2_archive import _package
from torchao.quantization.pt2e.constant_fold import ConstantFolder

from hexforge_toolchain.formats.pt2 import nodes
from hexforge_toolchain.tuned.wrapping import Patch, around

# PyTorch's own, on which the results of some kernels depend.
_ALIGNMENT = 64
# As many values as a core's cache holds a few times.
_PIECE = 1 << 16


class _MappedArchive:
    """Gives tensors that lie in the file itself, where a write to one copies only its page."""

    def __init__(self, reader: Any, file: Any) -> None:
        self._reader = reader
        self._memory = mmap.mmap(file.fileno(), 0, mmap.MAP_PRIVATE)
        with zipfile.ZipFile(file) as listed:
            records = [each for each in listed.infolist() if each.compress_type == zipfile.ZIP_STORED]
        self._stored = {each.filename.partition("/")[2] for each in records}

    def __getattr__(self, name: str) -> Any:
        return getattr(self._reader, name)

    def get_storage_from_record(self, name: str, count: int, dtype: Any) -> Any:
        if name not in self._stored or (offset := self._reader.get_record_offset(name)) % _ALIGNMENT:
            return self._reader.get_storage_from_record(name, count, dtype)
        return torch.frombuffer(self._memory, dtype=dtype, count=count, offset=offset)


def _open(original: Any, reader: Any, file: Any) -> None:
    original(reader, file)
    if isinstance(file, io.BufferedReader):
        reader.archive_file = _MappedArchive(reader.archive_file, file)


def _copy_partition(program: Any, _specs: Any) -> Any:
    """The passes that get the copy replace tensors, and write to none."""
    return copy.deepcopy(
        program, {id(each): each for each in (*program.state_dict.values(), *program.constants.values())}
    )


def _fold(original: Any, folder: Any, node: Any) -> Any:
    """The folder would dequantize a weight, and only then find that it must not fold that."""
    if nodes.short_operator(node).startswith("dequantize") and folder.is_impure(node):
        return folder.unknown_value
    if node.target is torch.ops.quantized_decomposed.quantize_per_tensor.default:
        (weight, *encoding), named = folder.fetch_args_kwargs_from_env(node)
        if weight.numel() > _PIECE and weight.is_contiguous():
            # It goes over its argument five times, each time into new memory.
            return torch.cat([node.target(piece, *encoding, **named) for piece in weight.flatten().split(_PIECE)]).view(
                weight.shape
            )
    return original(folder, node)


def _unless_in_range(name: str) -> Any:
    """An `attrgetter` for the quantizer, which makes two masks of each weight to replace what fp16 cannot hold."""

    def read(module: Any) -> Any:
        tensor = attrgetter(name)(module)
        if not (torch.is_tensor(tensor) and tensor.dtype == torch.float32 and tensor.numel()):
            return tensor
        least, most = torch.aminmax(tensor.detach())
        return None if torch.finfo(torch.float16).min < least <= most < torch.finfo(torch.float16).max else tensor

    return read


def patches() -> Iterator[Patch]:
    yield around(_package.PT2ArchiveReader, "__init__", _open)
    yield mock.patch.object(QnnBackend, "copy_exported_program_for_preprocess", staticmethod(_copy_partition))
    yield around(ConstantFolder, "_deduce_value", _fold)
    yield mock.patch.object(quantizer, "attrgetter", _unless_in_range)
