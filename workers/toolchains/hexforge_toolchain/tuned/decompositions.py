"""Traces a program once on its way to the edge dialect, where ExecuTorch traces it three times.

The first trace only takes out writes to tensors, which the second does too. The third decomposes the operators that
the partitioner has turned down, and mostly there are none.
"""

import operator
from collections.abc import Iterator
from typing import Any

import torch
from executorch.exir.program import _program
from torch._ops import OpOverload
from torch.export import ExportedProgram

from hexforge_toolchain.formats.pt2 import nodes
from hexforge_toolchain.tuned.wrapping import Patch, around

aten = torch.ops.aten
# In-place operators whose twin is the same whether it is traced or comes from taking out the write.
_SIMPLE_WRITES = {aten.relu_.default, aten.add_.Tensor, aten.mul_.Tensor, aten.hardtanh_.default}
_FINAL_NAMESPACES = ("quantized_decomposed", "EDGE_DO_NOT_DECOMP")
_FINAL_OPERATORS = {aten._assert_tensor_metadata.default}


def _calls(program: Any) -> list[Any]:
    return [node for node in nodes.calls(program.graph) if node.target is not operator.getitem]


def _needs_no_first_trace(program: Any) -> bool:
    return all(
        type(node.target) is OpOverload and (not node.target._schema.is_mutable or _writes_own_value(node))
        for node in _calls(program)
    )


def _writes_own_value(node: Any) -> bool:
    """As against an input, a buffer, or a value that has views or other readers."""
    if node.target not in _SIMPLE_WRITES:
        return False
    written = node.args[0]
    if type(written.target) is not OpOverload or len(written.users) > 1:
        return False
    return written.target in _SIMPLE_WRITES or not any(result.alias_info for result in written.target._schema.returns)


def _is_final(target: Any, table: Any) -> bool:
    if type(target) is not OpOverload or target._schema.is_mutable or target in table:
        return False
    return torch.Tag.core in target.tags or target.namespace in _FINAL_NAMESPACES or target in _FINAL_OPERATORS


def _to_edge(original: Any, *arguments: Any, **named: Any) -> Any:
    decomposed = None

    def run_decompositions(trace: Any, program: Any, table: Any) -> Any:
        nonlocal decomposed
        if type(table) is dict and not table:
            return program if _needs_no_first_trace(program) else trace(program, table)
        if program is decomposed and all(_is_final(node.target, table) for node in _calls(program)):
            return program
        decomposed = trace(program, table)
        return decomposed

    with around(ExportedProgram, "run_decompositions", run_decompositions):
        return original(*arguments, **named)


def patches() -> Iterator[Patch]:
    yield around(_program, "_gen_edge_manager_for_partitioners", _to_edge)
