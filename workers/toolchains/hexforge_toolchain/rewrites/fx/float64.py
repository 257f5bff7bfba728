"""erf(x.double()).float()  ->  erf(x), for a model that neither takes nor gives float64"""

from typing import Any

import torch
from torch.fx.graph_module import _get_attr
from torch.utils import _pytree as pytree

from hexforge_toolchain.formats.pt2 import nodes
from hexforge_toolchain.rewrites.driver import Context
from hexforge_toolchain.rewrites.fx import constants, editing

REASON = "The NPU has no float64, and such a tensor is read as garbage where it enters or leaves the NPU."


def _wide(model: Any) -> list[Any]:
    return [node for node in model.graph.nodes if nodes.dtype(node) == torch.float64]


def applies(model: Any, _context: Context) -> bool:
    ends = {*constants.inputs(model), *model.graph.output_node().all_input_nodes}
    return bool(wide := _wide(model)) and ends.isdisjoint(wide)


def apply(module: Any, _context: Context) -> list[Any]:
    changed = _wide(module)
    for node in module.graph.nodes:
        node.args, node.kwargs = torch.fx.node.map_aggregate((node.args, node.kwargs), _narrow_type)
        if "val" in node.meta:
            node.meta["val"] = pytree.tree_map_only(torch.Tensor, _narrow, node.meta["val"])
    for node in changed:
        if node.op == "get_attr":
            tensor = _get_attr(module, node.target)
            tensor.data = _narrow(tensor.data)
    editing.tidy(module)
    return changed


def _narrow_type(argument: Any) -> Any:
    return torch.float32 if argument is torch.float64 else argument


def _narrow(tensor: Any) -> Any:
    return tensor.to(_narrow_type(tensor.dtype))
