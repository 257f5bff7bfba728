"""Reads the graphs and tensors of a QNN context binary, through QNN's own system library."""

import ctypes
import io
import zipfile
from ctypes import POINTER, byref, c_char_p, c_float, c_int32, c_uint8, c_uint32, c_uint64, c_void_p
from typing import Any

from hexforge_toolchain import qnn_sdk
from hexforge_toolchain.messages import Json, Tensor

_LAYOUT_VERSION = 3
_SCALE_AND_OFFSET = 0
# The high byte of a Qnn_DataType_t. The low byte spells the width in decimal digits: 0x32 is 32 bits.
_TYPE_FAMILIES = {0: "int", 1: "uint", 2: "float", 3: "int", 4: "uint"}
_BOOL = 0x508


class _Tensor(ctypes.Structure):
    """Qnn_Tensor_t. Here and below, a field that is not read is padding named after its offset."""

    _fields_ = (
        ("at_0", c_uint8 * 16),
        ("name", c_char_p),
        ("at_24", c_uint8 * 8),
        ("data_type", c_uint32),
        ("at_36", c_uint8 * 8),
        ("encoding", c_uint32),
        ("scale", c_float),
        ("offset", c_int32),
        ("at_56", c_uint8 * 24),
        ("rank", c_uint32),
        ("dimensions", POINTER(c_uint32)),
        ("at_96", c_uint8 * 48),
    )


class _Graph(ctypes.Structure):
    """QnnSystemContext_GraphInfo_t."""

    _fields_ = (
        ("version", c_uint32),
        ("name", c_char_p),
        ("input_count", c_uint32),
        ("inputs", POINTER(_Tensor)),
        ("output_count", c_uint32),
        ("outputs", POINTER(_Tensor)),
        ("at_48", c_uint8 * 40),
    )


class _Binary(ctypes.Structure):
    """The start of QnnSystemContext_BinaryInfo_t."""

    _fields_ = (("version", c_uint32), ("at_4", c_uint8 * 92), ("graph_count", c_uint32), ("graphs", POINTER(_Graph)))


class _Interface(ctypes.Structure):
    """The start of QnnSystemInterface_t."""

    _fields_ = (
        ("at_0", c_uint8 * 32),
        ("create", ctypes.CFUNCTYPE(c_uint64, POINTER(c_void_p))),
        ("at_40", c_void_p),
        ("get_metadata", ctypes.CFUNCTYPE(c_uint64, c_void_p, c_char_p, c_uint64, POINTER(POINTER(_Binary)))),
        ("free", ctypes.CFUNCTYPE(c_uint64, c_void_p)),
    )


def manifest(name: str, artifact: bytes) -> Json | None:
    """The v1.ContextManifest of a context binary or a DLC for several SoCs. None for an online-prepare graph."""
    context = _first_context(artifact) if name.endswith(".dlc") else artifact
    return {"binary": name, "graphs": _graphs(context)} if context else None


def _first_context(dlc: bytes) -> bytes | None:
    """A DLC is a zip file with one context for each SoC, all with the same tensors."""
    with zipfile.ZipFile(io.BytesIO(dlc)) as archive:
        for member in archive.infolist():
            if member.filename.startswith("htp.cache."):
                # QNN does not fill in the checksum, and zipfile checks only one that is there.
                del member.CRC
                return archive.read(member)
    return None


def _graphs(context: bytes) -> list[Json]:
    library = ctypes.CDLL(str(qnn_sdk.library("QnnSystem")))
    providers, count = POINTER(POINTER(_Interface))(), c_uint32()
    _check(library.QnnSystemInterface_getProviders(byref(providers), byref(count)))
    interface, handle, binary = providers[0][0], c_void_p(), POINTER(_Binary)()
    _check(interface.create(byref(handle)))
    try:
        _check(interface.get_metadata(handle, context, len(context), byref(binary)))
        return [_graph(_known(binary[0].graphs[index])) for index in range(_known(binary[0]).graph_count)]
    finally:
        interface.free(handle)


def _check(status: int) -> None:
    if status:
        raise RuntimeError(f"libQnnSystem cannot read the context binary: error {status}")


def _known(structure: Any) -> Any:
    if structure.version != _LAYOUT_VERSION:
        raise RuntimeError(f"libQnnSystem describes the context binary in layout {structure.version}")
    return structure


def _graph(graph: _Graph) -> Json:
    return {
        "name": graph.name.decode(errors="replace"),
        "inputs": [_tensor(tensor).to_json() for tensor in graph.inputs[: graph.input_count]],
        "outputs": [_tensor(tensor).to_json() for tensor in graph.outputs[: graph.output_count]],
    }


def _tensor(tensor: _Tensor) -> Tensor:
    name, shape = tensor.name.decode(errors="replace"), tuple(tensor.dimensions[: tensor.rank])
    family, bits = divmod(tensor.data_type, 0x100)
    dtype = "bool" if tensor.data_type == _BOOL else f"{_TYPE_FAMILIES[family]}{bits:x}"
    if tensor.encoding != _SCALE_AND_OFFSET:
        return Tensor(name, dtype, shape)
    # QNN adds its offset to the stored value.
    return Tensor(name, dtype, shape, tensor.scale, -tensor.offset)
