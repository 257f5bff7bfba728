"""Leaves out the passes that would only copy a graph, having nothing to change in it. A later one copies it anyway."""

import functools
from collections.abc import Callable, Iterator
from typing import Any

import torch
from executorch.exir import passes
from executorch.exir.passes.dim_order_ops_registry import DimOrderOpsMap
from executorch.exir.passes.remove_mixed_type_operators import RemoveMixedTypeOperators
from torch._export.passes.replace_view_ops_with_view_copy_ops_pass import ReplaceViewOpsWithViewCopyOpsPass
from torch._ops import OpOverload
from torch.fx.passes.infra.pass_base import PassResult

from hexforge_toolchain.formats.pt2 import nodes
from hexforge_toolchain.tuned import replay
from hexforge_toolchain.tuned.wrapping import Patch, around


def _calls_a_view(node: Any) -> bool:
    return type(node.target) is OpOverload and (node.target.is_view or "_unsafe_view" in node.target.name())


def _has_number_for_tensor(node: Any) -> bool:
    schema = node.target._schema.arguments if type(node.target) is OpOverload else []
    given = {**dict(zip((each.name for each in schema), node.args, strict=False)), **node.kwargs}
    return any(isinstance(given.get(each.name), int | float) and each.type == torch.TensorType.get() for each in schema)


def _mixes_types(node: Any) -> bool:
    promotes = type(node.target) is OpOverload and (torch.Tag.pointwise in node.target.tags or _joins(node))
    return promotes and any(nodes.dtype(each) != nodes.dtype(node) for each in node.all_input_nodes)


def _joins(node: Any) -> bool:
    return node.target in (torch.ops.aten.cat.default, torch.ops.aten.stack.default)


# Each pass, with the nodes that it may change.
_WORK: dict[Any, Callable[[Any], bool]] = {
    ReplaceViewOpsWithViewCopyOpsPass: _calls_a_view,
    passes.NormalizeTransposePass: _calls_a_view,
    passes.ReplaceBrokenOpsWithFunctionalOpsPass: _calls_a_view,
    passes.ScalarToTensorPass: _has_number_for_tensor,
    passes.SymToTensorPass: lambda _: False,
    RemoveMixedTypeOperators: _mixes_types,
    passes.MemoryFormatOpsPass: lambda node: node.target in DimOrderOpsMap,
}


def _call(has_work: Callable[[Any], bool], original: Any, a_pass: Any, module: Any) -> Any:
    if replay.is_simple(module.graph) and not any(map(has_work, nodes.calls(module.graph))):
        return PassResult(module, modified=False)
    return original(a_pass, module)


def patches() -> Iterator[Patch]:
    for kind, has_work in _WORK.items():
        yield around(kind, "call", functools.partial(_call, has_work))
