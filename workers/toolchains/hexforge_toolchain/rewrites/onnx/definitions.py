"""CenterCropPad(x)  ->  Slice(Pad(x)), and likewise other operators that ONNX defines by simpler ones"""

from typing import Any

from hexforge_toolchain.formats.onnx import nodes
from hexforge_toolchain.formats.onnx.model import Model
from hexforge_toolchain.rewrites.driver import Context
from hexforge_toolchain.rewrites.onnx import bodies
from hexforge_toolchain.rewrites.onnx.replacement import has, replace

REASON = "QNN lacks these operators or gets them wrong, and crashes on the shapes that ONNX Runtime leaves in them."
_OPERATORS = (
    "CausalConvWithState",
    "CenterCropPad",
    "LinearAttention",
    "NegativeLogLikelihoodLoss",
    "SoftmaxCrossEntropyLoss",
)


def applies(model: Model, _context: Context) -> bool:
    return has(model, _wanted)


def apply(model: Model, _context: Context) -> list[Any]:
    changed: list[Any] = []
    # One may be defined by another.
    while found := replace(model, _wanted, bodies.defined):
        changed += found
    return changed


def _wanted(node: Any) -> bool:
    return node.op_type in _OPERATORS or (node.op_type == "SpaceToDepth" and nodes.attribute(node, "mode") == b"CRD")
