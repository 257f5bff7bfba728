"""softplus(x)  ->  relu(x) + log(1 + exp(-abs(x)))"""

from typing import Any

import torch

from hexforge_toolchain.formats.pt2 import nodes
from hexforge_toolchain.rewrites.driver import Context
from hexforge_toolchain.rewrites.fx import editing

REASON = "The NPU has no softplus, and ExecuTorch's own form of it overflows fp16 and leaves a comparison to the CPU."
# From here on softplus(x) is x in float32, so a threshold changes nothing.
_LINEAR_FROM = 17


def _matches(node: Any, _context: Context) -> bool:
    if node.target is not torch.ops.aten.softplus.default:
        return False
    return bool(nodes.arguments(node)["threshold"] >= _LINEAR_FROM)


def _softplus(_node: Any, x: Any, beta: float, _threshold: float) -> Any:
    scaled = x if beta == 1 else x * float(beta)
    result = scaled.relu() + (scaled.abs().neg().exp() + 1.0).log()
    return result if beta == 1 else result / float(beta)


applies, apply = editing.each_node(_matches, editing.by(_softplus))
