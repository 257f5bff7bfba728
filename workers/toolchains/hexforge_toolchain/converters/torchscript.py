"""Converts what `torch.jit.save` writes, by tracing the operators that it calls at the job's shapes."""

import inspect
import itertools
from typing import Any

import torch
from torch.fx.experimental.proxy_tensor import make_fx
from torch.utils import _pytree as pytree

from hexforge_toolchain.converters import exporting
from hexforge_toolchain.formats.pt2 import nodes
from hexforge_toolchain.messages import Graph, TaskError
from hexforge_toolchain.step import Step

aten = torch.ops.aten
_EXPORT = "Export the original nn.Module with torch.export."


def convert(graph: Graph, step: Step) -> None:
    with exporting.failing_as("PyTorch cannot load the TorchScript", _EXPORT, "FAULT_INPUT"):
        script = torch.jit.load(graph.model, map_location="cpu").eval()
    # Its optimizer would fuse operators, and so hide them.
    with torch.no_grad(), torch.jit.optimized_execution(False):
        fix = "Give each input the shape and the type that it takes, as in --shape input_ids=1x128:int64."
        with exporting.failing_as("The model does not run on these inputs", fix, "FAULT_INPUT"):
            layout = pytree.tree_structure(script(*exporting.example(graph)))
        step.set_stage("converting")
        with exporting.failing_as("The TorchScript cannot be converted", _EXPORT):
            trace = make_fx(
                lambda *inputs: pytree.tree_leaves(script(*inputs)),
                pre_dispatch=True,
                _error_on_data_dependent_ops=False,
            )
            traced = trace(*exporting.example(graph))
            _refuse_decisions(traced.graph)
            _name_convolutions(traced)
            for name, tensor in list(traced.named_buffers()):
                if tensor.requires_grad:
                    # The trace takes the script's weights for buffers.
                    setattr(traced, name, torch.nn.Parameter(tensor.detach()))
            module = _Called(traced, layout, [tensor.name for tensor in graph.inputs])
            program = torch.export.export(module, tuple(exporting.example(graph)), strict=False)
        _name_layers(program, script)
        exporting.save(program, script, graph, step)


class _Called(torch.nn.Module):  # type: ignore[misc]
    """With the script's own names for its inputs and outputs."""

    def __init__(self, traced: Any, layout: Any, names: list[str]) -> None:
        super().__init__()
        self.traced = traced

        def forward(*inputs: Any) -> Any:
            return pytree.tree_unflatten(traced(*inputs), layout)

        kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
        forward.__signature__ = inspect.Signature([inspect.Parameter(name, kind) for name in names])  # type: ignore[attr-defined]
        self.forward = forward


def _refuse_decisions(graph: Any) -> None:
    """A number that is read from a tensor is fixed in the trace. That is right only if it comes from shapes alone."""
    from_values = set(graph.find_nodes(op="placeholder"))
    for node in nodes.calls(graph):
        if nodes.short_operator(node) in ("size", "numel", "dim") or from_values.isdisjoint(node.all_input_nodes):
            continue
        if nodes.short_operator(node) in ("item", "_local_scalar_dense", "is_nonzero", "equal", "allclose"):
            raise TaskError(
                "data_dependent_shape",
                "The model branches on its data, or sizes a tensor by it, and the NPU's graph is fixed.",
                "Write that step with torch.where, or move it out of the model.",
                "FAULT_MODEL",
            )
        from_values.add(node)


def _name_convolutions(traced: Any) -> None:
    """A trace has one operator for them all, which the quantizer and the rewrites do not know."""
    for node in traced.graph.find_nodes(op="call_function", target=aten._convolution.default):
        *operands, stride, padding, dilation, transposed, output_padding, groups = node.args[:9]
        if transposed:
            operator = getattr(aten, f"conv_transpose{len(stride)}d")
            node.target = getattr(operator, operator.overloads()[0])
            node.args = (*operands, stride, padding, output_padding, groups, dilation)
        else:
            node.target = getattr(aten, f"conv{len(stride)}d").default
            node.args = (*operands, stride, padding, dilation, groups)
    traced.graph.eliminate_dead_code()
    traced.recompile()


def _name_layers(program: Any, script: Any) -> None:
    """A node belongs to the module whose weights it reads, so that reports and layer precisions can name it."""
    owned = itertools.chain(script.named_parameters(), script.named_buffers())
    owners = {tensor.data_ptr(): name.rpartition(".")[0] for name, tensor in owned}
    signature, stored = program.graph_signature, {**program.state_dict, **program.constants}
    targets = {spec.arg.name: spec.target for spec in signature.input_specs if spec.target in stored}
    for node in nodes.calls(program.graph):
        read = (
            owners.get(stored[targets[each.name]].data_ptr()) for each in node.all_input_nodes if each.name in targets
        )
        parts = next(filter(None, read), "").split(".")
        paths = ["", *filter(None, itertools.accumulate(parts, "{}.{}".format))]
        node.meta["nn_module_stack"] = {f"L__self__{path}": (path, "torch.jit.ScriptModule") for path in paths}
        node.meta.pop("stack_trace", None)
