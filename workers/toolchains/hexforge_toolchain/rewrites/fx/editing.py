"""Puts ordinary PyTorch code in the place of a node."""

import functools
from collections.abc import Callable
from typing import Any

import torch
from torch.fx.experimental.proxy_tensor import make_fx
from torch.fx.graph_module import _get_attr

from hexforge_toolchain.formats.pt2 import nodes
from hexforge_toolchain.rewrites.driver import Context
from hexforge_toolchain.rewrites.fx import constants

# What layer precisions, the layers' comparison and diagnoses go by.
_ORIGIN = ("nn_module_stack", "stack_trace")


def each_node(
    matches: Callable[[Any, Context], bool], change: Callable[[Any], bool]
) -> tuple[Callable[[Any, Context], bool], Callable[[Any, Context], list[Any]]]:
    """The `applies` and `apply` of a rewrite that changes nodes one by one. `change` returns whether it did."""

    def is_wanted(node: Any, context: Context) -> bool:
        return isinstance(node.target, torch._ops.OpOverload) and has_fixed_shapes(node) and matches(node, context)

    def applies(model: Any, context: Context) -> bool:
        return any(is_wanted(node, context) for node in model.graph.nodes)

    def apply(module: Any, context: Context) -> list[Any]:
        changed = [node for node in nodes.calls(module.graph) if is_wanted(node, context) and change(node)]
        tidy(module)
        return changed

    return applies, apply


def by(function: Callable[..., Any]) -> Callable[[Any], bool]:
    """A `change` to `function(node, *arguments)`, which gets all of the operator's arguments in order."""
    return lambda node: replace(node, functools.partial(function, node), *nodes.arguments(node).values())


def replace(node: Any, function: Callable[..., Any], *arguments: Any) -> bool:
    """Traces `function(*arguments)`, with a tensor for each node among them, and has `node`'s readers read that.

    Returns false, and leaves the graph as it is, where the result could not stand in for the node's.
    """
    graph, operands = node.graph, list[Any]()
    if nodes.alias_of(node) and nodes.dtype(node) == nodes.dtype(node.args[0]) and _is_written_later(node):
        return False
    torch.fx.node.map_arg(arguments, operands.append)

    def of_tensors(*tensors: Any) -> Any:
        return function(*torch.fx.node.map_arg(arguments, dict(zip(operands, tensors, strict=True)).get))

    # Before dispatch, operators are those that an export has and the quantizer knows.
    trace = make_fx(of_tensors, tracing_mode="fake", pre_dispatch=True, _allow_non_fake_inputs=True)
    try:
        traced = trace(*(operand.meta["val"].detach() for operand in operands))
        old, new = node.meta["val"], traced.graph.output_node().args[0].meta["val"]
        torch._check((old.shape, old.dtype) == (new.shape, new.dtype), lambda: f"{new} is not like {old}")
    except Exception as error:
        print(f"[hexforge] {node.name} stays as it is: {error}", flush=True)
        return False
    copies = dict(zip(traced.graph.find_nodes(op="placeholder"), operands, strict=True))
    with graph.inserting_before(node):
        result = graph.graph_copy(traced.graph, copies)
    for inner, copy in copies.items():
        if inner.op != "placeholder":
            copy.meta = {"val": inner.meta.get("val"), **origin(node)}
        if inner.op == "get_attr":
            copy.target = f"{node.name}_{copy.name}"
            graph.owning_module.register_buffer(copy.target, _get_attr(traced, inner.target))
    node.replace_all_uses_with(result)
    graph.erase_node(node)
    if old.stride() != new.stride():
        nodes.views_to_reshapes(graph)
    return True


def origin(node: Any) -> dict[str, Any]:
    """The part of its metadata that a node which stands in for it takes over."""
    return {key: node.meta[key] for key in _ORIGIN if key in node.meta}


def tidy(module: Any) -> None:
    """Drops what nothing reads any more, and works out the constants of the replacements."""
    # These would keep a replaced node alive, or insist on its type.
    for node in module.graph.find_nodes(op="call_function", target=torch.ops.aten._assert_tensor_metadata.default):
        module.graph.erase_node(node)
    module.graph.eliminate_dead_code()
    constants.fold(module)
    module.recompile()


def _is_written_later(view: Any) -> bool:
    """Through the view itself, or through anything else that shares its memory."""
    if nodes.writes(view):
        return view in nodes.written(view.graph)
    writers = (node for node in nodes.calls(view.graph) if nodes.writes(node) and node > view)
    return any(nodes.memory(node) is nodes.memory(view) for node in writers)


def has_fixed_shapes(node: Any) -> bool:
    given = [each.meta.get("val") for each in (node, *node.all_input_nodes)]
    values = [part for value in given for part in (value if isinstance(value, tuple | list) else (value,))]
    return all(map(is_fixed_tensor, values))


def is_fixed_tensor(value: Any) -> bool:
    return isinstance(value, torch.Tensor) and isinstance(value.numel(), int)
