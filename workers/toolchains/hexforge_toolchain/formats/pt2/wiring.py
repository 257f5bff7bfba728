"""Finds the units and the edges of a calibrated module."""

import functools
import math
import operator
from collections.abc import Mapping
from typing import Any

import torch
from executorch.backends.qualcomm.quantizer.observers.concat_observer import ConcatObserver
from torch.utils import _pytree as pytree
from torchao.quantization.pt2e import FixedQParamsObserver, MinMaxObserver

from hexforge_toolchain.formats.pt2 import lineage, nodes, sizes
from hexforge_toolchain.formats.pt2.observers import bits, observes
from hexforge_toolchain.refining import wiring
from hexforge_toolchain.refining.wiring import Edge, Encoding, Saturation, Unit
from hexforge_toolchain.rewrites.encodings import narrow_operands

_SATURATIONS = {
    **{"relu": wiring.RELU, "relu6": Saturation(0, 6), "hardswish": wiring.HARD_SWISH, "silu": wiring.SILU},
    **{"hardsigmoid": wiring.HARD_SIGMOID, "gelu": wiring.GELU, "sigmoid": wiring.SIGMOID, "tanh": wiring.TANH},
}


def units(graph: Any) -> dict[str, Unit]:
    found: dict[str, Unit] = {}
    for node in nodes.calls(graph):
        results = [each for each in pytree.tree_leaves(node.meta.get("val")) if isinstance(each, torch.Tensor)]
        if any(each.is_floating_point() for each in results) or any(map(observes, node.all_input_nodes)):
            unit = found.setdefault(lineage.name(node), Unit(lineage.origin(node)))
            unit.multiply_adds += sizes.multiply_adds(node)
            unit.elements += 0 if nodes.alias_of(node) and not nodes.writes(node) else sizes.elements(node)
    return found


def edges(
    graph: Any, observers: Mapping[Any, Any], encodings: Mapping[Any, Encoding], *, is_older_htp: bool
) -> dict[Edge, tuple[Any, Any]]:
    """Each with its reader and that one's operand. `observers` is by node, and `encodings` by observer."""
    found = {}
    for reader in (*nodes.calls(graph), graph.output_node()):
        for operand in filter(observes, () if _moved(reader, observers) else reader.all_input_nodes):
            passed, before, origin = _trace(operand, observers)
            rounding = min(passed, key=lambda each: bits(each) if _is_per_tensor(each) else math.inf)
            is_number = origin.op == "get_attr" and sizes.elements(origin) == 1
            if not _is_per_tensor(rounding) or bits(rounding) not in (8, 16) or is_number:
                continue
            names = [lineage.name(node) for node in (*before, reader) if node.op == "call_function"]
            if not names:
                continue
            edge = Edge(
                units=list(dict.fromkeys(names)),
                owner=names[0 if origin.op == "call_function" else -1],
                bits=bits(rounding),
                encodings=[encodings[each] for each in (rounding, *passed) if each in encodings],
                fixed=None if rounding in encodings else functools.partial(_range, rounding),
                most_bits=8 if is_older_htp and narrow_operands.is_factor(reader, operand) else 16,
                saturation=_saturation(reader),
                movers=tuple(lineage.name(node) for node in before if _moved(node, observers)),
            )
            found[edge] = reader, operand
    return found


def _trace(node: Any, observers: Mapping[Any, Any]) -> tuple[list[Any], list[Any], Any]:
    """The observers that the operand has passed; the nodes, in the order that they run; and where it starts."""
    passed, before = [], list[Any]()
    while True:
        while observes(node):
            passed.append(observers[node])
            node = node.args[0]
        if node.target is operator.getitem:
            before.insert(0, node)
            node = node.args[0]
        before.insert(0, node)
        if not (source := _moved(node, observers)):
            return passed, before, node
        node = source


def _moved(node: Any, observers: Mapping[Any, Any]) -> Any | None:
    """The one operand of a node whose results keep that operand's encoding."""
    operands = list(filter(observes, node.all_input_nodes))
    parts = [part for user in node.users for part in (user.users if user.target is operator.getitem else [user])]
    results = [observers[part] for part in parts if observes(part)]
    keeps = len(operands) == 1 and results and all(each is observers[operands[0]] for each in results)
    return operands[0] if keeps else None


def _is_per_tensor(observer: Any) -> bool:
    """Biases, blocks, and weights that are no `Layer`'s count as exact."""
    return isinstance(observer, MinMaxObserver | ConcatObserver | FixedQParamsObserver)


def _range(observer: Any) -> tuple[float, float]:
    scale, zero = (each.item() for each in observer.calculate_qparams())
    return (observer.quant_min - zero) * scale, (observer.quant_max - zero) * scale


def _saturation(node: Any) -> Saturation:
    if nodes.short_operator(node) == "hardtanh":
        given = nodes.arguments(node)
        return Saturation(max(-given["min_val"], 0), max(given["max_val"], 0))
    return _SATURATIONS.get(nodes.short_operator(node), Saturation())
