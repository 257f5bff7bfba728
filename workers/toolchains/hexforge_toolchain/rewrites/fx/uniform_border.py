"""cat([x, full(0.75)])  ->  pad(x) + [0, ..., 0, 0.75, ..., 0.75]; and so for such a constant before x"""

from typing import Any

import torch
from torch.nn import functional

from hexforge_toolchain.formats.pt2 import nodes
from hexforge_toolchain.rewrites.driver import Context
from hexforge_toolchain.rewrites.fx import constants, editing

REASON = "When quantized, the NPU can lose the value of a uniform constant that is joined to an end of a tensor."


def _level(part: Any) -> float:
    """The value of all its elements. Zero if they differ, or are not known."""
    tensor = constants.stored(part)
    if tensor is None or not tensor.is_floating_point() or not tensor.numel() or tensor.min() != tensor.max():
        return 0
    return float(tensor.min())


def _matches(node: Any, context: Context) -> bool:
    if nodes.short_operator(node) not in ("cat", "concat", "concatenate") or context.settings.precision == "fp16":
        return False
    return bool(_level(node.args[0][0]) or _level(node.args[0][-1]))


def _pad_and_add(node: Any) -> bool:
    parts, axis = nodes.arguments(node).values()
    axis %= len(nodes.shape(node))
    first, last = _level(parts[0]), _level(parts[-1])
    before, after = (nodes.shape(part)[axis] if level else 0 for part, level in ((parts[0], first), (parts[-1], last)))

    def joined(middle: list[Any]) -> Any:
        x = torch.cat(middle, axis) if len(middle) > 1 else middle[0]
        offsets = torch.tensor([first] * before + [0] * x.shape[axis] + [last] * after, dtype=x.dtype)
        later = x.dim() - axis - 1
        padded = functional.pad(x, [*[0, 0] * later, before, after], value=0.0)
        return padded + offsets.reshape(*[1] * axis, -1, *[1] * later)

    return editing.replace(node, joined, parts[bool(first) : len(parts) - bool(last)])


applies, apply = editing.each_node(_matches, _pad_and_add)
