"""Trilu(x)  ->  Where(a constant triangle, x, 0)"""

from typing import Any

import numpy as np

from hexforge_toolchain.rewrites.onnx.replacement import Replacement, each_node

REASON = "QNN has no Trilu."


def _wanted(node: Any) -> bool:
    return bool(node.op_type == "Trilu")


def _build(op: Replacement) -> str | None:
    if op.values.dtype(op.x).kind != "f":
        return None
    triangle = np.triu if op.argument("upper", 1) else np.tril
    return op("Where", triangle(np.ones(op.values.shape(op.x)[-2:], bool), op.argument("k", 0)), op.x, 0.0)


applies, apply = each_node(_wanted, _build)
