"""prelu(x, a slope for each channel)  ->  relu(x) - slopes * relu(-x)"""

import math
from typing import Any

from hexforge_toolchain.formats.pt2 import nodes
from hexforge_toolchain.rewrites.driver import Context
from hexforge_toolchain.rewrites.fx import editing

REASON = "The NPU lays PReLU's slopes along the last axis, which is the channels' only after a convolution."
_GIVE_CHANNELS_LAST = ("conv2d", "batch_norm")


def _matches(node: Any, _context: Context) -> bool:
    if nodes.short_operator(node) != "prelu":
        return False
    x, slopes = node.args
    is_channels_last = len(nodes.shape(x)) == 4 and nodes.short_operator(x) in _GIVE_CHANNELS_LAST
    return math.prod(nodes.shape(slopes)) > 1 and len(nodes.shape(x)) > 2 and not is_channels_last


def _prelu(_node: Any, x: Any, slopes: Any) -> Any:
    return x.relu() - slopes.reshape(1, -1, *[1] * (x.dim() - 2)) * x.neg().relu()


applies, apply = editing.each_node(_matches, editing.by(_prelu))
