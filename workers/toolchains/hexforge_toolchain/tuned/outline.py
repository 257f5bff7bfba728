"""Tells apart what two trainings of one model have in common, and what each has for itself: weights and scales."""

import hashlib
from typing import Any

import torch
from torch.fx.node import map_arg
from torch.utils import _pytree as pytree

from hexforge_toolchain.formats.pt2 import nodes
from hexforge_toolchain.tuned.fake_values import Layout

# A scale and a zero point.
Encoding = tuple[float, int]


class Outline:
    """Of programs that no pass has changed yet."""

    def __init__(self, programs: dict[str, Any], settings: object) -> None:
        # Those that some node reads.
        self.weights: list[Any] = []
        # In the order of their nodes.
        self.encodings: list[Encoding] = []
        self._storages: dict[int, int] = {}
        lines = [line for name, program in programs.items() for line in (name, *self._lines(program))]
        self.digest = hashlib.sha256(repr((settings, lines)).encode()).digest()

    def _lines(self, program: Any) -> list[Any]:
        signature, stored = program.graph_signature, {**program.constants, **program.state_dict}
        lines = [signature.input_specs, signature.output_specs, program.call_spec]
        for spec, node in zip(signature.input_specs, program.graph.find_nodes(op="placeholder"), strict=True):
            if node.users and torch.is_tensor(stored.get(spec.target)):
                weight = stored[spec.target]
                self.weights.append(weight.detach())
                lines.append((self._storages.setdefault(storage_of(weight), len(self._storages)), plain_layout(weight)))
        return lines + [self._line(node) for node in program.graph.nodes]

    def _line(self, node: Any) -> Any:
        arguments, named = map_arg((node.args, node.kwargs), lambda read: read.name)
        if has_encoding(node):
            self.encodings.append(arguments[1:3])
            arguments = (arguments[0], *arguments[3:])
        layouts = [
            plain_layout(each) if torch.is_tensor(each) else each for each in pytree.tree_leaves(node.meta.get("val"))
        ]
        # Passes find an operator's parts by these, and reports name their source.
        history = [node.meta.get(key) for key in ("torch_fn", "source_fn_stack", "custom")]
        history += [*(node.meta.get("nn_module_stack") or {}).values(), nodes.source(node)]
        return node.name, node.op, nodes.operator_name(node), arguments, named, layouts, history


def has_encoding(node: Any) -> bool:
    """Whether its second and third arguments are one."""
    return nodes.short_operator(node).endswith("quantize_per_tensor") and type(node.args[1]) is float


def storage_of(tensor: Any) -> int:
    address: int = tensor.untyped_storage().data_ptr()
    return address


def plain_layout(tensor: Any) -> Layout:
    """Whether it asks for a gradient decides nothing in a lowering."""
    return Layout.of(tensor)._replace(requires_grad=False)
