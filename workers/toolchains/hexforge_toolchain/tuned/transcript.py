"""The calls with which a lowering builds its graphs in QNN, written to a file so that they can be made again."""

import contextlib
import functools
import pickle
from collections.abc import Iterator
from typing import IO, Any

import numpy as np
from executorch.backends.qualcomm.python import PyQnnManagerAdaptor as Qnn
from executorch.exir.backend.compile_spec_schema import CompileSpec

from hexforge_toolchain.tuned.fake_values import UnusualError
from hexforge_toolchain.tuned.wrapping import around

_OPERATOR_CALLS = ("AddInputTensors", "AddOutputTensors", "AddScalarParam", "AddTensorParam", "GetOpWrapper")
_MANAGER_CALLS = ("IsNodeSupportedByBackend", "InitContext", "Compile", "DestroyContext")
_CALLS = (
    (Qnn.TensorWrapper, "__init__"),
    *((Qnn.PyQnnOpWrapper, name) for name in ("__init__", *_OPERATOR_CALLS)),
    *((Qnn.QnnManager, name) for name in _MANAGER_CALLS),
    (Qnn, "StripProtocol"),
)
_GIVE_BINARIES = ("Compile", "StripProtocol")
_HANDLES = (Qnn.TensorWrapper, Qnn.PyQnnOpWrapper, Qnn.OpWrapper)
# A worker keeps only a few times this much.
MOST_BYTES = 1 << 30


class Writer(pickle.Pickler):
    """In what it writes, the result of a call stands as that call's number."""

    def __init__(self, file: IO[bytes]) -> None:
        super().__init__(file, pickle.HIGHEST_PROTOCOL)
        # False once anything could not be written, or would not hold for another SoC.
        self.is_whole = True
        self._file = file
        self._count = 0
        self._handles: dict[int, int] = {}
        self._binaries: list[tuple[bytes, int]] = []

    @contextlib.contextmanager
    def recording(self) -> Iterator[None]:
        with contextlib.ExitStack() as patches:
            for place, call in enumerate(_CALLS):
                patches.enter_context(around(*call, functools.partial(self._call, place)))
            yield
        self.write(None)

    def write(self, value: Any) -> None:
        try:
            if self.is_whole:
                self.dump(value)
                self.clear_memo()
                self.is_whole = self._file.tell() <= MOST_BYTES
        except (UnusualError, pickle.PicklingError, TypeError):
            self.is_whole = False

    def persistent_id(self, value: Any) -> int | str | None:
        kind = type(value)
        if kind in _HANDLES:
            return self._handles[id(value)]
        if kind is bytes:
            return next((number for binary, number in self._binaries if binary == value), None)
        # QNN reads an array's memory, whatever its strides.
        if kind is np.ndarray and not value.flags.c_contiguous:
            raise UnusualError
        return kind.__name__ if kind in (Qnn.QnnManager, CompileSpec) else None

    def _call(self, place: int, original: Any, *arguments: Any) -> Any:
        if not self.is_whole:
            self._binaries.clear()
            return original(*arguments)
        name = _CALLS[place][1]
        self.write((place, arguments[1:] if name == "__init__" else arguments))
        result = original(*arguments)
        if type(made := arguments[0] if name == "__init__" else result) in _HANDLES:
            self._handles[id(made)] = self._count
        elif name in _GIVE_BINARIES:
            self._binaries.append((bytes(result), self._count))
        # Another SoC may take the node, or refuse it in other words.
        self.is_whole &= not _is_refusal(name, result)
        self._count += 1
        return result


class Reader:
    """Makes the calls again, with this manager and this spec in the place of the first ones."""

    def __init__(self, file: IO[bytes], manager: Any, spec: Any) -> None:
        self._file = file
        self._results: dict[int | str, Any] = {type(each).__name__: each for each in (manager, spec)}
        # QNN keeps pointers into the arrays that it is not told to copy.
        self._held: list[Any] = []

    def play(self) -> bool:
        """False if QNN refuses a node."""
        for number, (place, arguments) in enumerate(iter(self.read, None)):
            owner, name = _CALLS[place]
            result = (owner if name == "__init__" else getattr(owner, name))(*arguments)
            if _is_refusal(name, result):
                return False
            if name == "Compile" and not len(result):
                raise RuntimeError("QNN made no context binary")
            self._results[number] = bytes(result) if name in _GIVE_BINARIES else result
            copies_its_array = bool(arguments) and arguments[-1] is True
            if not copies_its_array:
                self._held.append(arguments)
        return True

    def read(self) -> Any:
        reader = pickle.Unpickler(self._file)
        reader.persistent_load = self._results.__getitem__  # type: ignore[method-assign]
        return reader.load()


def _is_refusal(name: str, result: Any) -> bool:
    return name == "IsNodeSupportedByBackend" and not result
