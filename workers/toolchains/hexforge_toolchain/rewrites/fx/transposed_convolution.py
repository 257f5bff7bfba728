"""conv_transpose(x, with groups, dilation or padding)  ->  plain ones, of a spread kernel, joined and cropped"""

from typing import Any

import torch
from torch.nn import functional

from hexforge_toolchain.formats.pt2 import nodes
from hexforge_toolchain.rewrites.driver import Context
from hexforge_toolchain.rewrites.fx import axes, editing

REASON = "When quantized, the NPU gets some groups, dilations and paddings of a transposed convolution wrong."
_MOST_GROUPS = 32


def _faults(node: Any) -> tuple[bool, bool, bool]:
    """Whether its groups, its dilation and its padding have to go."""
    given, count = nodes.arguments(node), axes.count(node)
    depthwise = nodes.shape(node.args[0])[-count - 1] == nodes.shape(node)[-count - 1] == given["groups"]
    return (
        count == 2 and 1 < given["groups"] <= _MOST_GROUPS and not depthwise,
        count == 1 and set(axes.each(node, "dilation")) != {1},
        count == 3 and any(axes.each(node, "padding") + axes.each(node, "output_padding")),
    )


def _matches(node: Any, context: Context) -> bool:
    is_transposed = nodes.short_operator(node) in ("conv_transpose1d", "conv_transpose2d", "conv_transpose3d")
    return is_transposed and context.settings.precision != "fp16" and any(_faults(node))


def _convolve(node: Any, x: Any, weight: Any, bias: Any, *_: Any) -> Any:
    stride, pad, more, dilation = (
        axes.each(node, name) for name in ("stride", "padding", "output_padding", "dilation")
    )
    groups, (grouped, dilated, _padded) = nodes.arguments(node)["groups"], _faults(node)
    if grouped:
        channels, biases = x.dim() - 3, [None] * groups if bias is None else bias.chunk(groups)
        parts = zip(x.chunk(groups, channels), weight.chunk(groups), biases, strict=True)
        return torch.cat([node.target(*part, stride, pad, more, 1, dilation) for part in parts], channels)
    if dilated:
        spread = functional.pad(weight[..., None], [0, dilation[0] - 1]).flatten(-2)[..., : 1 - dilation[0]]
        return node.target(x, spread, bias, stride, pad, more, groups)
    # Zeros at the input's end make room for the output's padding.
    room = [-(-max(extra - cut, 0) // step) for extra, cut, step in zip(more, pad, stride, strict=True)]
    if any(room):
        x = functional.pad(x, [amount for after in reversed(room) for amount in (0, after)])
    x = node.target(x, weight, bias, stride, [0] * 3, [0] * 3, groups, dilation)
    for axis, cut in enumerate(pad, x.dim() - 3):
        if x.shape[axis] != nodes.shape(node)[axis]:
            x = x.narrow(axis, cut, nodes.shape(node)[axis])
    return x


applies, apply = editing.each_node(_matches, editing.by(_convolve))
