"""Clip(x, low, high), where an input decides a limit  ->  Min(Max(x, low), high)"""

from typing import Any

from hexforge_toolchain.formats.onnx import nodes
from hexforge_toolchain.formats.onnx.model import Model
from hexforge_toolchain.rewrites.driver import Context
from hexforge_toolchain.rewrites.onnx.replacement import Replacement, has, replace

REASON = "QNN's clip takes only constant limits."


def applies(model: Model, _context: Context) -> bool:
    stored = {"", *nodes.stored(model.proto.graph)}
    return has(model, lambda node: _wanted(node) and not stored.issuperset(node.input[1:]))


def apply(model: Model, _context: Context) -> list[Any]:
    return replace(model, _wanted, _build)


def _wanted(node: Any) -> bool:
    return node.op_type == "Clip" and len(node.input) > 1


def _build(op: Replacement) -> str | None:
    if op.values.dtype(op.x).kind != "f" or op.values.varying.isdisjoint(op.node.input[1:]):
        return None
    x = op.x
    for operator, limit in zip(("Max", "Min"), op.node.input[1:], strict=False):
        x = op(operator, x, limit) if limit else x
    return x
