"""where(small, x, log(y))  ->  where(small, x, log(where(small, 1, y)))"""

from typing import Any

import torch

from hexforge_toolchain.formats.pt2 import nodes
from hexforge_toolchain.rewrites.driver import Context
from hexforge_toolchain.rewrites.fx import editing

REASON = "A logarithm or root gives infinity or NaN where its result is not used, and no quantized range holds that."
_PARTIAL = ("log", "log2", "log10", "log1p", "sqrt", "rsqrt", "reciprocal")
# With a number, these keep a finite value finite.
_SCALINGS = ("mul", "div", "add", "sub", "neg")


def _steps(where: Any, branch: Any) -> list[Any]:
    """From a partial function to the branch, if only the branch reads those. Else empty."""
    steps: list[Any] = []
    while len(branch.all_input_nodes) == len(nodes.readers(branch)) == 1 and not nodes.writes(branch):
        steps.insert(0, branch)
        operator, same_shape = nodes.short_operator(branch), nodes.shape(branch) == nodes.shape(where)
        if operator in _PARTIAL and same_shape and nodes.dtype(branch.args[0]).is_floating_point:
            return steps
        if (
            operator not in _SCALINGS
            or branch.args[0] not in branch.all_input_nodes
            or branch.args[0] in branch.args[1:]
        ):
            break
        branch = branch.args[0]
    return []


def _matches(node: Any, context: Context) -> bool:
    if nodes.short_operator(node) != "where" or context.settings.precision == "fp16":
        return False
    return any(_steps(node, branch) for branch in node.args[1:] if isinstance(branch, torch.fx.Node))


def _guard(where: Any) -> bool:
    condition, *branches = where.args
    routes = [_steps(where, branch) if isinstance(branch, torch.fx.Node) else [] for branch in branches]

    def guarded(chosen: Any, starts: list[Any]) -> Any:
        results = []
        for index, (value, steps) in enumerate(zip(starts, routes, strict=True)):
            if steps:
                ones = torch.ones((), dtype=value.dtype)
                value = torch.where(chosen, ones, value) if index else torch.where(chosen, value, ones)
            for step in steps:
                value = step.target(value, *step.args[1:], **step.kwargs)
            results.append(value)
        return where.target(chosen, *results)

    starts = [steps[0].args[0] if steps else branch for branch, steps in zip(branches, routes, strict=True)]
    return editing.replace(where, guarded, condition, starts)


applies, apply = editing.each_node(_matches, _guard)
