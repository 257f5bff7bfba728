"""Decomposes a program with the recorder, and only once on its way to the edge dialect.

ExecuTorch traces it three times. The first trace only takes out writes to tensors, which the second does too. The third
decomposes the operators that the partitioner has turned down, and mostly there are none.
"""

import contextlib
import copy
import operator
from collections.abc import Iterator
from typing import Any

import torch
from executorch.exir.program import _program
from torch._ops import OpOverload
from torch.export import ExportedProgram
from torch.export.graph_signature import InputKind, OutputKind

from hexforge_toolchain.formats.pt2 import nodes
from hexforge_toolchain.tuned import fake_values, retracing
from hexforge_toolchain.tuned.fake_values import UnusualError
from hexforge_toolchain.tuned.recorder import Recorder
from hexforge_toolchain.tuned.retracing import Input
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


def _run_decompositions(original: Any, program: Any, table: Any = None, **named: Any) -> Any:
    if table is not None and not named:
        with contextlib.suppress(UnusualError):
            return _retraced(program, dict(table))
    return original(program, table, **named)


def _retraced(program: Any, table: dict[Any, Any]) -> Any:
    signature, placeholders = program.graph_signature, program.graph.find_nodes(op="placeholder")
    if any(spec.kind != OutputKind.USER_OUTPUT for spec in signature.output_specs):
        raise UnusualError
    decomposed = retracing.program(
        program.graph,
        [_input(program, spec, node) for spec, node in zip(signature.input_specs, placeholders, strict=True)],
        Recorder(table),
        state_dict=dict(program.state_dict),
        constants=dict(program.constants),
        module_call_graph=copy.deepcopy(program.module_call_graph),
        example_inputs=program.example_inputs,
    )
    decomposed.graph_module.meta.update(program.graph_module.meta)
    copies = decomposed.graph.find_nodes(op="placeholder")
    for spec, old, new in zip(signature.input_specs, placeholders, copies, strict=True):
        if (constant := getattr(old.meta["val"], "constant", None)) is not None:
            # A pass gets the constant itself, and finds this fake tensor again by it.
            new.meta["val"] = new.meta["val"].fake_mode.from_tensor(constant, static_shapes=True)
            new.meta["val"].constant = constant
        # So a weight counts as a part of the last operator that reads it.
        for source in (old, *old.users) if spec.kind in (InputKind.PARAMETER, InputKind.BUFFER) else ():
            new.meta.update({key: source.meta[key] for key in ("torch_fn", "source_fn_stack") if key in source.meta})
    return decomposed


def _input(program: Any, spec: Any, node: Any) -> Input:
    if spec.kind == InputKind.USER_INPUT:
        fake_values.layout_of(getattr(node.meta["val"], "fake_mode", None), node.meta["val"])
        return Input(spec.kind, node.name, node.meta["val"], [node])
    tensor = program.state_dict.get(spec.target, program.constants.get(spec.target))
    return Input(spec.kind, spec.target, tensor, [node], spec.persistent)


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
    yield around(ExportedProgram, "run_decompositions", _run_decompositions)
    yield around(_program, "_gen_edge_manager_for_partitioners", _to_edge)
