"""max_pool2d(x, 2)  ->  max_pool2d(x, 2, stride=2)"""

from typing import Any

from hexforge_toolchain.formats.pt2 import nodes
from hexforge_toolchain.rewrites.driver import Context
from hexforge_toolchain.rewrites.fx import editing

REASON = "ExecuTorch fails on a max pool whose stride is left out."


def _matches(node: Any, _context: Context) -> bool:
    return nodes.short_operator(node) in ("max_pool1d", "max_pool2d") and not nodes.arguments(node)["stride"]


def _pool(node: Any, x: Any, kernel: list[int], _stride: list[int], *settings: Any) -> Any:
    return node.target(x, kernel, kernel, *settings)


applies, apply = editing.each_node(_matches, editing.by(_pool))
