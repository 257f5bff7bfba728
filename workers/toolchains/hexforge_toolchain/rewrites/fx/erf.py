"""erf(x)  ->  tanh(a polynomial of x), and erfc(x)  ->  1 - that"""

from typing import Any

import torch

from hexforge_toolchain.formats.pt2 import nodes, precision_marks
from hexforge_toolchain.rewrites.driver import Context
from hexforge_toolchain.rewrites.erf_polynomial import COEFFICIENTS, LIMIT
from hexforge_toolchain.rewrites.fx import editing

REASON = "The NPU has no erf."


def _matches(node: Any, context: Context) -> bool:
    if nodes.short_operator(node).removeprefix("special_") not in ("erf", "erfc") or nodes.writes(node):
        return False
    # Eight bits are too few for the polynomial's steps.
    is_fine = not (precision_marks.read(node) or context.settings.precision).startswith("8")
    return is_fine and nodes.dtype(node.args[0]) == torch.float32


def _erf(node: Any, x: Any) -> Any:
    clipped = x.clamp(-LIMIT, LIMIT)
    square, polynomial = clipped * clipped * LIMIT**-2, COEFFICIENTS[0]
    for coefficient in COEFFICIENTS[1:]:
        polynomial = square * polynomial + coefficient
    result = (clipped * polynomial).tanh()
    return result.neg() + 1.0 if nodes.short_operator(node).endswith("c") else result


applies, apply = editing.each_node(_matches, editing.by(_erf))
