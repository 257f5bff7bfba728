"""Cuts short the work that goes through a whole graph again and again, and so grows faster than the graph."""

import contextlib
import gc
import importlib
from collections.abc import Iterator
from typing import Any

from executorch.backends.qualcomm._passes import qnn_pass_manager
from executorch.exir import pass_manager
from executorch.exir.program import _program

from hexforge_toolchain.tuned.wrapping import Patch, around

# Its package gives a function under the same name.
_UNFLATTEN = importlib.import_module("torch.export.unflatten")
# Python's own is 700. Garbage now waits for about a second's work.
_NEW_OBJECTS_BETWEEN_COLLECTIONS = 10_000


@contextlib.contextmanager
def _fewer_collections() -> Iterator[None]:
    usual = gc.get_threshold()
    gc.set_threshold(_NEW_OBJECTS_BETWEEN_COLLECTIONS)
    try:
        yield
    finally:
        gc.set_threshold(*usual)


def _lift_constants(original: Any, program: Any) -> Any:
    """It lists all inputs for each of them, before it looks for a constant."""
    if program.graph.find_nodes(op="get_attr"):
        return original(program)
    program.graph_module.recompile()
    return program


def _ranges(original: Any, module: Any, *earlier: Any) -> Any:
    """After each pass it asks every value for the symbols that they all share, of which there are mostly none."""
    first = next(iter(module.graph.nodes)).meta.get("val")
    symbols = getattr(getattr(first, "fake_mode", None), "shape_env", None)
    return {} if symbols is not None and not symbols.var_to_range else original(module, *earlier)


def patches() -> Iterator[Patch]:
    yield _fewer_collections()
    yield around(
        _UNFLATTEN, "_is_call_name", lambda original, name, base: name.startswith(base) and original(name, base)
    )
    yield around(pass_manager, "_get_updated_range_constraints", _ranges)
    for module in _program, qnn_pass_manager:
        yield around(module, "lift_constant_tensor_pass", _lift_constants)
