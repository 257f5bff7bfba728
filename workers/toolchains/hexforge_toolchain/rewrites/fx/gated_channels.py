"""depthwise(silu(conv(x)))  ->  depthwise'(y * sigmoid(y / gains)), where y = gains * conv(x); likewise a hard swish"""

import functools
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import torch
from torch.fx.graph_module import _get_attr

from hexforge_toolchain.formats.pt2 import nodes, simulation
from hexforge_toolchain.formats.pt2.model import to_torch
from hexforge_toolchain.rewrites import gated_channels
from hexforge_toolchain.rewrites.driver import Context
from hexforge_toolchain.rewrites.fx import editing

REASON = gated_channels.REASON
_GATES = {"hardswish": torch.nn.functional.hardsigmoid, "silu": torch.sigmoid}


@dataclass
class _Place:
    # A convolution, and any batch norm after it.
    makers: list[Any]
    swish: Any
    readers: list[Any]
    sizes: gated_channels.Sizes = field(default_factory=gated_channels.Sizes)


def applies(module: Any, context: Context) -> bool:
    return gated_channels.may_help(context) and bool(_places(module.graph)) and not simulation.has_state(module)


def apply(module: Any, context: Context) -> list[Any]:
    places, changed = _places(module.graph), []
    watcher = _Watcher(module, places)
    with torch.no_grad():
        for sample in gated_channels.some_of(context.samples):
            watcher.run(*to_torch(sample))
        for place in places:
            gains = place.sizes.gains(_folded_weight(module, place.readers).numpy(), context)
            if gains is not None and _scale(module, place, torch.from_numpy(gains).float()):
                changed.append(place.makers[0])
    editing.tidy(module)
    return changed


def _places(graph: Any) -> list[_Place]:
    uses = Counter(node.target for node in graph.find_nodes(op="get_attr") for _ in node.users)

    def owns(node: Any, *names: str) -> bool:
        given = [nodes.arguments(node)[name] for name in names]
        return given[0] is not None and all(e is None or (e.op == "get_attr" and uses[e.target] == 1) for e in given)

    found = []
    for swish in (node for node in graph.nodes if nodes.short_operator(node) in _GATES):
        makers = [swish.args[0]]
        if nodes.short_operator(makers[0]) == "batch_norm":
            makers.insert(0, makers[0].args[0])
        if any(len(nodes.readers(node)) != 1 for node in (*makers, swish)) or not editing.has_fixed_shapes(swish):
            continue
        (reader,) = nodes.readers(swish)
        if not nodes.short_operator(makers[0]) == nodes.short_operator(reader) == "conv2d":
            continue
        is_plain = nodes.dtype(swish) == torch.float32 and len(nodes.shape(swish)) == 4
        is_depthwise = reader.args[0] is swish and nodes.shape(reader.args[1])[1] == 1
        if is_plain and is_depthwise and owns(makers[-1], "weight", "bias") and owns(reader, "weight"):
            norms = [each for each in nodes.readers(reader)[:1] if nodes.short_operator(each) == "batch_norm"]
            found.append(_Place(makers, swish, [reader, *norms]))
    return found


def _stored(module: Any, node: Any, name: str) -> Any:
    operand = nodes.arguments(node)[name]
    return _get_attr(module, operand.target) if operand is not None and operand.op == "get_attr" else None


def _folded_weight(module: Any, readers: list[Any]) -> Any:
    weight = _stored(module, readers[0], "weight").flatten(1)
    for norm in readers[1:]:
        gain, variance = (_stored(module, norm, name) for name in ("weight", "running_var"))
        weight = weight if gain is None else weight * gain[:, None]
        weight = weight if variance is None else weight * (variance + nodes.arguments(norm)["eps"]).rsqrt()[:, None]
    return weight.detach()


def _gated(gate: Any, inverses: Any, y: Any) -> Any:
    return y * gate(y * inverses)


def _scale(module: Any, place: _Place, gains: Any) -> bool:
    simulation.mark_scaled(place.swish)
    gated = functools.partial(_gated, _GATES[nodes.short_operator(place.swish)], 1 / gains.reshape(1, -1, 1, 1))
    if not editing.replace(place.swish, gated, place.swish.args[0]):
        return False
    for node in place.makers:
        simulation.mark_scaled(node)
    for tensor in (_stored(module, place.makers[-1], name) for name in ("weight", "bias")):
        if tensor is not None:
            tensor.data = tensor * gains.reshape(-1, *[1] * (tensor.dim() - 1))
    weight = _stored(module, place.readers[0], "weight")
    weight.data = weight / gains.repeat_interleave(len(weight) // len(gains)).reshape(-1, 1, 1, 1)
    return True


class _Watcher(torch.fx.Interpreter):  # type: ignore[misc]
    def __init__(self, module: Any, places: list[_Place]) -> None:
        super().__init__(module)
        self._inputs = {place.makers[-1]: place.sizes for place in places}
        self._results = {place.readers[-1]: place.sizes for place in places}

    def run_node(self, node: Any) -> Any:
        value = super().run_node(node)
        if node in self._inputs:
            self._inputs[node].see_input(value.numpy())
        if node in self._results:
            self._results[node].see_result(value.numpy())
        return value
