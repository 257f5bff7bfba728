"""layer_norm(x)  ->  layer_norm(x, ones, zeros), and one over several axes  ->  one over those axes flattened"""

import math
from typing import Any

import torch
from torch.nn import functional

from hexforge_toolchain.formats.pt2 import nodes
from hexforge_toolchain.rewrites.driver import Context
from hexforge_toolchain.rewrites.fx import editing

REASON = "The NPU's layer norm works along the last axis only, and needs weights when it is quantized."


def _matches(node: Any, context: Context) -> bool:
    if node.target is not torch.ops.aten.layer_norm.default:
        return False
    given = nodes.arguments(node)
    return len(given["normalized_shape"]) > 1 or (given["weight"] is None and context.settings.precision != "fp16")


def _norm(_node: Any, x: Any, shape: list[int], weight: Any, bias: Any, eps: float, *_: Any) -> Any:
    size = math.prod(shape)
    weight = torch.ones(size, dtype=x.dtype) if weight is None else weight.flatten()
    bias = torch.zeros(size, dtype=x.dtype) if bias is None else bias.flatten()
    if len(shape) == 1:
        return functional.layer_norm(x, shape, weight, bias, eps)
    return functional.layer_norm(x.flatten(-len(shape)), [size], weight, bias, eps).reshape(x.shape)


applies, apply = editing.each_node(_matches, editing.by(_norm))
