"""slice_scatter(y, a, ...)  ->  z = y.clone(); z[...] = a, which is how the model said it before it was decomposed"""

from typing import Any

import torch

from hexforge_toolchain.formats.pt2 import nodes
from hexforge_toolchain.rewrites.driver import Context
from hexforge_toolchain.rewrites.fx import editing

REASON = "ExecuTorch gets it wrong when a quantized tensor, or a part of one, is filled or copied into."
aten = torch.ops.aten
_VIEWS = {
    aten.slice_scatter.default: aten.slice.Tensor,
    aten.select_scatter.default: aten.select.int,
    aten.diagonal_scatter.default: aten.diagonal.default,
}
_OVERWRITES = (aten.copy.default, aten.fill.Tensor, aten.fill.Scalar)


def _matches(node: Any, context: Context) -> bool:
    is_write = node.target in _VIEWS or node.target in _OVERWRITES
    return context.settings.precision != "fp16" and is_write and nodes.dtype(node).is_floating_point


def _written(node: Any, whole: Any, part: Any, *where: Any) -> Any:
    if node.target is aten.fill.Scalar:
        return torch.full(whole.shape, part, dtype=whole.dtype)
    if node.target in _OVERWRITES:
        return part.to(whole.dtype).expand(whole.shape).clone()
    result = whole.clone()
    _VIEWS[node.target](result, *where).copy_(part)
    return result


applies, apply = editing.each_node(_matches, editing.by(_written))
