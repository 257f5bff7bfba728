"""conv(x, g * v / norm(v))  ->  conv(x, w), and so for all that no input reaches"""

from typing import Any

from hexforge_toolchain.formats.pt2 import nodes
from hexforge_toolchain.rewrites.driver import Context
from hexforge_toolchain.rewrites.fx import constants

REASON = "What no input reaches is worked out once. The NPU's compiler fails on some of it, or leaves it to the CPU."


def applies(model: Any, _context: Context) -> bool:
    constant = constants.find(model)
    return any(node in constant and not constant.issuperset(node.users) for node in nodes.calls(model.graph))


def apply(module: Any, _context: Context) -> list[Any]:
    changed = constants.fold(module)
    module.recompile()
    return changed
