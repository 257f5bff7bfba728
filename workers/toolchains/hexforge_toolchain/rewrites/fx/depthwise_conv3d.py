"""conv3d(x, groups=8)  ->  the sum of a conv2d of every frame for each step in depth, as in a video model"""

from typing import Any

from torch.nn import functional

from hexforge_toolchain.formats.pt2 import nodes
from hexforge_toolchain.rewrites.driver import Context
from hexforge_toolchain.rewrites.fx import axes, editing

REASON = "ExecuTorch fails on a depthwise convolution of three axes."


def _matches(node: Any, _context: Context) -> bool:
    if nodes.short_operator(node) != "conv3d" or len(nodes.shape(node)) != 5:
        return False
    given = nodes.arguments(node)
    return given["groups"] == nodes.shape(node.args[0])[1] > 1 and not isinstance(given["padding"], str)


def _convolve(node: Any, x: Any, weight: Any, bias: Any, *_: Any) -> Any:
    stride, pad, dilation = (axes.each(node, name) for name in ("stride", "padding", "dilation"))
    batch, channels, depth, *plane = nodes.shape(node)
    frames = x.flatten(3).transpose(1, 2).flatten(2)
    frames = functional.pad(frames, [0, 0, pad[0], pad[0]]) if pad[0] else frames
    parts = []
    for step in range(weight.shape[2]):
        seen = axes.pick(frames, 1, [step * dilation[0] + place * stride[0] for place in range(depth)])
        settings = stride[1:], pad[1:], dilation[1:], nodes.arguments(node)["groups"]
        images = seen.reshape(-1, x.shape[1], *x.shape[3:])
        parts.append(functional.conv2d(images, weight[:, :, step], None if step else bias, *settings))
    total = sum(parts[1:], parts[0])
    return total.reshape(batch, depth, channels, -1).transpose(1, 2).reshape(batch, channels, depth, *plane)


applies, apply = editing.each_node(_matches, editing.by(_convolve))
