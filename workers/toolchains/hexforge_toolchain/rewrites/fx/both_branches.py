"""cond(chosen, f, g, [x])  ->  where(chosen, f(x), g(x))"""

from typing import Any

import torch
from torch.fx.graph_module import _get_attr

from hexforge_toolchain.formats.pt2 import nodes
from hexforge_toolchain.messages import TaskError
from hexforge_toolchain.rewrites.driver import Context
from hexforge_toolchain.rewrites.fx import editing

REASON = "The NPU cannot branch, so it works out both sides of a torch.cond and picks one."


def _conditions(graph: Any) -> list[Any]:
    return list(graph.find_nodes(op="call_function", target=torch.ops.higher_order.cond))


def applies(model: Any, _context: Context) -> bool:
    return bool(_conditions(model.graph))


def apply(module: Any, _context: Context) -> list[Any]:
    changed = []
    # A branch may hold further ones.
    while found := _conditions(module.graph):
        for node in found:
            _require_tensors(node)
            _inline(module, node)
        changed += found
    nodes.views_to_reshapes(module.graph)
    editing.tidy(module)
    return changed


def _require_tensors(node: Any) -> None:
    """Export gives a result a symbolic size where the two sides' shapes differ."""
    values = [node.args[0].meta.get("val"), *node.meta["val"]]
    if not all(map(editing.is_fixed_tensor, values)):
        raise TaskError(
            "data_dependent_shape",
            f"The branch {node.name} decides by a Python value, gives one, or gives tensors whose shapes differ "
            "between its sides, and the NPU's graph is fixed.",
            "Give torch.cond a tensor as its condition, without .item(), and return tensors of the same shapes.",
            "FAULT_MODEL",
        )


def _inline(module: Any, node: Any) -> None:
    graph = module.graph
    with graph.inserting_before(node):
        sides = [_copy(module, node, branch.target) for branch in node.args[1:3]]
        truth = graph.call_function(torch.ops.aten.to.dtype, (node.args[0], torch.bool))
        truth.meta = {"val": node.args[0].meta["val"].bool(), **editing.origin(node)}
        for item in list(node.users):
            chosen, ones = truth, [1] * len(nodes.shape(item))
            # It would broadcast the result to its own number of axes.
            if len(nodes.shape(truth)) > len(ones):
                chosen = graph.call_function(torch.ops.aten.reshape.default, (truth, ones))
                chosen.meta = {"val": truth.meta["val"].reshape(ones), **editing.origin(node)}
            picked = graph.call_function(torch.ops.aten.where.self, (chosen, *(side[item.args[1]] for side in sides)))
            picked.meta = {"val": item.meta["val"], **editing.origin(node)}
            item.replace_all_uses_with(picked)
            graph.erase_node(item)
    graph.erase_node(node)


def _copy(module: Any, node: Any, name: str) -> Any:
    """Copies a branch into the graph, and returns its results."""
    branch = _get_attr(module, name).graph
    copies = dict(zip(branch.find_nodes(op="placeholder"), node.args[3], strict=True))
    for inner in branch.nodes:
        if inner.op == "get_attr":
            copies[inner] = module.graph.get_attr(f"{name}.{inner.target}")
        elif inner.op == "call_function":
            copies[inner] = module.graph.node_copy(inner, copies.__getitem__)
            copies[inner].meta = {"val": inner.meta.get("val"), **editing.origin(node)}
    return torch.fx.map_arg(branch.output_node().args[0], copies.__getitem__)
