"""Finds the shapes that a compiled partition gives without first making a module of it, with every weight."""

import importlib
from collections.abc import Iterator
from typing import Any

import torch
from torch._subclasses.fake_tensor import FakeTensor
from torch.export.graph_signature import InputKind, OutputKind
from torch.fx.node import map_arg
from torch.utils import _pytree as pytree

from hexforge_toolchain.formats.pt2 import nodes
from hexforge_toolchain.tuned import fake_values, replay
from hexforge_toolchain.tuned.wrapping import Patch, around

# Its package gives the operator under the same name.
_UPSTREAM = importlib.import_module("torch._higher_order_ops.executorch_call_delegate")


def _call(original: Any, partition: Any, *arguments: Any) -> Any:
    program = partition.original_module
    graph, signature = program.graph, program.graph_signature
    mode = torch._C._get_dispatch_mode(torch._C._TorchDispatchModeKey.FAKE)
    if (
        mode is None
        or any(type(argument) is not FakeTensor for argument in arguments)
        or any(spec.kind != OutputKind.USER_OUTPUT for spec in signature.output_specs)
        or graph.find_nodes(op="get_attr")
        or not replay.is_simple(graph)
    ):
        return original(partition, *arguments)
    given, weights = iter(arguments), {**program.constants, **program.state_dict}
    values = {
        node: next(given) if spec.kind == InputKind.USER_INPUT else fake_values.blank_like(mode, weights[spec.target])
        for node, spec in zip(graph.find_nodes(op="placeholder"), signature.input_specs, strict=True)
    }
    # The call is below autograd, so it must not get a result that was remembered with it.
    with torch.no_grad():
        for node in nodes.calls(graph):
            values[node] = fake_values.call(mode, node.target, *map_arg((node.args, node.kwargs), values.__getitem__))
    outputs = map_arg(graph.output_node().args[0], values.__getitem__)
    return pytree.tree_unflatten(outputs, program.call_spec.out_spec)


def patches() -> Iterator[Patch]:
    yield around(_UPSTREAM, "call_delegate_cpu", _call)
