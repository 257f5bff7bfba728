"""ReduceSum(a tensor without elements)  ->  a constant, and so for any node whose inputs are all empty or constant"""

from typing import Any

import numpy as np
from onnx import numpy_helper

from hexforge_toolchain.formats.onnx import nodes
from hexforge_toolchain.formats.onnx.model import Model
from hexforge_toolchain.formats.onnx.values import Values
from hexforge_toolchain.rewrites.driver import Context
from hexforge_toolchain.rewrites.onnx.replacement import Replacement, replace

REASON = "QNN fails or crashes on a tensor without elements."


def applies(model: Model, _context: Context) -> bool:
    values = Values.of(model)
    return any(map(values.is_empty, values.varying))


def apply(model: Model, _context: Context) -> list[Any]:
    return replace(model, lambda node: bool(node.input) and node.op_type not in nodes.RANDOM, _build, empty=True)


def _build(op: Replacement) -> list[str] | None:
    node, values = op.node, op.values
    outputs = [name for name in node.output if name]
    if all(map(values.is_empty, outputs)):
        arrays = [np.zeros(values.shape(name), values.dtype(name)) for name in outputs]
    elif all(map(values.is_empty, values.varying.intersection(nodes.reads(node)))):
        arrays = values.results(node)
    else:
        return None
    return [op("Constant", value=numpy_helper.from_array(array)) for array in arrays]
