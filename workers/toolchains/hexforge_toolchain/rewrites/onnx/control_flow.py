"""If(a constant)  ->  the nodes of that branch, and a Loop or Scan of known length  ->  the nodes of each turn"""

from typing import Any

from hexforge_toolchain.formats.onnx.model import Model
from hexforge_toolchain.rewrites.driver import Context
from hexforge_toolchain.rewrites.onnx import bodies
from hexforge_toolchain.rewrites.onnx.replacement import Replacement, has, replace

REASON = "QNN has no loops, and other rewrites do not look inside a branch."


def applies(model: Model, _context: Context) -> bool:
    return has(model, _wanted)


def apply(model: Model, context: Context) -> list[Any]:
    # At 8 bits each turn would add an error that the loop on the CPU does not.
    kinds = ("If",) if context.settings.precision.startswith("8a") else bodies.CONTROL
    changed: list[Any] = []
    # What one gives may be what decides the next.
    while found := replace(model, lambda node: node.op_type in kinds, _build, constants=True):
        changed += found
    return changed


def _wanted(node: Any) -> bool:
    return node.op_type in bodies.CONTROL


def _build(op: Replacement) -> list[str] | None:
    try:
        return bodies.unrolled(op, op.node, op.node.input, {})
    except bodies.NotStaticError:
        return None
