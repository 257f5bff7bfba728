"""OneHot(classes, depth, integers)  ->  Where(Equal(classes, [0, 1, ...]), on, off), as for PyTorch's `one_hot`"""

from typing import Any

import numpy as np

from hexforge_toolchain.rewrites.onnx.replacement import Replacement, each_node

REASON = "QNN's OneHot gives only floats."


def _wanted(node: Any) -> bool:
    return bool(node.op_type == "OneHot")


def _build(op: Replacement) -> str | None:
    if any(op.values.dtype(name).kind != "i" for name in op.node.input[::2]):
        return None
    rank, depth = len(op.values.shape(op.x)), int(op.values.constant(op.node.input[1]).item())
    axis = op.argument("axis", -1) % (rank + 1)
    places = np.arange(depth, dtype=op.values.dtype(op.x)).reshape(-1, *[1] * (rank - axis))
    classes = op("Unsqueeze", op.x, axes=[axis])
    # A negative class counts from the end.
    hot = op("Or", op("Equal", classes, places), op("Equal", classes, places - depth))
    return op("Where", hot, *(op.item(op.node.input[2], 0, at) for at in (1, 0)))


applies, apply = each_node(_wanted, _build)
