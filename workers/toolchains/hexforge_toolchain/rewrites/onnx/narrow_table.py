"""Gather(table of 16 columns, ids)  ->  Gather(table of 17 columns, ids)[..., :16]"""

import numpy as np

from hexforge_toolchain.rewrites import narrow_table
from hexforge_toolchain.rewrites.onnx.replacement import Replacement, each_node

REASON = narrow_table.REASON


def _widen(op: Replacement) -> str | None:
    if op.x in op.values.varying or op.argument("axis", 0) != 0:
        return None
    shape = op.values.shape(op.x)
    if len(shape) != 2 or shape[1] not in narrow_table.WIDTHS or op.values.dtype(op.x).kind != "f":
        return None
    table = op.values.constant(op.x)
    rows = op("Gather", op.constant(np.concatenate([table, table[:, -1:]], 1)), op.node.input[1])
    return op("Slice", rows, starts=[0], ends=[shape[1]], axes=[len(op.values.shape(rows)) - 1])


# At 8a8w too, since a rule or a search may give the layer 16 bits.
applies, apply = each_node(lambda node: node.op_type == "Gather", _widen, lambda precision: precision != "fp16")
