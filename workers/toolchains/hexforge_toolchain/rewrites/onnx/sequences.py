"""SequenceAt(SplitToSequence(x), 1)  ->  Slice(x)"""

import itertools
from typing import Any

import numpy as np

from hexforge_toolchain.formats.onnx import nodes
from hexforge_toolchain.rewrites.onnx.replacement import Replacement, each_node

REASON = "QNN has no sequences."


def _wanted(node: Any) -> bool:
    return bool(node.op_type == "SequenceAt")


def _build(op: Replacement) -> str | None:
    split = op.values.producers[op.x]
    if split.op_type != "SplitToSequence":
        return None
    whole, given = split.input[0], [*split.input[1:], ""][0]
    axis = nodes.attribute(split, "axis", 0)
    length, sizes = op.values.shape(whole)[axis], op.values.constant(given) if given else np.array(1)
    edges = [0, *np.cumsum(sizes).tolist()] if sizes.ndim else [*range(0, length, int(sizes)), length]
    start, end = list(itertools.pairwise(edges))[op.argument("position")]
    part = op("Slice", whole, starts=[start], ends=[end], axes=[axis])
    return part if given or nodes.attribute(split, "keepdims", 1) else op("Squeeze", part, axes=[axis])


applies, apply = each_node(_wanted, _build)
