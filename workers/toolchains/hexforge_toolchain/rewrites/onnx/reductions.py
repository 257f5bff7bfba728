"""ReduceL1(x)  ->  ReduceSum(|x|), and likewise ReduceSumSquare, ReduceLogSum, ReduceProd and two kinds of Lp norm"""

import functools
import math
from typing import Any

from hexforge_toolchain.formats.onnx import nodes
from hexforge_toolchain.rewrites.onnx import norms
from hexforge_toolchain.rewrites.onnx.replacement import Replacement, each_node

REASON = "QNN lacks these reductions, but has what they are made of."
# Each takes two nodes, and a long product may leave fp16's range on its way.
_MOST_FACTORS = 8


def _wanted(node: Any) -> bool:
    if node.op_type == "LpNormalization":
        return bool(nodes.attribute(node, "p", 2) == 1)
    return node.op_type in ("ReduceL1", "ReduceSumSquare", "ReduceLogSum", "ReduceProd", "GlobalLpPool")


def _build(op: Replacement) -> str | None:
    x, shape = op.x, op.values.shape(op.x)
    if op.values.dtype(x).kind != "f" or op.argument("noop_with_empty_axes"):
        return None
    axes = op.argument("axes") or [*range(len(shape))]
    along = {"axes": axes, "keepdims": op.argument("keepdims", 1)}
    match op.node.op_type:
        case "ReduceL1":
            return op("ReduceSum", op("Abs", x), **along)
        case "ReduceSumSquare":
            return op("ReduceSum", op("Mul", x, x), **along)
        case "ReduceLogSum":
            # The sum itself may not fit fp16.
            return op("Add", op("Log", op("ReduceMean", x, **along)), sum(math.log(shape[axis]) for axis in axes))
        case "ReduceProd":
            return _product(op, axes)
        case "GlobalLpPool" if op.argument("p", 2) == 2:
            return op("ReduceL2", x, axes=axes[2:])
        case "GlobalLpPool":
            return norms.of_power(op, op.argument("p"), axes[2:], lambda terms: op("ReduceSum", terms, axes=axes[2:]))
    norm = op("ReduceSum", op("Abs", x), axes=[op.argument("axis", -1)])
    return op("Div", x, op("Where", op("Greater", norm, 0.0), norm, 1.0))


def _product(op: Replacement, axes: list[int]) -> str | None:
    x, shape = op.x, op.values.shape(op.x)
    if math.prod(shape[axis] for axis in axes) > _MOST_FACTORS:
        return None
    for axis in axes:
        factors = [op("Slice", x, starts=[at], ends=[at + 1], axes=[axis]) for at in range(shape[axis])]
        x = functools.reduce(functools.partial(op, "Mul"), factors)
    return op.reshape(x, op.values.shape(op.node.output[0]))


# At 8 bits each step would add an error that the operator on the CPU does not.
applies, apply = each_node(_wanted, _build, at=lambda precision: not precision.startswith("8a"))
