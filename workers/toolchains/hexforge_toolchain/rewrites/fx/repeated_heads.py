"""keys[:, :, None].expand(batch, heads, 2, tokens, width)  ->  cat([keys, keys]), as in grouped-query attention"""

from typing import Any

import torch

from hexforge_toolchain.formats.pt2 import nodes
from hexforge_toolchain.rewrites.driver import Context
from hexforge_toolchain.rewrites.fx import editing

REASON = "At fp16 the NPU gives garbage for some expansions of five axes, with which attention heads share their keys."


def _matches(node: Any, context: Context) -> bool:
    if node.target is not torch.ops.aten.expand.default or context.settings.precision != "fp16":
        return False
    before, after = nodes.shape(node.args[0]), nodes.shape(node)
    return (
        len(after) == 5
        and after[2] > 1
        and before == (*after[:2], 1, *after[3:])
        and nodes.dtype(node).is_floating_point
    )


def _repeat(node: Any, x: Any, *_: Any) -> Any:
    shape = nodes.shape(node)
    return torch.cat([x.reshape(-1, 1, *shape[3:])] * shape[2], 1).reshape(shape)


applies, apply = editing.each_node(_matches, editing.by(_repeat))
