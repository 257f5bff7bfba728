"""Simulates a calibrated `.pt2` module, whose observers stand where it will be quantized."""

import functools
from collections import Counter, defaultdict
from collections.abc import Callable, Collection
from typing import Any

import torch
from executorch.backends.qualcomm.quantizer.observers.concat_observer import ConcatObserver
from torch import Tensor
from torch.fx.graph_module import _get_attr
from torchao.quantization.pt2e import FixedQParamsObserver, MinMaxObserver, PerChannelMinMaxObserver

from hexforge_toolchain.formats.pt2 import lineage, nodes
from hexforge_toolchain.formats.pt2.model import to_torch
from hexforge_toolchain.refining.simulation import Chain, Encoding, Layer, Window
from hexforge_toolchain.samples import Sample

_LAYERS = ("linear", "conv1d", "conv2d", "conv3d")
# A positive factor of each channel passes through these. The second need the channels before the axes of an image.
_KEEP_FACTORS = ("relu", "leaky_relu", "dropout", "clone", "contiguous")
_POOLS = ("max_pool2d", "avg_pool2d", "adaptive_avg_pool2d")
_WINDOW = ("stride", "padding", "dilation")
_SCALED = "hexforge_scaled"
_NORMS = ("layer_norm", "rms_norm")


class Simulation:
    def __init__(self, observed: Any) -> None:
        self._module = observed
        self._observers = {
            node: observed.get_submodule(node.target) for node in observed.graph.nodes if _observes(node)
        }
        self._uses = Counter(
            id(self._attribute(node)) for node in observed.graph.find_nodes(op="get_attr") for _ in node.users
        )
        places = defaultdict(list)
        for node, observer in self._observers.items():
            places[observer].append(node)
        # Those that see nothing but stored tensors.
        self._of_constants = {each: found for each, found in places.items() if all(map(_is_stored, found))}
        self._free = {each: found for each, found in places.items() if _is_free(each, found)}
        self._ranged = self._group(self._free)
        self.encodings = list(self._ranged)
        self._layers = {node: layer for node in nodes.calls(observed.graph) if (layer := self._layer(node))}
        self.layers = list(self._layers.values())
        self.chains = [chain for node in nodes.calls(observed.graph) if (chain := self._chain(node))]

    def extremes(self, sample: Sample) -> Tensor:
        owners = {name: index for index, encoding in enumerate(self.encodings) for name in encoding.tensors}
        found = [[0.0, 0.0] for _ in self.encodings]

        def see(name: str, value: Tensor) -> None:
            (low, high), ends = value.aminmax(), found[owners[name]]
            ends[:] = min(ends[0], float(low)), max(ends[1], float(high))

        self.watch(sample, owners, see)
        return torch.tensor(found).reshape(-1, 2)

    def watch(self, sample: Sample, tensors: Collection[str], see: Callable[[str, Tensor], None]) -> list[Tensor]:
        def show(node: Any, value: Tensor) -> Tensor:
            if node.name in tensors and value.numel():
                see(node.name, value)
            return value

        return _Interpreter(self._module, show).outputs(sample)

    def quantized(self, *, exact_weights: bool = False) -> Callable[[Sample], list[Tensor]]:
        self.commit()
        stored = {node.args[1]: each.weight if exact_weights else each.rounded() for node, each in self._layers.items()}
        grids = {node: _grid(observer) for node, observer in self._observers.items() if node not in stored}
        stored |= {node: grid(self._attribute(node.args[0])) for node, grid in grids.items() if _is_stored(node)}
        return _Interpreter(self._module, lambda node, x: stored[node] if node in stored else grids[node](x)).outputs

    def weights_changed(self) -> None:
        for observer, places in self._of_constants.items():
            if isinstance(observer, MinMaxObserver | PerChannelMinMaxObserver):
                observer.reset_min_max_vals()
                for node in places:
                    _unwrapped(observer).forward(observer, self._attribute(node.args[0]))

    def commit(self) -> None:
        """Gives the observers the ranges and scales that have been chosen."""
        for encoding, observers in self._ranged.items():
            for observer in observers:
                observer.min_val, observer.max_val = torch.tensor(encoding.low), torch.tensor(encoding.high)
        for node, layer in self._layers.items():
            if layer.chosen_scales is not None:
                observer, reach = self._observers[node.args[1]], layer.chosen_scales * layer.levels
                observer.min_val, observer.max_val = -reach, reach

    def mark_scaled(self) -> None:
        for node in (node for chain in self.chains if chain.is_scaled for node in chain.nodes):
            nodes.put_mark(node, _SCALED, _SCALED)

    def _attribute(self, node: Any) -> Any:
        return _get_attr(self._module, node.target)

    def _group(self, free: dict[Any, list[Any]]) -> dict[Encoding, list[Any]]:
        """The parts of a `cat` share its range, which spares the NPU a conversion."""
        groups = {observer: [observer] for observer in free}
        for joint in (observer for observer in free if isinstance(observer, ConcatObserver)):
            for part in map(self._observers.get, joint.concat_node.all_input_nodes):
                if (
                    part is not None
                    and part in groups
                    and part.dtype == joint.dtype
                    and groups[part] is not groups[joint]
                ):
                    groups[joint] += groups[part]
                    groups |= dict.fromkeys(groups[part], groups[joint])
        outputs, ranged = set(self._module.graph.output_node().all_input_nodes), {}
        for observers in {id(group): group for group in groups.values()}.values():
            places = [node for observer in observers for node in free[observer]]
            encoding = Encoding([node.name for node in places], _bits(observers[0]), not outputs.isdisjoint(places))
            ranged[encoding] = observers
        return ranged

    def _own(self, operand: Any) -> Tensor | None:
        """The stored tensor behind an observer, if nothing else reads it."""
        if operand not in self._observers or not _is_stored(operand) or len(operand.users) > 1:
            return None
        tensor = self._attribute(operand.args[0])
        return tensor.detach() if self._uses[id(tensor)] == 1 and tensor.dtype == torch.float32 else None

    def _layer(self, node: Any) -> Layer | None:
        if nodes.short_operator(node) not in _LAYERS or node.args[0] not in self._observers:
            return None
        given = nodes.arguments(node)
        weight, observer = self._own(given["weight"]), self._observers.get(given["weight"])
        if (
            weight is None
            or not isinstance(observer, PerChannelMinMaxObserver)
            or isinstance(given.get("padding"), str)
        ):
            return None
        if (bias := self._own(given["bias"])) is not None and bias.shape != weight.shape[:1]:
            return None
        layer = Layer(lineage.name(node), weight, bias, observer.quant_max, node.args[0].name)
        if axes := weight.dim() - 2:
            settings = (given[name] if isinstance(given[name], list) else [given[name]] for name in _WINDOW)
            layer.groups, layer.window = given["groups"], Window(*(each * (axes // len(each)) for each in settings))
        return layer

    def _chain(self, node: Any) -> Chain | None:
        given = nodes.arguments(node)
        if node not in self._layers and not (nodes.short_operator(node) in _NORMS and given["weight"]):
            return None
        found = [self._own(given[name]) for name in ("weight", "bias") if given.get(name)]
        sources = [each for each in found if each is not None]
        if len(sources) < len(found) or (node not in self._layers and sources[0].dim() > 1):
            return None
        # The channels' axis, counted from the end.
        depth, readers, bits, carriers = max(sources[0].dim() - 1, 1), [], 16, [node]
        for value in carriers:
            for user in value.users:
                operator, reader = nodes.short_operator(user), self._layers.get(user)
                if reader and user.args[0] is value and reader.weight.dim() - 1 == depth:
                    readers.append(reader)
                elif user in self._observers:
                    if self._observers[user] not in self._free:
                        return None
                    bits = min(bits, _bits(self._observers[user]))
                    carriers.append(user)
                elif operator in _KEEP_FACTORS or (operator in _POOLS and depth == 3):
                    carriers.append(user)
                else:
                    return None
        return Chain(lineage.name(node), sources, readers, carriers, bits) if readers else None


class _Interpreter(torch.fx.Interpreter):  # type: ignore[misc]
    """It calls a function in the place of each observer."""

    def __init__(self, module: Any, instead: Callable[[Any, Tensor], Tensor]) -> None:
        super().__init__(module)
        self._instead = instead

    def run_node(self, node: Any) -> Any:
        return self._instead(node, self.env[node.args[0]]) if _observes(node) else super().run_node(node)

    def outputs(self, sample: Sample) -> list[Tensor]:
        with torch.no_grad():
            return list(self.run(*to_torch(sample)))


def is_scaled(node: Any) -> bool:
    """Whether equalizing has given it other values than the float model has there."""
    return bool(nodes.read_mark(node, _SCALED))


def has_state(module: Any) -> bool:
    """Each run of such a model changes it."""
    return any(node.op == "get_attr" or (_observes(node) and _is_stored(node)) for node in nodes.written(module.graph))


def _observes(node: Any) -> bool:
    return bool(node.op == "call_module")


def _is_stored(observing: Any) -> bool:
    return bool(observing.args[0].op == "get_attr")


def _is_free(observer: Any, places: list[Any]) -> bool:
    """Some operators dictate their range, and a table's rows have the table's."""
    is_plain = type(observer) in (MinMaxObserver, ConcatObserver) and _bits(observer) in (8, 16)
    return is_plain and not any(map(_is_stored, places))


def _bits(observer: Any) -> int:
    return int(observer.quant_max - observer.quant_min).bit_length()


def _unwrapped(observer: Any) -> Any:
    """ExecuTorch's own class looks at a weight only once."""
    return PerChannelMinMaxObserver if isinstance(observer, PerChannelMinMaxObserver) else MinMaxObserver


def _grid(observer: Any) -> Callable[[Tensor], Tensor]:
    """Biases, blocks and shared weights count as exact."""
    per_tensor = isinstance(observer, MinMaxObserver | ConcatObserver | FixedQParamsObserver)
    if not per_tensor or _bits(observer) > 16:
        return lambda x: x
    scale, zero = (each.item() for each in observer.calculate_qparams())
    return functools.partial(_rounded, scale, observer.quant_min - zero, observer.quant_max - zero)


def _rounded(scale: float, least: int, most: int, x: Tensor) -> Tensor:
    return (x.detach() / scale).round_().clamp_(least, most).mul_(scale) if x.is_floating_point() else x
