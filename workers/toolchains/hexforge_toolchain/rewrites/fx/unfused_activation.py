"""gelu(linear(x))  ->  gelu(linear(x).clamp(min=-30)), and so for a convolution, and for silu, sigmoid and tanh"""

from typing import Any

import torch

from hexforge_toolchain.formats.pt2 import nodes
from hexforge_toolchain.rewrites import activation_floor
from hexforge_toolchain.rewrites.driver import Context
from hexforge_toolchain.rewrites.fx import editing

REASON = activation_floor.REASON
_ACTIVATIONS = ("gelu", "silu", "sigmoid", "tanh")
_LAYERS = ("linear", "addmm", "matmul", "mm", "conv1d", "conv2d", "conv3d", "conv_transpose2d", "convolution")
# The compiler folds these into the layer, or moves them past it.
_BETWEEN = ("batch_norm", "view", "reshape", "permute", "transpose", "contiguous", "dropout")


def _matches(node: Any, context: Context) -> bool:
    if context.settings.precision != "fp16" or nodes.short_operator(node) not in _ACTIVATIONS:
        return False
    x = node.args[0]
    while nodes.short_operator(x) in _BETWEEN and len(nodes.readers(x)) == 1:
        x = x.args[0]
    return nodes.short_operator(x) in _LAYERS and nodes.dtype(x).is_floating_point and len(nodes.readers(x)) == 1


def _clamp_input(node: Any) -> bool:
    x = node.args[0]
    with node.graph.inserting_before(node):
        clamp = node.graph.call_function(torch.ops.aten.clamp.default, (x, activation_floor.FLOOR))
    clamp.meta = {**editing.origin(node), "val": x.meta["val"]}
    node.update_arg(0, clamp)
    return True


applies, apply = editing.each_node(_matches, _clamp_input)
