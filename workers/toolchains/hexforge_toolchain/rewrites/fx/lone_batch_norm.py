"""batch_norm(x), where x is no convolution's  ->  x * scales + shifts"""

from typing import Any

import torch

from hexforge_toolchain.formats.pt2 import nodes
from hexforge_toolchain.messages import Quantization
from hexforge_toolchain.rewrites.driver import Context
from hexforge_toolchain.rewrites.fx import editing

REASON = "The NPU's batch norm is wrong with 16-bit integers, and at fp16 for a channel that hardly varies."


def _matches(node: Any, context: Context) -> bool:
    if node.target is not torch.ops.aten.batch_norm.default or nodes.arguments(node)["training"]:
        return False
    rules = context.settings.rules if isinstance(context.settings, Quantization) else []
    precisions = [context.settings.precision, *(rule.precision for rule in rules)]
    is_folded = nodes.short_operator(node.args[0]).startswith("conv") and len(nodes.readers(node.args[0])) == 1
    return any("16" in each for each in precisions) and not is_folded


def _affine(node: Any, x: Any, weight: Any, bias: Any, mean: Any, variance: Any, *_: Any) -> Any:
    scales = (variance + nodes.arguments(node)["eps"]).rsqrt() * (1 if weight is None else weight)
    shifts = -mean * scales + (0 if bias is None else bias)
    shape = (1, -1, *[1] * (x.dim() - 2))
    return x * scales.reshape(shape) + shifts.reshape(shape)


applies, apply = editing.each_node(_matches, editing.by(_affine))
