"""Size(x), EyeLike(x)  ->  a constant, and CastLike(a, x)  ->  Cast(a)

ONNX Runtime itself then works out all that no input reaches.
"""

from typing import Any

from onnx import helper, numpy_helper

from hexforge_toolchain.formats.onnx.model import Model
from hexforge_toolchain.rewrites.driver import Context
from hexforge_toolchain.rewrites.onnx.replacement import Replacement, has, replace

REASON = "These read only a tensor's shape or type, but keep what follows them from being worked out ahead."


def applies(model: Model, _context: Context) -> bool:
    return has(model, _wanted)


def apply(model: Model, _context: Context) -> list[Any]:
    return replace(model, _wanted, _build, constants=True)


def _wanted(node: Any) -> bool:
    return node.op_type in ("Size", "EyeLike", "CastLike")


def _build(op: Replacement) -> str:
    (output,) = op.node.output
    if op.node.op_type != "CastLike":
        return op("Constant", value=numpy_helper.from_array(op.values.constant(output)))
    attributes = {each.name: helper.get_attribute_value(each) for each in op.node.attribute}
    return op("Cast", op.x, to=helper.np_dtype_to_tensor_dtype(op.values.dtype(output)), **attributes)
