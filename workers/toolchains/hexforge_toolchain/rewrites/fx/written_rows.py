"""y[:, 3] = x  ->  y[:, 3:4].squeeze(1).copy_(x), as a recurrent layer fills its result"""

from typing import Any

import torch

from hexforge_toolchain.formats.pt2 import nodes
from hexforge_toolchain.rewrites.driver import Context

REASON = "ExecuTorch writes to one index of an axis with comparisons that go to the CPU, but to a slice on the NPU."
aten = torch.ops.aten


def _selects(graph: Any) -> list[Any]:
    written = set(nodes.written(graph))
    return [node for node in graph.find_nodes(op="call_function", target=aten.select.int) if node in written]


def applies(model: Any, _context: Context) -> bool:
    return bool(_selects(model.graph))


def apply(module: Any, _context: Context) -> list[Any]:
    # `editing.replace` refuses what is written to. Both forms are views of the same memory.
    changed = [node for node in _selects(module.graph) if isinstance(node.args[2], int)]
    for node in changed:
        x, axis, index = node.args
        axis %= len(nodes.shape(x))
        index %= nodes.shape(x)[axis]
        with module.graph.inserting_before(node):
            row = module.graph.call_function(aten.slice.Tensor, (x, axis, index, index + 1))
        row.meta = {**node.meta, "val": node.meta["val"].unsqueeze(axis)}
        node.target, node.args = aten.squeeze.dim, (row, axis)
    module.recompile()
    return changed
