"""Exports a module that is already a graph of operators without tracing it whole."""

import contextlib
from collections.abc import Iterator
from operator import attrgetter
from typing import Any

import torch
from torch._export.verifier import TrainingIRVerifier
from torch.export import ModuleCallEntry, ModuleCallSignature
from torch.export._trace import _get_non_persistent_buffers
from torch.export.graph_signature import InputKind
from torch.fx.graph import _PyTreeCodeGen
from torch.utils import _pytree as pytree

from hexforge_toolchain.tuned import retracing
from hexforge_toolchain.tuned.fake_values import UnusualError
from hexforge_toolchain.tuned.recorder import Recorder
from hexforge_toolchain.tuned.retracing import Input
from hexforge_toolchain.tuned.wrapping import Patch, around


def _weights(module: Any) -> list[Input]:
    readers: dict[str, list[Any]] = {}
    for node in module.graph.find_nodes(op="get_attr"):
        readers.setdefault(node.target, []).append(node)
    passing = _get_non_persistent_buffers(module)
    parameters, buffers = module.named_parameters(remove_duplicate=False), module.named_buffers(remove_duplicate=False)
    weights = [Input(InputKind.PARAMETER, name, each, readers.pop(name, [])) for name, each in parameters]
    weights += [
        Input(InputKind.BUFFER, name, each, readers.pop(name, []), name not in passing) for name, each in buffers
    ]
    weights += [
        Input(InputKind.CONSTANT_TENSOR, name, attrgetter(name)(module), read) for name, read in readers.items()
    ]
    # PyTorch merges the names of one tensor.
    if len({id(each.tensor) for each in weights}) < len(weights):
        raise UnusualError
    return weights


def _retraced(module: Any, arguments: tuple[Any, ...]) -> Any:
    placeholders, call = module.graph.find_nodes(op="placeholder"), pytree.tree_structure((arguments, {}))
    codegen, results = module.graph._codegen, pytree.tree_structure(module.graph.output_node().args[0])
    if isinstance(codegen, _PyTreeCodeGen):
        names, given, results = codegen.pytree_info
    else:
        names, given = [node.target for node in placeholders], call
    if given != call or not len(arguments) == len(names) == len(placeholders) == len(set(map(id, arguments))):
        raise UnusualError
    weights = _weights(module)
    users = zip(names, arguments, placeholders, strict=True)
    inputs = [*weights, *(Input(InputKind.USER_INPUT, name, tensor, [node]) for name, tensor, node in users)]
    program = retracing.program(
        module.graph,
        inputs,
        Recorder(),
        state_dict={each.name: each.tensor for each in weights if each.kind == InputKind.PARAMETER or each.persistent},
        constants={
            each.name: each.tensor for each in weights if each.kind != InputKind.PARAMETER and not each.persistent
        },
        module_call_graph=[ModuleCallEntry("", ModuleCallSignature([], [], call, results, list(names)))],
        example_inputs=(arguments, {}),
        verifiers=[TrainingIRVerifier],
    )
    program.graph_module.meta.update(module.meta)
    return program


def _export(original: Any, module: Any, arguments: Any, *more: Any, **named: Any) -> Any:
    if (
        isinstance(module, torch.fx.GraphModule)
        and type(arguments) is tuple
        and not more
        and named == {"strict": False}
    ):
        with contextlib.suppress(UnusualError):
            return _retraced(module, arguments)
    return original(module, arguments, *more, **named)


def patches() -> Iterator[Patch]:
    yield around(torch.export, "export", _export)
