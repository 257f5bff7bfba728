"""unsort(grouped_mm(x[order], weights, counts))  ->  (x @ all weights)[each row's expert], as in Mixtral

A mixture of experts sorts its rows by expert, multiplies each run of them by one weight, and puts them back. If all
between treats each row by itself, the rows can stay in their order.
"""

import operator
from typing import Any

import torch

from hexforge_toolchain.formats.pt2 import grouped_mm, nodes
from hexforge_toolchain.rewrites.driver import Context
from hexforge_toolchain.rewrites.fx import editing

REASON = (
    "The NPU cannot split rows among experts as it runs. Each expert takes every row, and the chosen one's is kept."
)
aten = torch.ops.aten
_CASTS = ("to", "_to_copy")
_ALONG_AN_AXIS = ("chunk", "split", "split_with_sizes", "slice", "glu")


def applies(model: Any, _context: Context) -> bool:
    return any(map(_is_product, model.graph.nodes))


def apply(module: Any, _context: Context) -> list[Any]:
    changed = []
    for sort in module.graph.find_nodes(op="call_function", target=aten.sort.default):
        changed += _leave_unsorted(sort)
    editing.tidy(module)
    return changed


def _is_product(node: Any) -> bool:
    return nodes.operator_name(node) == grouped_mm.OPERATOR


def _leave_unsorted(sort: Any) -> list[Any]:
    results = {user.args[1]: user for user in sort.users}
    choices, given = sort.args[0], nodes.arguments(sort)
    if len(results) != 2 or len(sort.users) != 2 or len(nodes.shape(choices)) != 1 or given["descending"]:
        return []
    experts, order = results[0], results[1]
    rows, products, ends = {experts, order}, [], []
    counting = {node for user in experts.users for node in _counting(user, _limit(choices))}
    for node in sort.graph.nodes:
        if node in counting or not (rows | counting).intersection(node.all_input_nodes):
            continue
        if _is_product(node) and node.args[0] in rows and node.args[1] not in rows and node.args[2] in counting:
            products.append(node)
        elif _unsorts(node, order, rows):
            ends.append(node)
            continue
        elif counting.intersection(node.all_input_nodes) or not _keeps_rows_apart(node, rows):
            return []
        rows.add(node)
    if not products or {experts, order, choices}.intersection(nodes.written(sort.graph)):
        return []
    # From here on the graph is right only once all is done.
    for end in ends:
        end.replace_all_uses_with(end.args[3])
        sort.graph.erase_node(end)
    with sort.graph.inserting_before(sort):
        # One for all products: ExecuTorch fails on a cast that several casts read.
        narrow = sort.graph.call_function(aten.to.dtype, (choices, torch.int32))
    narrow.meta = {**experts.meta, "val": choices.meta["val"].int()}
    replaced = [editing.replace(node, _by_every_expert, *node.args[:2], narrow) for node in products]
    replaced.append(editing.replace(order, lambda ids: torch.arange(len(ids)), choices))
    if not all(replaced):
        raise RuntimeError(f"The experts after {sort.name} cannot be rewritten")
    experts.replace_all_uses_with(choices)
    return products


def _by_every_expert(x: Any, weights: Any, choices: Any) -> Any:
    count, width, result_width = weights.shape
    results = torch.nn.functional.linear(x, weights.transpose(1, 2).reshape(-1, width))
    firsts = torch.arange(len(x), dtype=torch.int32) * count
    return results.reshape(-1, result_width).index_select(0, firsts + choices)


def _limit(node: Any) -> float:
    """What all of a tensor's values are below, if they are places along an axis."""
    name = nodes.short_operator(node)
    if name in ("reshape", "view", "flatten", "squeeze", "unsqueeze", "contiguous"):
        return _limit(node.args[0])
    if name in ("cat", "concat", "stack"):
        return max(map(_limit, node.args[0]))
    if (
        node.target is operator.getitem
        and node.args[1] == 1
        and node.args[0].target in (aten.topk.default, aten.max.dim)
    ):
        chooser = node.args[0]
        return float(nodes.shape(chooser.args[0])[nodes.arguments(chooser)["dim"]])
    return float("inf")


def _counting(cast: Any, limit: float) -> list[Any]:
    """The nodes of `cumsum(histc(experts.float()))`, if they start here and have a bin for each expert."""
    found = [cast]
    for wanted in (aten.histc.default, aten.cumsum.default):
        if [reader.target for reader in nodes.readers(found[-1])] != [wanted]:
            return []
        found += nodes.readers(found[-1])
    _, bins, lowest, highest = nodes.arguments(found[1]).values()
    return (
        found if nodes.short_operator(cast) in _CASTS and (lowest, highest) == (0, bins - 1) and limit <= bins else []
    )


def _unsorts(node: Any, order: Any, rows: set[Any]) -> bool:
    """Whether it is `empty_like(y).index_copy_(0, order, y)`."""
    if nodes.short_operator(node) != "index_copy" or node.args[1:3] != (0, order) or node.args[3] not in rows:
        return False
    return nodes.short_operator(node.args[0]) == "empty_like" and nodes.readers(node.args[0]) == [node]


def _keeps_rows_apart(node: Any, rows: set[Any]) -> bool:
    name, given = nodes.short_operator(node), nodes.arguments(node)
    if node.target is operator.getitem or name in ("empty_like", "_assert_tensor_metadata"):
        return True
    if node.target is aten.index.Tensor:
        return node.args[0] not in rows and len(node.args[1]) == 1 and len(nodes.shape(node.args[1][0])) == 1
    if name in _ALONG_AN_AXIS:
        return bool(given["dim"] % len(nodes.shape(node.args[0])))
    if name not in (*_CASTS, "floor_divide", "gelu") and torch.Tag.pointwise not in getattr(node.target, "tags", ()):
        return False
    rank = len(nodes.shape(node))
    return all((len(nodes.shape(other)) == rank) == (other in rows) for other in node.all_input_nodes)
