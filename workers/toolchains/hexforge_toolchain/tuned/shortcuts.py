"""Turns every shortcut on."""

import contextlib
from collections.abc import Iterator

from hexforge_toolchain.tuned import (
    archives,
    compile_specs,
    decompositions,
    delegate_calls,
    encodings,
    exports,
    fake_values,
    graph_code,
    idle_passes,
    long_graphs,
    replay,
    signatures,
    weights,
)

_MODULES = (
    archives,
    compile_specs,
    decompositions,
    delegate_calls,
    encodings,
    exports,
    fake_values,
    graph_code,
    idle_passes,
    long_graphs,
    replay,
    signatures,
    weights,
)


@contextlib.contextmanager
def taken() -> Iterator[None]:
    """Only for the versions in `toolchain.TUNED_FOR`."""
    with contextlib.ExitStack() as stack:
        for module in _MODULES:
            for patch in module.patches():
                stack.enter_context(patch)
        yield
