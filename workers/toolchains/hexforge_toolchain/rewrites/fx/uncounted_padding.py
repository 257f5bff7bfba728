"""avg_pool2d(x, count_include_pad=False)  ->  avg_pool2d(x) * (a window's size / how much of each is in x)"""

from typing import Any

import torch

from hexforge_toolchain.formats.pt2 import nodes
from hexforge_toolchain.rewrites.driver import Context
from hexforge_toolchain.rewrites.fx import axes, editing

REASON = "At fp16 the NPU gives garbage for some sizes of an average that leaves out its padding, as PoolFormer's does."


def _matches(node: Any, context: Context) -> bool:
    if nodes.short_operator(node) not in ("avg_pool1d", "avg_pool2d") or context.settings.precision != "fp16":
        return False
    return not nodes.arguments(node)["count_include_pad"] and any(axes.each(node, "padding"))


def _pool(node: Any, x: Any, *settings: Any) -> Any:
    counted, count = (*settings[:4], True, *settings[5:]), axes.count(node)
    ones = torch.ones((*[1] * (x.dim() - count), *x.shape[-count:]), dtype=x.dtype)
    return node.target(x, *counted) * (node.target(ones, *settings) / node.target(ones, *counted))


applies, apply = editing.each_node(_matches, editing.by(_pool))
