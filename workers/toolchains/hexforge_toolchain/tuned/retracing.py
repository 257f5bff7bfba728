"""Makes the program that tracing a graph again would give, with the recorder."""

import collections
import copy
import operator
import re
from typing import Any, NamedTuple

import torch
from torch._export.utils import placeholder_prefixes
from torch._ops import OpOverload
from torch._subclasses.fake_tensor import FakeTensor
from torch.export import ExportedProgram
from torch.export.graph_signature import (
    ExportGraphSignature,
    InputKind,
    InputSpec,
    OutputKind,
    OutputSpec,
    TensorArgument,
)
from torch.fx.node import map_arg
from torch.fx.proxy import _COPY_META_FIELDS
from torch.fx.traceback import NodeSource, NodeSourceAction

from hexforge_toolchain.formats.pt2 import nodes
from hexforge_toolchain.tuned.fake_values import UnusualError
from hexforge_toolchain.tuned.recorder import Recorder


class Input(NamedTuple):
    kind: InputKind
    # A weight's path in the module, or the name of a user's input.
    name: str
    tensor: Any
    # The nodes of the old graph that stand for it.
    readers: list[Any]
    persistent: bool | None = None


def program(graph: Any, inputs: list[Input], recorder: Recorder, **fields: Any) -> Any:
    """`fields` are more of ExportedProgram's. Raises UnusualError for a graph that only PyTorch's tracer gets right."""
    values, specs = {}, []
    for given in inputs:
        tensor = _add_input(recorder, given)
        values.update(dict.fromkeys(given.readers, tensor))
        target = None if given.kind == InputKind.USER_INPUT else given.name
        specs.append(InputSpec(given.kind, TensorArgument(recorder.node_of(tensor).name), target, given.persistent))
    _run(graph, values, recorder)
    if not isinstance(given_out := graph.output_node().args[0], tuple | list):
        raise UnusualError
    results = tuple(recorder.node_of(values.get(node)) for node in given_out)
    if any(nodes.memory(node).op == "placeholder" for node in results):
        raise UnusualError
    recorder.graph.output(results)
    module = torch.fx.GraphModule(torch.nn.Module(), recorder.graph)
    if recorder.decomposes:
        module.graph.eliminate_dead_code(lambda node: node.is_impure(impure_random=False))
    outputs = [OutputSpec(OutputKind.USER_OUTPUT, TensorArgument(node.name), None) for node in results]
    signature = ExportGraphSignature(specs, outputs)
    return ExportedProgram(root=module, graph=module.graph, graph_signature=signature, range_constraints={}, **fields)


def _add_input(recorder: Recorder, given: Input) -> Any:
    if type(given.tensor) not in (torch.Tensor, torch.nn.Parameter, FakeTensor) or given.tensor.device.type != "cpu":
        raise UnusualError
    name = given.name if given.kind == InputKind.USER_INPUT else re.sub("^(L__self___|self_)", "", given.name)
    return recorder.add_input(
        placeholder_prefixes[given.kind] + re.sub("[^a-zA-Z0-9]", "_", name).lower(), given.tensor
    )


def _run(graph: Any, values: dict[Any, Any], recorder: Recorder) -> None:
    counts: collections.Counter[Any] = collections.Counter()
    calls = [node for node in graph.nodes if node.op not in ("placeholder", "get_attr", "output")]
    if any(type(node.target) is not OpOverload and node.target is not operator.getitem for node in calls):
        raise UnusualError
    with recorder.recording():
        for old in calls:
            last = next(reversed(recorder.graph.nodes))
            arguments, named = map_arg((old.args, old.kwargs), values.__getitem__)
            values[old] = old.target(*arguments, **named)
            counts[old.target] += 1
            while (last := last.next).op != "root":
                _inherit(last, old, counts[old.target])


def _inherit(node: Any, old: Any, count: int) -> None:
    # Passes find what an operator such as `stack` has become by this.
    node.meta["torch_fn"] = (f"{old.target.__name__}_{count}", f"OpOverload.{old.target.__name__}")
    node.meta["nn_module_stack"] = {"L__self__": ("", "torch.fx.GraphModule")}
    node.meta.update({key: copy.copy(old.meta[key]) for key in (*_COPY_META_FIELDS, "stack_trace") if key in old.meta})
    node.meta["from_node"] = [NodeSource(old, "Recorder", NodeSourceAction.CREATE)]
