"""The graphs that ExecuTorch's passes have left for QNN's builders, stored so that other weights and scales fit in.

The passes only move weights about, or fold a batch norm into them. So a stored graph says where each came from.
"""

import collections
import contextlib
import io
import pickle
from collections.abc import Iterator
from operator import attrgetter
from types import SimpleNamespace
from typing import Any, NamedTuple

import torch
from executorch.backends.qualcomm._passes import (
    AnnotateQuantAttrs,
    FuseBatchNormWithConv,
    RecomposePadMaxPool2d,
    annotate_quant_attrs,
)
from executorch.backends.qualcomm.utils import constants
from executorch.exir.dialects._ops import ops as exir_ops
from executorch.exir.dialects.edge._ops import EdgeOpOverload
from torch._ops import OpOverload
from torch._subclasses.fake_tensor import FakeTensor, FakeTensorMode
from torch.fx.node import map_aggregate, map_arg

from hexforge_toolchain.tuned import fake_values
from hexforge_toolchain.tuned.fake_values import UnusualError
from hexforge_toolchain.tuned.outline import Encoding, has_encoding, plain_layout, storage_of
from hexforge_toolchain.tuned.wrapping import around

_SCALE, _ZERO_POINT = constants.QCOM_SCALE, constants.QCOM_ZERO_POINT
_PADS_WITH_LEAST = "hexforge_pads_with_least"
# All that a builder may read of a node's metadata.
_META = {"val", _PADS_WITH_LEAST, *(key for name, key in vars(constants).items() if name.startswith("QCOM_"))}
_fold = FuseBatchNormWithConv._fuse_conv_bn_weights


class _Named(str):
    """Stands for the node of this name."""


class _Node(NamedTuple):
    name: str
    op: str
    target: Any
    arguments: Any
    # In their order, which builders go by.
    users: list[str]
    meta: dict[str, Any]


class Writer(pickle.Pickler):
    def __init__(self, weights: list[Any]) -> None:
        super().__init__(file := io.BytesIO(), pickle.HIGHEST_PROTOCOL)
        self.file = file
        # The places in `weights` of those that the written graphs are made from.
        self.passed_on: set[int] = set()
        # Encodings that a pass has compared, to see whether a tensor must be converted from one to another.
        self.compared: dict[Any, set[Encoding]] = collections.defaultdict(set)
        # By storage, each with a tensor that keeps it from being freed.
        self._origins: dict[int, tuple[Any, Any]] = {
            storage_of(weight): (weight, place) for place, weight in enumerate(weights) if weight.numel()
        }

    @contextlib.contextmanager
    def watching(self) -> Iterator[None]:
        """For the time of the passes."""

        def fold(_original: Any, _pass: Any, *arguments: Any, **named: Any) -> Any:
            folded = _fold(*arguments, **named)
            for part, tensor in enumerate(folded):
                self._origins[storage_of(tensor)] = tensor, (id(folded[0]), arguments, named, part)
            return folded

        def compare(annotate: Any, a_pass: Any, node: Any) -> None:
            def note(read: Any, *arguments: Any) -> Any:
                found = read(*arguments)
                self.compared[node.args[0]].add((found.get(_SCALE), found.get(_ZERO_POINT)))
                return found

            with around(annotate_quant_attrs, "get_quant_attrs", note):
                annotate(a_pass, node)

        with (
            around(AnnotateQuantAttrs, "_annotate_requant", compare),
            around(FuseBatchNormWithConv, "_fuse_conv_bn_weights", fold),
            around(RecomposePadMaxPool2d, "call", _mark_pads),
        ):
            yield

    def write(self, program: Any) -> None:
        """Raises UnusualError for a graph with a tensor that cannot be made again."""
        graph, signature = program.graph, program.graph_signature
        if graph.find_nodes(op="get_attr"):
            raise UnusualError
        pairs = zip(signature.input_specs, graph.find_nodes(op="placeholder"), strict=True)
        read = {spec.target for spec, node in pairs if node.users}
        stored = [
            {name: each[name] for name in each if name in read} for each in (program.state_dict, program.constants)
        ]
        self.dump((list(map(_stored, graph.nodes)), signature, *stored))
        self.clear_memo()

    def persistent_id(self, value: Any) -> Any:
        kind = type(value)
        if kind is FakeTensor:
            return "fake", plain_layout(value)
        if kind is EdgeOpOverload:
            return "edge", value.__name__
        if kind is OpOverload:
            return "operator", str(value)
        if not isinstance(value, torch.Tensor):
            return None
        whole, origin = self._origins.get(storage_of(value), (None, None))
        if whole is None or whole.dtype != value.dtype:
            # A pass has made it of an operator's argument.
            if value.dim():
                raise UnusualError
            return "number", value.item(), value.dtype
        if type(origin) is int:
            self.passed_on.add(origin)
        return "view", origin, value.shape, value.stride(), value.storage_offset()


class Reader:
    """Raises UnusualError for a scale that is none of the model's own."""

    def __init__(self, written: bytes, weights: list[Any], encodings: dict[Encoding, Encoding]) -> None:
        """`encodings` gives the new one for each old one."""
        self._file, self._weights, self._encodings = io.BytesIO(written), weights, encodings
        self._mode = FakeTensorMode(allow_non_fake_inputs=True)
        self._folded: dict[int, Any] = {}

    def read(self) -> Any:
        """The next graph, in as much of an ExportedProgram as the builders need."""
        reader = pickle.Unpickler(self._file)
        reader.persistent_load = self._load  # type: ignore[method-assign]
        stored, signature, state_dict, lifted = reader.load()
        graph = _graph(stored)
        self._rescale(graph)
        return SimpleNamespace(
            graph_module=SimpleNamespace(graph=graph),
            graph_signature=signature,
            state_dict=state_dict,
            constants=lifted,
        )

    def _load(self, stored: Any) -> Any:
        kind, first, *rest = stored
        if kind == "fake":
            return fake_values.blank(self._mode, first)
        if kind == "number":
            return torch.tensor(first, dtype=rest[0])
        if kind != "view":
            return attrgetter(first)(exir_ops.edge if kind == "edge" else torch.ops)
        if type(first) is int:
            return self._weights[first].as_strided(*rest)
        call, arguments, named, part = first
        if call not in self._folded:
            self._folded[call] = _fold(*arguments, **named)
        return self._folded[call][part].detach().as_strided(*rest)

    def _rescale(self, graph: Any) -> None:
        # Nodes share them.
        found = {
            id(each): each for node in graph.nodes for each in _quant_attrs(node) if type(each.get(_SCALE)) is float
        }
        for each in found.values():
            each[_SCALE], each[_ZERO_POINT] = self.new(each[_SCALE], each[_ZERO_POINT])
        for node in graph.nodes:
            if has_encoding(node):
                node.args = (node.args[0], *self.new(*node.args[1:3]), *node.args[3:])
            elif node.meta.get(_PADS_WITH_LEAST) and (own := node.meta.get(constants.QCOM_QUANT_ATTRS)):
                node.update_arg(2, (own[constants.QCOM_QUANT_MIN] - own[_ZERO_POINT]) * own[_SCALE])

    def new(self, scale: float, zero_point: int) -> Encoding:
        if (scale, zero_point) not in self._encodings:
            raise UnusualError
        return self._encodings[scale, zero_point]


def _mark_pads(original: Any, a_pass: Any, module: Any) -> Any:
    """This pass alone works out an argument from a scale."""
    older = set(module.graph.nodes)
    result = original(a_pass, module)
    for node in module.graph.nodes:
        if node not in older and node.target == a_pass.pad_op:
            node.meta[_PADS_WITH_LEAST] = True
    return result


def _quant_attrs(node: Any) -> list[Any]:
    return [node.meta.get(constants.QCOM_QUANT_ATTRS) or {}, *node.meta.get(constants.QCOM_REQUANTIZE, {}).values()]


def _stored(node: Any) -> _Node:
    arguments = map_arg((node.args, node.kwargs), lambda read: _Named(read.name))
    meta = {key: value for key, value in node.meta.items() if key in _META}
    return _Node(node.name, node.op, node.target, arguments, [user.name for user in node.users], meta)


def _graph(stored: list[_Node]) -> Any:
    graph, made = torch.fx.Graph(), dict[str, Any]()
    for each in stored:
        arguments = map_aggregate(each.arguments, lambda value: made[value] if type(value) is _Named else value)
        node = made[each.name] = graph.create_node(each.op, each.target, *arguments, each.name)
        node.name, node.meta = each.name, each.meta
    for each in stored:
        made[each.name].users = dict.fromkeys(made[name] for name in each.users)
    return graph
