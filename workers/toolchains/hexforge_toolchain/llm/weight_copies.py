"""Spares the copies of a model's weights that PyTorch and ExecuTorch make in case a pass writes to them. None does."""

import contextlib
from collections.abc import Iterator
from typing import Any

import torch
from torch._dynamo.variables import builder

from hexforge_toolchain import toolchain
from hexforge_toolchain.tuned.wrapping import around

_LEAST_BYTES = 1 << 16


@contextlib.contextmanager
def spared() -> Iterator[None]:
    """Only on the versions that are known to leave weights alone."""
    with contextlib.ExitStack() as patches:
        if toolchain.is_tuned():
            patches.enter_context(around(builder, "_clone_input", _alias_if_large))
            for kind in torch.Tensor, torch.nn.Parameter:
                patches.enter_context(around(kind, "__deepcopy__", _alias_if_large))
        yield


def share(program: Any, other: Any) -> None:
    """Makes `program` use those of `other`'s weights that equal its own."""
    for name, own in program.state_dict.items():
        twin = other.state_dict.get(name)
        if toolchain.is_tuned() and _is_large(twin) and twin.dtype == own.dtype and torch.equal(twin, own):
            own.data = twin.data


def _is_large(value: Any) -> bool:
    # Not a fake tensor, which is of a subclass.
    return type(value) in (torch.Tensor, torch.nn.Parameter) and value.nbytes >= _LEAST_BYTES


def _alias_if_large(original: Any, value: Any, *arguments: Any, **named: Any) -> Any:
    if not _is_large(value):
        return original(value, *arguments, **named)
    return torch.nn.Parameter(value.data, value.requires_grad) if isinstance(value, torch.nn.Parameter) else value.data
