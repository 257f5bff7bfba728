"""PRelu(x, slopes)  ->  Max(x, 0) + Min(x, 0) * slopes"""

import math
from typing import Any

from hexforge_toolchain.rewrites.onnx.replacement import Replacement, each_node

REASON = "QNN's quantized PReLU takes slopes only along the last axis, where a convolution leaves its channels."


def _wanted(node: Any) -> bool:
    return bool(node.op_type == "PRelu")


def _build(op: Replacement) -> str | None:
    slopes, producer = op.node.input[1], op.values.producers.get(op.x)
    if math.prod(op.values.shape(slopes)[:-1]) == 1 or (producer and producer.op_type in ("Conv", "ConvTranspose")):
        return None
    return op("Add", op("Max", op.x, 0.0), op("Mul", op("Min", op.x, 0.0), slopes))


applies, apply = each_node(_wanted, _build, at=lambda precision: precision != "fp16")
