"""max_pool3d(x)  ->  max_pool2d over height and width, and then over depth"""

from typing import Any

from torch.nn import functional

from hexforge_toolchain.formats.pt2 import nodes
from hexforge_toolchain.rewrites.fx import axes, editing

REASON = "The NPU has no max pool of three axes, and what ExecuTorch puts in its place gives a wrong shape."


def _pool(node: Any, x: Any, *_: Any) -> Any:
    kernel, stride, pad, dilation = (axes.each(node, name) for name in ("kernel_size", "stride", "padding", "dilation"))
    ceil_mode = nodes.arguments(node)["ceil_mode"]
    channels, depth, height, width = x.shape[-4:]
    x = x.reshape(-1, channels * depth, height, width)
    x = functional.max_pool2d(x, kernel[1:], stride[1:], pad[1:], dilation[1:], ceil_mode)
    x = x.reshape(x.shape[0], channels, depth, -1)
    x = functional.max_pool2d(x, [kernel[0], 1], [stride[0], 1], [pad[0], 0], [dilation[0], 1], ceil_mode)
    return x.reshape(nodes.shape(node))


applies, apply = editing.each_node(lambda node, _: nodes.short_operator(node) == "max_pool3d", editing.by(_pool))
