"""image.permute(...).float()  ->  image.int().flatten().float().view(...).permute(...); and so for `image / 255`"""

from typing import Any

import torch

from hexforge_toolchain.formats.pt2 import nodes
from hexforge_toolchain.rewrites.driver import Context
from hexforge_toolchain.rewrites.fx import constants, editing

REASON = "The NPU cannot move a uint8 tensor's elements, and takes it for booleans when it casts it to floats."
_MOVES = (
    *("permute", "transpose", "view", "reshape", "flatten", "unsqueeze", "squeeze", "contiguous", "clone"),
    *("slice", "select", "flip", "embedding", "index_select"),
)
_CONVERTS = ("to", "_to_copy", "type_as", "add", "sub", "mul", "div")


def _matches(node: Any, _context: Context) -> bool:
    if nodes.short_operator(node) not in _CONVERTS or nodes.writes(node):
        return False
    return nodes.dtype(node.args[0]) == torch.uint8 and bool(nodes.dtype(node).is_floating_point)


def _cast(x: Any, dtype: Any) -> Any:
    # ExecuTorch would fuse two casts that have nothing between them. The product keeps later layers from sharing the
    # cast's quantized range, which `integer_cast_range` must be free to set.
    return (x.int().reshape(1, -1, 1).to(dtype) * 1.0).reshape(x.shape)


def _cast_first(node: Any) -> bool:
    steps, written = [node], set(nodes.written(node.graph))
    while nodes.short_operator(source := steps[0].args[0]) in _MOVES and written.isdisjoint((source, source.args[0])):
        steps.insert(0, source)
    cast = _cast if constants.stored(source) is None else torch.Tensor.to

    def converted(x: Any, arguments: list[Any]) -> Any:
        x = cast(x, nodes.dtype(node))
        for step, others in zip(steps, arguments, strict=True):
            x = step.target(x, *others, **step.kwargs)
        return x

    return editing.replace(node, converted, source, [step.args[1:] for step in steps])


applies, apply = editing.each_node(_matches, _cast_first)
