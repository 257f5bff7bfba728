"""(x + offsets) * 9  ->  x * 9 + offsets * 9, where the offsets are stored"""

import math
from typing import Any

import torch

from hexforge_toolchain.formats.pt2 import nodes
from hexforge_toolchain.rewrites.driver import Context
from hexforge_toolchain.rewrites.fx import constants, editing

REASON = "At fp16 the NPU can fuse an addition with a scaling after it, and then adds the first offset everywhere."


def _matches(node: Any, context: Context) -> bool:
    if node.target is not torch.ops.aten.mul.Tensor or context.settings.precision != "fp16":
        return False
    total, factor = node.args
    if total.target is not torch.ops.aten.add.Tensor or total.kwargs or not isinstance(factor, int | float):
        return False
    terms = total.all_input_nodes
    if (
        len(terms) < 2
        or len(nodes.readers(total)) > 1
        or not all(nodes.dtype(term).is_floating_point for term in terms)
    ):
        return False
    return any(term.op in ("get_attr", "placeholder") and math.prod(nodes.shape(term)) > 1 for term in terms)


def _distribute(node: Any) -> bool:
    total, factor = node.args
    if all(constants.stored(term) is None for term in total.args) or set(total.args) & set(nodes.written(node.graph)):
        return False
    return editing.replace(node, lambda first, second: first * factor + second * factor, *total.args)


applies, apply = editing.each_node(_matches, _distribute)
