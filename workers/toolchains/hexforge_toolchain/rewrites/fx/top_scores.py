"""topk(softmax(x))  ->  the places of topk(x), and the softmax's values there, as a router chooses its experts"""

from typing import Any

import torch

from hexforge_toolchain.formats.pt2 import nodes
from hexforge_toolchain.rewrites.driver import Context
from hexforge_toolchain.rewrites.fx import editing

REASON = "The NPU's softmax is too coarse to keep the order of close scores, so they are ranked before it."


def _matches(node: Any, _context: Context) -> bool:
    if (
        node.target is not torch.ops.aten.topk.default
        or (softmax := node.args[0]).target is not torch.ops.aten.softmax.int
    ):
        return False
    rank, scores = len(nodes.shape(softmax)), softmax.args[0]
    return (
        rank > 0
        and nodes.arguments(node)["dim"] % rank == softmax.args[1] % rank
        and nodes.dtype(scores) == nodes.dtype(softmax)
        and [user.args[1] for user in node.users].count(1) == 1
        and {scores, softmax}.isdisjoint(nodes.written(node.graph))
    )


def _rank_scores(node: Any) -> bool:
    softmax = node.args[0]
    *values, places = sorted(node.users, key=lambda user: user.args[1])
    node.append(places)
    if not all(editing.replace(each, torch.gather, softmax, softmax.args[1], places) for each in values):
        return False
    node.update_arg(0, softmax.args[0])
    return True


applies, apply = editing.each_node(_matches, _rank_scores)
