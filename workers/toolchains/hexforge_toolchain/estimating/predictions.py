"""Takes what QNN's compiler predicts for each graph that it finishes.

It says that only to a profile which is given to it at that moment, and ExecuTorch reads none. So this stands in for two
entries of the table of functions that every runtime calls QNN through.
"""

import contextlib
import ctypes
import functools
from collections import Counter
from collections.abc import Iterator
from ctypes import POINTER, byref, c_char_p, c_uint32, c_uint64, c_void_p
from typing import Any

from hexforge_toolchain import qnn_table

# Places in the table.
_CREATE_CONTEXT, _FINALIZE_GRAPH = 9, 19
_CREATE_PROFILE, _GET_EVENTS, _GET_SUB_EVENTS, _GET_EVENT, _FREE_PROFILE = 28, 30, 31, 32, 33
_BASIC_PROFILE = 1


class _Event(ctypes.Structure):
    _fields_ = (("type", c_uint32), ("value", c_uint64), ("name", c_char_p), ("unit", c_uint32))


class _Watcher:
    def __init__(self) -> None:
        table = qnn_table.table()
        self._call, self._backend = table.call, 0
        self.graphs: list[Counter[str]] | None = None
        table.stand_in(_CREATE_CONTEXT, 4, self._create)
        table.stand_in(_FINALIZE_GRAPH, 3, self._finalize)

    def _create(self, backend: int, *others: int) -> int:
        self._backend = backend
        return self._call(_CREATE_CONTEXT, backend, *others)

    def _finalize(self, graph: int, given: int, signal: int) -> int:
        if self.graphs is None:
            return self._call(_FINALIZE_GRAPH, graph, given, signal)
        own = c_void_p()
        if not given and (error := self._call(_CREATE_PROFILE, self._backend, _BASIC_PROFILE, byref(own))):
            return error
        error = self._call(_FINALIZE_GRAPH, graph, given or own, signal)
        self.graphs.append(self._figures(_GET_EVENTS, given or own))
        if own:
            self._call(_FREE_PROFILE, own)
        return error

    def _figures(self, listing: int, parent: Any) -> Counter[str]:
        events, count, figures = POINTER(c_uint64)(), c_uint32(), Counter[str]()
        self._call(listing, parent, byref(events), byref(count))
        for number in events[: count.value]:
            self._call(_GET_EVENT, number, byref(event := _Event()))
            figures[(event.name or b"").decode()] += event.value
            figures.update(self._figures(_GET_SUB_EVENTS, number))
        return figures


_watcher = functools.cache(_Watcher)


@contextlib.contextmanager
def watched() -> Iterator[list[Counter[str]]]:
    """Yields a list that gets each graph's figures, under QNN's names. Only a few SoCs have a prediction among them."""
    watcher, graphs = _watcher(), list[Counter[str]]()
    watcher.graphs = graphs
    try:
        yield graphs
    finally:
        watcher.graphs = None
