"""Raises the fill value of a PyTorch graph's attention masks. `mask_fill` says why, and what a mask is."""

import functools
from typing import Any

import numpy as np
import torch
from executorch.backends.transforms.decompose_sdpa import DecomposeScaledDotProductAttention
from torch.fx.graph_module import _get_attr

from hexforge_toolchain.formats.pt2 import nodes
from hexforge_toolchain.rewrites import mask_fill
from hexforge_toolchain.rewrites.driver import Context
from hexforge_toolchain.rewrites.mask_fill import Kind, Value, number
from hexforge_toolchain.samples import Array

REASON = mask_fill.REASON
_SOFTMAXES = ("softmax", "_softmax", "_safe_softmax")
_MOVES = (
    *("to", "_to_copy", "type_as", "clone", "contiguous", "detach", "alias", "lift_fresh_copy"),
    *("view", "_unsafe_view", "view_as", "reshape", "reshape_as", "flatten", "unflatten", "unsqueeze", "squeeze"),
    *("expand", "expand_as", "broadcast_to", "repeat", "tile", "permute", "transpose", "t", "flip", "roll"),
    *("slice", "narrow", "select", "index", "index_select", "gather"),
)
# What an operator does, and its operands: by their names in its schema, or as the numbers that it implies.
_OPERATORS: dict[str, tuple[Kind, tuple[str | float, ...]]] = {
    **dict.fromkeys(_SOFTMAXES, (Kind.SOFTMAX, ("self",))),
    "scaled_dot_product_attention": (Kind.ATTENDS, ("attn_mask",)),
    **dict.fromkeys(_MOVES, (Kind.MOVES, ("self",))),
    **dict.fromkeys(("full", "full_like", "new_full"), (Kind.MOVES, ("fill_value",))),
    **dict.fromkeys(("zeros_like", "new_zeros"), (Kind.MOVES, (0,))),
    **dict.fromkeys(("ones_like", "new_ones"), (Kind.MOVES, (1,))),
    "fill": (Kind.MOVES, ("value",)),
    "scalar_tensor": (Kind.MOVES, ("s",)),
    **dict.fromkeys(("where", "minimum"), (Kind.PICKS, ("self", "other"))),
    "masked_fill": (Kind.PICKS, ("value", "self")),
    **dict.fromkeys(("triu", "tril"), (Kind.PICKS, ("self", 0))),
    **dict.fromkeys(("cat", "stack"), (Kind.PICKS, ("tensors",))),
    **dict.fromkeys(("pad", "constant_pad_nd"), (Kind.PICKS, ("self", "value", 0))),
    "add": (Kind.ADDS, ("self", "other")),
    "sub": (Kind.SUBTRACTS, ("self", "other")),
    "rsub": (Kind.SUBTRACTS, ("other", "self")),
    "mul": (Kind.MULTIPLIES, ("self", "other")),
    "neg": (Kind.MULTIPLIES, ("self", -1)),
    "div": (Kind.DIVIDES, ("self", "other")),
}
_CONDITIONS = {"where": "condition", "masked_fill": "mask"}
# Of the tensors that are not their operands, these read only the shape or the type.
_READS_NO_MORE = ("full_like", "new_full", "zeros_like", "new_zeros", "ones_like", "new_ones", "fill", "type_as")


def applies(module: Any, _context: Context) -> bool:
    return any(nodes.short_operator(n) in (*_SOFTMAXES, "scaled_dot_product_attention") for n in module.graph.nodes)


def apply(module: Any, context: Context) -> list[Any]:
    # Only this shows the number that a boolean mask stands for.
    DecomposeScaledDotProductAttention()(module)
    changed = mask_fill.clamp(_Description(module.graph).values, context)
    module.recompile()
    return changed


def before_softmax(graph: Any) -> set[Any]:
    """The nodes whose values go to softmaxes and nowhere else."""
    return {value.node for value in mask_fill.before_softmax(_Description(graph).values)}


class _Description:
    def __init__(self, graph: Any) -> None:
        self.values: list[Value] = []
        self._by_node: dict[Any, Value] = {}
        self._module = graph.owning_module
        # These are read after an operator has written to them: what made them says nothing of their values.
        self._overwritten = {node for node in nodes.written(graph) if len(nodes.readers(node)) > 1}
        self._folded: dict[Any, Any] = {}
        for node in graph.nodes:
            if node.users or node.op != "call_function":
                self._by_node[node] = self._describe(node)
                self.values.append(self._by_node[node])

    def _describe(self, node: Any) -> Value:
        example = node.meta.get("val")
        if node.op == "placeholder":
            return Value(Kind.FLOAT_INPUT if example.is_floating_point() else Kind.INTEGER_INPUT)
        inputs = [self._by_node[other] for other in node.all_input_nodes]
        is_truth = getattr(example, "dtype", None) == torch.bool
        value = Value(Kind.TRUTH if is_truth else Kind.OTHER, others=inputs, node=node)
        if node in self._overwritten:
            return value
        if node.op == "get_attr":
            if isinstance(tensor := _get_attr(self._module, node.target), torch.Tensor):
                value.read = functools.partial(self._read, node)
                value.write = lambda array: setattr(tensor, "data", torch.from_numpy(array).to(tensor.dtype))
        elif isinstance(node.target, torch._ops.OpOverload):
            if not is_truth:
                self._add_operands(node, value)
            if isinstance(example, torch.Tensor) and _is_repeatable(node) and all(other.read for other in inputs):
                value.read = functools.partial(self._read, node)
        return value

    def _add_operands(self, node: Any, value: Value) -> None:
        operator = nodes.short_operator(node)
        given = nodes.arguments(node)
        kind, wanted = _OPERATORS.get(operator, (Kind.OTHER, ()))
        if kind is Kind.OTHER or given.get("alpha", 1) != 1 or given.get("rounding_mode"):
            return
        if any(isinstance(name, str) and name not in given for name in wanted):
            return
        value.kind = kind
        for name in wanted:
            argument = given.pop(name) if isinstance(name, str) else name
            for item in argument if isinstance(argument, list | tuple) else [argument]:
                if isinstance(item, torch.fx.Node):
                    value.operands.append(self._by_node[item])
                elif item is not None:
                    value.operands.append(constant := number(item))
                    self.values.append(constant)
                    if isinstance(name, str):
                        constant.write = functools.partial(_set_argument, node, name)
        if operator in _CONDITIONS:
            value.condition = self._by_node[given.pop(_CONDITIONS[operator])]
        value.others = []
        if operator not in _READS_NO_MORE:
            torch.fx.node.map_arg(given, lambda other: value.others.append(self._by_node[other]))

    def _read(self, node: Any) -> Array:
        tensor = self._fold(node).detach()
        return np.asarray((tensor.float() if tensor.dtype == torch.bfloat16 else tensor).numpy())

    def _fold(self, node: Any) -> Any:
        if node.op == "get_attr":
            return _get_attr(self._module, node.target)
        if node not in self._folded:
            args, kwargs = torch.fx.node.map_arg((node.args, node.kwargs), self._fold)
            if node.target._schema.is_mutable:
                args = (args[0].detach().clone(), *args[1:])
            self._folded[node] = node.target(*args, **kwargs)
        return self._folded[node]


def _set_argument(node: Any, name: str, array: Array) -> None:
    if name in node.kwargs:
        node.update_kwarg(name, array.item())
    else:
        node.update_arg(list(nodes.arguments(node)).index(name), array.item())


def _is_repeatable(node: Any) -> bool:
    return torch.Tag.nondeterministic_seeded not in node.target.tags and "empty" not in nodes.short_operator(node)
