"""Simulates a calibrated `.pt2` module, whose observers stand where it will be quantized."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Mapping
from typing import Any

import torch
from executorch.backends.qualcomm.quantizer.observers.concat_observer import ConcatObserver
from torch import Tensor
from torch.fx.graph_module import _get_attr
from torchao.quantization.pt2e import MinMaxObserver, PerChannelMinMaxObserver

from hexforge_toolchain.formats.pt2 import lineage, nodes, wiring
from hexforge_toolchain.formats.pt2.model import to_torch
from hexforge_toolchain.formats.pt2.observers import bits, is_stored, observes
from hexforge_toolchain.refining.simulation import Chain, Layer, Rounded, Run, Window
from hexforge_toolchain.refining.wiring import Edge, Encoding, Grid
from hexforge_toolchain.samples import Sample

_LAYERS = ("linear", "conv1d", "conv2d", "conv3d")
# A positive factor of each channel passes through these. The second need the channels before the axes of an image.
_KEEP_FACTORS = ("relu", "leaky_relu", "dropout", "clone", "contiguous")
_POOLS = ("max_pool2d", "avg_pool2d", "adaptive_avg_pool2d")
_WINDOW = ("stride", "padding", "dilation")
_SCALED = "hexforge_scaled"
_NORMS = ("layer_norm", "rms_norm")


class Simulation:
    def __init__(self, observed: Any, *, is_older_htp: bool) -> None:
        self._module = observed
        self._observers = {node: observed.get_submodule(node.target) for node in observed.graph.nodes if observes(node)}
        self._uses = Counter(
            id(self._attribute(node)) for node in observed.graph.find_nodes(op="get_attr") for _ in node.users
        )
        places = defaultdict(list)
        for node, observer in self._observers.items():
            places[observer].append(node)
        # Those that see nothing but stored tensors.
        self._of_constants = {each: found for each, found in places.items() if all(map(is_stored, found))}
        self._free = {each: found for each, found in places.items() if _is_free(each, found)}
        self._ranged = self._group(self._free)
        self.encodings = list(self._ranged)
        self._layers = {node: layer for node in nodes.calls(observed.graph) if (layer := self._layer(node))}
        self.layers = list(self._layers.values())
        self.chains = [chain for node in nodes.calls(observed.graph) if (chain := self._chain(node))]
        self.units = wiring.units(observed.graph)
        encodings = {observer: encoding for encoding, group in self._ranged.items() for observer in group}
        self._edges = wiring.edges(observed.graph, self._observers, encodings, is_older_htp=is_older_htp)
        self.edges = list(self._edges)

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

        return _Interpreter(self._module, show, {}).outputs(sample)

    def rounded(self, grids: Mapping[Edge, Grid], weights: Mapping[Layer, Rounded]) -> Run:
        stored = {}
        for node, layer in self._layers.items():
            if layer in weights:
                stored[node.args[1]] = weights[layer].weight
                if layer.bias is not None:
                    stored[nodes.arguments(node)["bias"]] = weights[layer].bias
        by_place = {self._edges[edge]: grid for edge, grid in grids.items()}
        return _Interpreter(self._module, stored.get, by_place).outputs

    def weights_changed(self) -> None:
        for observer, places in self._of_constants.items():
            if isinstance(observer, MinMaxObserver | PerChannelMinMaxObserver):
                observer.reset_min_max_vals()
                for node in places:
                    _unwrapped(observer).forward(observer, self._attribute(node.args[0]))

    def commit(self) -> None:
        """Gives the module the weights, and its observers the ranges and scales, that have been chosen."""
        for layer in self.layers:
            layer.take_refined()
        self.weights_changed()
        for encoding, observers in self._ranged.items():
            for observer in observers:
                observer.min_val, observer.max_val = torch.tensor(encoding.low), torch.tensor(encoding.high)
        for node, layer in self._layers.items():
            if layer.refined:
                observer, reach = self._observers[node.args[1]], layer.refined.scales * layer.levels
                observer.min_val, observer.max_val = -reach, reach
        for node in (node for chain in self.chains if chain.is_scaled for node in chain.nodes):
            mark_scaled(node)
        for encoding, observers in self._ranged.items():
            for node in (node for each in observers for node in self._free[each]) if encoding.saturates else ():
                mark_scaled(node.args[0])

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
            encoding = Encoding([node.name for node in places], bits(observers[0]), not outputs.isdisjoint(places))
            ranged[encoding] = observers
        return ranged

    def _own(self, operand: Any) -> Tensor | None:
        """The stored tensor behind an observer, if nothing else reads it."""
        if operand not in self._observers or not is_stored(operand) or len(operand.users) > 1:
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
        depth, readers, fewest, carriers = max(sources[0].dim() - 1, 1), [], 16, [node]
        for value in carriers:
            for user in value.users:
                operator, reader = nodes.short_operator(user), self._layers.get(user)
                if reader and user.args[0] is value and reader.weight.dim() - 1 == depth:
                    readers.append(reader)
                elif user in self._observers:
                    if self._observers[user] not in self._free:
                        return None
                    fewest = min(fewest, bits(self._observers[user]))
                    carriers.append(user)
                elif operator in _KEEP_FACTORS or (operator in _POOLS and depth == 3):
                    carriers.append(user)
                else:
                    return None
        return Chain(lineage.name(node), sources, readers, carriers, fewest) if readers else None


class _Interpreter(torch.fx.Interpreter):  # type: ignore[misc]
    """It calls a function in the place of each observer, and rounds the operands that have a grid for their reader."""

    def __init__(
        self, module: Any, instead: Callable[[Any, Tensor], Tensor], grids: Mapping[tuple[Any, Any], Grid]
    ) -> None:
        super().__init__(module)
        self._instead, self._grids = instead, grids

    def run_node(self, node: Any) -> Any:
        if observes(node):
            return self._instead(node, self.env[node.args[0]])
        args, kwargs = torch.fx.node.map_arg((node.args, node.kwargs), lambda operand: self._read(node, operand))
        return getattr(self, node.op)(node.target, args, kwargs)

    def _read(self, reader: Any, operand: Any) -> Any:
        value, grid = self.env[operand], self._grids.get((reader, operand))
        if not grid or not value.is_floating_point():
            return value
        # What is written to may be a view, whose base is read later.
        return (
            value.copy_(grid.round(value)) if nodes.writes(reader) and operand is reader.args[0] else grid.round(value)
        )

    def outputs(self, sample: Sample) -> list[Tensor]:
        with torch.no_grad():
            return list(self.run(*to_torch(sample)))


def mark_scaled(node: Any) -> None:
    nodes.put_mark(node, _SCALED, _SCALED)


def is_scaled(node: Any) -> bool:
    """Whether it is meant to have other values than the float model has there: scaled, or cut off."""
    return bool(nodes.read_mark(node, _SCALED))


def has_state(module: Any) -> bool:
    """Each run of such a model changes it."""
    return any(node.op == "get_attr" or (observes(node) and is_stored(node)) for node in nodes.written(module.graph))


def _is_free(observer: Any, places: list[Any]) -> bool:
    """Some operators dictate their range, and a table's rows have the table's."""
    is_plain = type(observer) in (MinMaxObserver, ConcatObserver) and bits(observer) in (8, 16)
    return is_plain and not any(map(is_stored, places))


def _unwrapped(observer: Any) -> Any:
    """ExecuTorch's own class looks at a weight only once."""
    return PerChannelMinMaxObserver if isinstance(observer, PerChannelMinMaxObserver) else MinMaxObserver
