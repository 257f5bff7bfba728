"""Reads an ONNX model but for its large weights, which become external data that lies in the model's own file.

ONNX Runtime then maps them. Otherwise each is copied five times on its way there.
"""

import mmap
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import onnx

# Shape inference cannot read external data, and needs only small tensors.
_LEAST_BYTES = 1 << 16
_VARINT, _BYTES = 0, 2
_FIXED_SIZES = {1: 8, 5: 4}


class _Field(NamedTuple):
    # Zero unless it holds bytes.
    number: int
    start: int
    value: int
    end: int


def load(path: Path) -> Any:
    """The model's external data is in `path.parent`."""
    model = onnx.ModelProto()
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as data:
        for graph in _merge_all_but(onnx.ModelProto.GRAPH_FIELD_NUMBER, model, data, 0, len(data)):
            number = onnx.GraphProto.INITIALIZER_FIELD_NUMBER
            for tensor in _merge_all_but(number, model.graph, data, graph.value, graph.end):
                _read_tensor(model.graph.initializer.add(), data, tensor, path.name)
    return model


def _read_tensor(tensor: Any, data: mmap.mmap, field: _Field, location: str) -> None:
    found = list(_merge_all_but(onnx.TensorProto.RAW_DATA_FIELD_NUMBER, tensor, data, field.value, field.end))
    if not found:
        return
    _, _, start, end = found[-1]
    if end - start < _LEAST_BYTES or tensor.external_data or tensor.data_location == onnx.TensorProto.EXTERNAL:
        tensor.raw_data = data[start:end]
        return
    tensor.data_location = onnx.TensorProto.EXTERNAL
    for key, value in (("location", location), ("offset", start), ("length", end - start)):
        tensor.external_data.add(key=key, value=str(value))


def _merge_all_but(number: int, message: Any, data: mmap.mmap, start: int, end: int) -> Iterator[_Field]:
    """Parses an encoded message into `message`, but yields the fields of that number instead."""
    for field in _fields(data, start, end):
        if field.number == number:
            message.MergeFromString(data[start : field.start])
            start = field.end
            yield field
    message.MergeFromString(data[start:end])


def _fields(data: mmap.mmap, start: int, end: int) -> Iterator[_Field]:
    """Stops at anything odd, which protobuf then parses or refuses with the rest."""
    while start < end:
        tag, value = _varint(data, start)
        number, kind = divmod(tag, 8)
        if kind == _BYTES:
            size, value = _varint(data, value)
        elif kind == _VARINT:
            size = _varint(data, value)[1] - value
        else:
            size = _FIXED_SIZES.get(kind, end)
        if value + size > end:
            return
        yield _Field(number if kind == _BYTES else 0, start, value, value + size)
        start = value + size


def _varint(data: mmap.mmap, start: int) -> tuple[int, int]:
    """Gives its value and its end. One that has no end is taken to end past the file."""
    value = 0
    for index, byte in enumerate(data[start : start + 10]):
        value |= (byte & 0x7F) << 7 * index
        if byte < 0x80:
            return value, start + index + 1
    return 0, len(data) + 1
