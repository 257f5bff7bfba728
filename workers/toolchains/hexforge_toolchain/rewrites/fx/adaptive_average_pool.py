"""adaptive_avg_pool(x, a size that does not divide x's)  ->  for each axis, linear(x, each window's weights)"""

from typing import Any

import torch
from torch.nn import functional

from hexforge_toolchain.formats.pt2 import nodes
from hexforge_toolchain.rewrites.driver import Context
from hexforge_toolchain.rewrites.fx import axes, editing

REASON = "The NPU's average pool has only windows of one size. When quantized, it takes only an image."


def _is_uneven(node: Any) -> bool:
    return any(size % result for size, result in zip(nodes.shape(node.args[0]), nodes.shape(node), strict=True))


def _matches(node: Any, context: Context) -> bool:
    if nodes.short_operator(node) not in ("adaptive_avg_pool1d", "adaptive_avg_pool2d", "adaptive_avg_pool3d"):
        return False
    return _is_uneven(node) or (axes.count(node) == 1 and context.settings.precision != "fp16")


def _pool(node: Any, x: Any, results: list[int]) -> Any:
    if not _is_uneven(node):
        image = x.reshape(-1, x.shape[-2], 1, x.shape[-1])
        return functional.adaptive_avg_pool2d(image, [1, *results]).reshape(nodes.shape(node))
    for axis, result in enumerate(results, -len(results)):
        if x.shape[axis] != result:
            bounds = torch.tensor([(each.start, each.stop) for each in axes.adaptive_windows(x.shape[axis], result)])
            places = torch.arange(x.shape[axis])
            inside = ((bounds[:, :1] <= places) & (places < bounds[:, 1:])).to(x.dtype)
            x = functional.linear(x.transpose(axis, -1), inside / inside.sum(1, keepdim=True)).transpose(axis, -1)
    return x


applies, apply = editing.each_node(_matches, editing.by(_pool))
