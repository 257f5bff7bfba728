"""pad(x, value=-9)  ->  pad(x) + pad(zeros, value=-9)"""

import math
from typing import Any

import torch
from torch.nn import functional

from hexforge_toolchain.formats.pt2 import nodes
from hexforge_toolchain.rewrites.driver import Context
from hexforge_toolchain.rewrites.fx import editing

REASON = "When quantized, the NPU clips a padding value to the range of what is padded."


def _matches(node: Any, context: Context) -> bool:
    if nodes.short_operator(node) not in ("pad", "constant_pad_nd") or context.settings.precision == "fp16":
        return False
    value = nodes.arguments(node)["value"]
    # An infinite one would spoil the range.
    return bool(value) and math.isfinite(value) and bool(nodes.dtype(node).is_floating_point)


def _pad(node: Any, x: Any, amounts: list[int], *_: Any) -> Any:
    count = len(amounts) // 2
    zeros = torch.zeros((*[1] * (x.dim() - count), *x.shape[-count:]), dtype=x.dtype)
    return functional.pad(x, amounts, value=0.0) + functional.pad(zeros, amounts, value=nodes.arguments(node)["value"])


applies, apply = editing.each_node(_matches, editing.by(_pad))
