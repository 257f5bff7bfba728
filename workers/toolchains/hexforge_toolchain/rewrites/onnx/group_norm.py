"""GroupNormalization(x)  ->  Reshape(InstanceNormalization(Reshape(x, [n, groups, 1, -1]))) * scale + bias"""

import math
from typing import Any

import numpy as np

from hexforge_toolchain.rewrites.onnx.replacement import Replacement, each_node

REASON = "ONNX Runtime expands a group norm into steps that QNN fails on, and cannot quantize that of opset 18."


def _wanted(node: Any) -> bool:
    return bool(node.op_type == "GroupNormalization")


def _build(op: Replacement) -> str:
    shape, groups, epsilon = op.values.shape(op.x), op.argument("num_groups"), op.argument("epsilon", 1e-5)
    _, scale, bias = op.node.input
    grouped = op.reshape(op.x, [shape[0], groups, shape[1] // groups, math.prod(shape[2:])])
    # Opset 18 has a scale for each group, and later ones have one for each channel.
    if op.values.shape(scale) == [groups]:
        return op.reshape(op("InstanceNormalization", grouped, scale, bias, epsilon=epsilon), shape)
    normal = op.reshape(op("InstanceNormalization", grouped, np.ones(groups), np.zeros(groups), epsilon=epsilon), shape)
    by_channel = [shape[1], *[1] * (len(shape) - 2)]
    return op("Add", op("Mul", normal, op.reshape(scale, by_channel)), op.reshape(bias, by_channel))


applies, apply = each_node(_wanted, _build)
