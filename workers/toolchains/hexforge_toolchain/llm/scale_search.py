"""Follows ExecuTorch's search for each layer's scales (SeqMSE), which quantizes every weight a hundred times."""

import contextlib
import itertools
import types
from collections.abc import Callable, Iterator
from typing import Any

import torch

from hexforge_toolchain.llm import upstream
from hexforge_toolchain.tuned.wrapping import around

# With the few copies that quantizing makes, this many stay in the CPU's cache.
_WEIGHTS_AT_ONCE = 1 << 17


@contextlib.contextmanager
def followed(matrices: int, set_stage: Callable[[str], None]) -> Iterator[None]:
    """Meanwhile the search reports its progress, and finds the same scales in less time and memory."""
    numbers = itertools.count(1)

    def search(original: Any, layer: Any, *values: Any) -> None:
        set_stage(f"searching for the scales of matrix {next(numbers)} of {matrices}")
        original(layer, *values)
        # It stays in the model, and would keep both the weights and its last candidate.
        layer.operator = layer.nominal_weight = None

    with around(upstream.SeqMseModule, "forward", search), around(upstream.SeqMseModule, "_per_block_qdq", _by_rows):
        yield


def _by_rows(original: Any, layer: Any, scale: Any, zero_point: Any) -> Any:
    weight, observer = layer.nominal_weight, layer.observer
    if observer.block_size[0] != 1:
        return original(layer, scale, zero_point)
    result = torch.empty_like(weight)
    rows = max(1, _WEIGHTS_AT_ONCE * torch.get_num_threads() // weight[0].numel())
    for out, part, *encoding in zip(*(whole.split(rows) for whole in (result, weight, scale, zero_point)), strict=True):
        out.copy_(original(types.SimpleNamespace(nominal_weight=part, observer=observer), *encoding))
    return result
