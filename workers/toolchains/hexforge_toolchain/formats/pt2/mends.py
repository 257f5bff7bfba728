"""Makes the changes that a repair has found for single nodes."""

from collections.abc import Callable
from typing import Any

import torch
from torch._decomp import decomposition_table
from torch.utils import _pytree as pytree

from hexforge_toolchain.formats.pt2 import nodes
from hexforge_toolchain.repair.parts import IN_FP16, ON_CPU
from hexforge_toolchain.rewrites.driver import Context
from hexforge_toolchain.rewrites.fx import REWRITES, editing

_ON_CPU = "hexforge_on_cpu"


def apply(module: Any, mends: dict[str, str], context: Context) -> None:
    by_name = {node.name: node for node in module.graph.nodes}
    written_anew = False
    for name, form in mends.items():
        if form == ON_CPU:
            nodes.put_mark(by_name[name], _ON_CPU, ON_CPU)
        elif form != IN_FP16:
            node, build = by_name[name], _FORMS[form]
            written_anew |= editing.replace(node, build(node), *node.args, *node.kwargs.values())
    if written_anew:
        editing.tidy(module)
        REWRITES.apply(module, context)


def is_on_cpu(node: Any) -> bool:
    """Some of ExecuTorch's passes add nodes without a stack, which belong to their readers."""
    if not node.meta.get("nn_module_stack"):
        return node.op == "call_function" and bool(node.users) and all(map(is_on_cpu, node.users))
    return bool(nodes.read_mark(node, _ON_CPU))


def forms_of(node: Any) -> list[str]:
    if not isinstance(node.target, torch._ops.OpOverload) or nodes.dtype(node) is None or nodes.alias_of(node):
        return []
    has = {
        "decomposed": node.target in decomposition_table or node.target._can_decompose(),
        "flattened": torch.Tag.pointwise in node.target.tags and len(nodes.shape(node)) > 1,
    }
    return [form for form, possible in has.items() if possible]


def _calling(node: Any, function: Callable[..., Any]) -> Callable[..., Any]:
    """Takes the node's keyword arguments after its others."""
    count = len(node.args)
    return lambda *given: function(*given[:count], **dict(zip(node.kwargs, given[count:], strict=True)))


def _decomposed(node: Any) -> Callable[..., Any]:
    return _calling(node, decomposition_table.get(node.target, node.target.decompose))


def _flattened(node: Any) -> Callable[..., Any]:
    shape, call = nodes.shape(node), _calling(node, node.target)

    def flatten(tensor: Any) -> Any:
        return (tensor if tensor.shape == shape else tensor.expand(shape)).reshape(-1) if tensor.dim() else tensor

    return lambda *given: call(*pytree.tree_map_only(torch.Tensor, flatten, given)).reshape(shape)


_FORMS = {"decomposed": _decomposed, "flattened": _flattened}
