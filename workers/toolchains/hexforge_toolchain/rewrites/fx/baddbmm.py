"""baddbmm(bias, a, b)  ->  beta * bias + alpha * bmm(a, b)"""

from typing import Any

import torch

from hexforge_toolchain.rewrites.driver import Context
from hexforge_toolchain.rewrites.fx import editing

REASON = "ExecuTorch has no rule for quantizing baddbmm, so its steps go to the CPU."


def _matches(node: Any, context: Context) -> bool:
    return node.target is torch.ops.aten.baddbmm.default and context.settings.precision != "fp16"


def _steps(_node: Any, bias: Any, first: Any, second: Any, beta: float, alpha: float) -> Any:
    product = first.bmm(second) if alpha == 1 else first.bmm(second) * alpha
    if beta == 0:
        return product
    return product + (bias if beta == 1 else bias * beta)


applies, apply = editing.each_node(_matches, editing.by(_steps))
