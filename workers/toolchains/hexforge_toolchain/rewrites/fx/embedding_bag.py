"""embedding_bag(table, ids, offsets)  ->  where(each id is in each bag, embedding(table, ids), 0).sum()"""

from typing import Any

import torch
from torch.nn import functional

from hexforge_toolchain.formats.pt2 import nodes
from hexforge_toolchain.rewrites.driver import Context
from hexforge_toolchain.rewrites.fx import editing, results

REASON = "The NPU has no embedding bag."
_MEAN, _MAX = 1, 2
# Of bags times ids times features.
_LARGEST = 1 << 22


def _matches(node: Any, _context: Context) -> bool:
    if nodes.short_operator(node) != "embedding_bag" or results.read(node) != {0}:
        return False
    return bool(0 < node.meta["val"][0].numel() * node.args[1].meta["val"].numel() <= _LARGEST)


def _bags(_node: Any, table: Any, ids: Any, offsets: Any, _scaled: bool, mode: int, *settings: Any) -> Any:
    _sparse, weights, has_last_offset, *padding = settings
    rows, places = functional.embedding(ids, table)[None], torch.arange(len(ids), dtype=torch.int32).reshape(1, -1, 1)
    if weights is not None:
        rows = rows * weights.reshape(1, -1, 1)
    bounds = offsets.int().reshape(-1, 1, 1)
    if not has_last_offset:
        bounds = torch.cat([bounds, torch.full((1, 1, 1), len(ids), dtype=torch.int32)])
    inside = torch.logical_and(bounds[:-1] <= places, places < bounds[1:])
    if padding and padding[0] is not None:
        inside = torch.logical_and(inside, ids.int().reshape(1, -1, 1) != padding[0] % len(table))
    one, zero = torch.ones((), dtype=table.dtype), torch.zeros((), dtype=table.dtype)
    count = torch.where(inside, one, zero).sum(1)
    if mode == _MAX:
        return (torch.where(count > 0.5, torch.where(inside, rows, rows.amin(1, keepdim=True)).amax(1), zero),)
    total = torch.where(inside, rows, zero).sum(1)
    return (total / count.clamp(min=1) if mode == _MEAN else total,)


applies, apply = editing.each_node(_matches, results.by(_bags))
