"""The table of functions through which every runtime calls QNN's HTP library, and standing in for one of them."""

import ctypes
import functools
import mmap
from collections.abc import Callable
from ctypes import POINTER, byref, c_char_p, c_uint32, c_uint64, c_void_p
from typing import Any

from hexforge_toolchain import qnn_sdk

# QNN only adds to the table while its API's major version stays.
_API_MAJOR = 2


class _Provider(ctypes.Structure):
    _fields_ = (("id", c_uint32), ("name", c_char_p), ("versions", c_uint32 * 6), ("table", c_void_p * 41))


def _signature(arguments: int) -> Any:
    return ctypes.CFUNCTYPE(c_uint64, *[c_void_p] * arguments)


class Table:
    def __init__(self) -> None:
        self._library = ctypes.CDLL(str(qnn_sdk.library("QnnHtp")))
        providers = POINTER(POINTER(_Provider))()
        self._library.QnnInterface_getProviders(byref(providers), byref(c_uint32()))
        provider = providers[0].contents
        if provider.versions[0] != _API_MAJOR:
            raise RuntimeError(f"QNN's API has the major version {provider.versions[0]}, not {_API_MAJOR}")
        self._table, self._functions = provider.table, list(provider.table)
        self._own: list[Any] = []

    def call(self, place: int, *arguments: Any) -> int:
        """QNN's own function."""
        return int(_signature(len(arguments))(self._functions[place])(*arguments))

    def stand_in(self, place: int, arguments: int, function: Callable[..., int]) -> None:
        """For good, since a runtime may keep a copy of the table."""
        address = ctypes.addressof(self._table)
        start = address - address % mmap.PAGESIZE
        size = ctypes.c_size_t(address + ctypes.sizeof(self._table) - start)
        if ctypes.CDLL(None).mprotect(c_void_p(start), size, mmap.PROT_READ | mmap.PROT_WRITE):
            raise RuntimeError("QNN's table of functions cannot be changed")
        self._own.append(_signature(arguments)(function))
        self._table[place] = ctypes.cast(self._own[-1], c_void_p).value


table = functools.cache(Table)
