"""Defines the one operator of transformers' own that its mixtures of experts are exported with.

Without it such a model cannot be loaded, since the toolchain does not have transformers.
"""

import itertools
from typing import Any

import torch

OPERATOR = "transformers.grouped_mm_fallback.default"


def _compute(rows: Any, weights: Any, ends: Any) -> Any:
    """The rows up to each end are multiplied by that group's weight. Those past the last give zeros."""
    result = rows.new_zeros(rows.shape[0], weights.shape[2])
    for weight, (start, end) in zip(weights, itertools.pairwise([0, *ends.tolist()]), strict=True):
        result[start:end] = rows[start:end] @ weight
    return result


def define() -> None:
    if hasattr(torch.ops.transformers, "grouped_mm_fallback"):
        return
    schema = "(Tensor input, Tensor weight, Tensor offs) -> Tensor"
    defined = torch.library.custom_op("transformers::grouped_mm_fallback", _compute, mutates_args=(), schema=schema)
    defined.register_fake(lambda rows, weights, _ends: rows.new_empty(rows.shape[0], weights.shape[2]))
