"""embedding(table of 16 columns, ids)  ->  embedding(table of 17 columns, ids)[..., :16]"""

from typing import Any

import torch
from torch.nn import functional

from hexforge_toolchain.formats.pt2 import nodes
from hexforge_toolchain.rewrites import narrow_table
from hexforge_toolchain.rewrites.driver import Context
from hexforge_toolchain.rewrites.fx import constants, editing

REASON = narrow_table.REASON


def _matches(node: Any, context: Context) -> bool:
    """At 8a8w too, since a rule or a search may give the layer 16 bits."""
    is_lookup = node.target is torch.ops.aten.embedding.default
    return is_lookup and context.settings.precision != "fp16" and nodes.shape(node)[-1] in narrow_table.WIDTHS


def _widen(node: Any) -> bool:
    if (table := constants.stored(node.args[0])) is None:
        return False
    wide = torch.cat([table, table[:, -1:]], 1)
    return editing.replace(node, lambda ids: functional.embedding(ids, wide)[..., : table.shape[1]], node.args[1])


applies, apply = editing.each_node(_matches, _widen)
