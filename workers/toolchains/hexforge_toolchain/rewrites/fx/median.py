"""median(x)  ->  the last of topk(x, half of them), and likewise kthvalue"""

from typing import Any

from hexforge_toolchain.formats.pt2 import nodes
from hexforge_toolchain.rewrites.driver import Context
from hexforge_toolchain.rewrites.fx import axes, editing, results

REASON = "Neither the NPU nor ExecuTorch's CPU kernels have a median or a k-th value."


def _matches(node: Any, _context: Context) -> bool:
    return nodes.short_operator(node) in ("median", "kthvalue") and node.args[0].meta["val"].numel() > 0


def _ranked(node: Any, x: Any, *_: Any) -> Any:
    given = nodes.arguments(node)
    rows = axes.to_the_end(x, given["dim"]) if "dim" in given and x.dim() else x.reshape(-1)
    size = rows.shape[-1]
    # Of two in the middle, PyTorch takes the lower.
    count = size + 1 - given.get("k", (size + 1) // 2)
    values, places = rows.reshape(-1, size).topk(count)
    if "dim" not in given:
        return values.narrow(1, count - 1, 1).reshape(())
    shape = node.meta["val"][0].shape
    return values.narrow(1, count - 1, 1).reshape(shape), places.int().narrow(1, count - 1, 1).reshape(shape).long()


applies, apply = editing.each_node(_matches, results.by(_ranked))
