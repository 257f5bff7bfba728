"""Writes the operators that run on fake tensors into a graph, as PyTorch's tracer does at ten times the cost.

It knows only fixed shapes, and only writes to a value of the graph's own that has no views.
"""

import contextlib
import functools
import operator
from collections.abc import Iterator
from typing import Any

import torch
from torch._dispatch.python import enable_python_dispatcher
from torch._ops import OpOverload
from torch._subclasses.fake_tensor import FakeTensor, FakeTensorMode
from torch.export import _trace, exported_program
from torch.fx.experimental.symbolic_shapes import ShapeEnv
from torch.fx.node import map_aggregate
from torch.utils._python_dispatch import TorchDispatchMode, autograd_would_have_decomposed

from hexforge_toolchain.formats.pt2 import nodes
from hexforge_toolchain.tuned import fake_values
from hexforge_toolchain.tuned.fake_values import UnusualError

_NAMESPACES = ("aten", "quantized_decomposed")


class Recorder(TorchDispatchMode):  # type: ignore[misc]
    """Without a table it keeps each operator, as exporting does. With one it decomposes, and takes writes out."""

    def __init__(self, table: dict[Any, Any] | None = None) -> None:
        super().__init__()
        self.graph = torch.fx.Graph()
        self._input_names: set[str] = set()
        self.decomposes = table is not None
        self._mode = FakeTensorMode(shape_env=ShapeEnv(), allow_non_fake_inputs=True, export=True)
        self._composites: dict[Any, Any] = {}
        self._table: dict[Any, Any] = {}
        if table is not None:
            self._composites, self._table = exported_program._split_decomp_table_to_cia_and_python_decomp(table)

    @contextlib.contextmanager
    def recording(self) -> Iterator[None]:
        # Setting one up takes a while, and most are told to do what they do anyway.
        changed = {target: way for target, way in self._composites.items() if not _is_own_kernel(target, way)}
        with (
            exported_program._override_composite_implicit_decomp(changed),
            _trace._ignore_backend_decomps(),
            _trace._compiling_state_context(),
            # Autograd would decompose.
            torch.no_grad() if self.decomposes else torch._C._AutoDispatchBelowAutograd(),
            enable_python_dispatcher(),
            self._mode,
            self,
        ):
            yield

    def add_input(self, name: str, like: Any) -> Any:
        """Gives the fake tensor that stands for it."""
        node = self.graph.placeholder(name)
        if name not in self._input_names:
            # The graph would call `input` `input_1`, after Python's builtin. PyTorch does not.
            node.name = name
        node.target = node.name
        self._input_names.add(node.name)
        layout = fake_values.Layout.of(like)
        node.meta["val"], tensor = fake_values.blank(self._mode, layout), fake_values.blank(self._mode, layout)
        tensor._hexforge_node = node
        return tensor

    def node_of(self, tensor: Any) -> Any:
        """The last one that has made it, written to it or given it back."""
        if not hasattr(tensor, "_hexforge_node"):
            raise UnusualError
        return tensor._hexforge_node

    def __torch_dispatch__(self, target: Any, _types: Any, arguments: Any = (), named: Any = None) -> Any:
        named = named or {}
        if target is torch.ops.prim.device.default:
            return arguments[0].fake_device
        changes_layout = torch.Tag.inplace_view in target.tags and target is not torch.ops.aten.detach_.default
        if target.namespace not in _NAMESPACES or changes_layout:
            raise UnusualError
        if self.decomposes and (result := self._decompose(target, arguments, named)) is not NotImplemented:
            return result
        name = self.graph._target_to_str(target.overloadpacket.__name__)
        node = self.graph.create_node("call_function", target, *map_aggregate((arguments, named), self._argument), name)
        result = target(*arguments, **named)
        self._track(result, node)
        return result

    def _decompose(self, target: Any, arguments: Any, named: Any) -> Any:
        with self:
            if target._schema.is_mutable and not target._can_decompose():
                return self._without_write(target, arguments, named)
            if target is torch.ops.aten.lift_fresh_copy.default:
                return torch.ops.aten.clone.default(*arguments)
            if target in self._table:
                return self._table[target](*arguments, **named)
            if target._can_decompose() and autograd_would_have_decomposed(target, arguments):
                result = target.decompose(*arguments, **named)
                if result is NotImplemented and target._schema.is_mutable:
                    raise UnusualError
                return result
        return NotImplemented

    def _without_write(self, target: Any, arguments: Any, named: Any) -> Any:
        twin, written = _twin(target), arguments[0]
        node = self.node_of(written)
        if node.op == "placeholder" or any(map(_is_view, (node, *node.users))):
            raise UnusualError
        result = twin(*arguments, **named)
        if fake_values.layout_of(self._mode, result) != fake_values.layout_of(self._mode, written):
            raise UnusualError
        written._hexforge_node = self.node_of(result)
        return written

    def _argument(self, value: Any) -> Any:
        return value if type(value) in fake_values.PLAIN_TYPES else self.node_of(value)

    def _track(self, result: Any, node: Any) -> None:
        if type(result) is FakeTensor:
            # A copy: PyTorch detaches a new tensor that someone else holds, and that would be recorded too.
            layout = fake_values.layout_of(self._mode, result)._replace(requires_grad=False)
            node.meta["val"], result._hexforge_node = fake_values.blank(self._mode, layout), node
        elif isinstance(result, tuple | list):
            parts = [self.graph.call_function(operator.getitem, (node, index)) for index in range(len(result))]
            for each, part in zip(result, parts, strict=True):
                self._track(each, part)
            node.meta["val"] = type(result)(part.meta["val"] for part in parts)
        elif result is None:
            node.meta["val"] = None
        else:
            raise UnusualError


def _is_view(node: Any) -> bool:
    """The schemas of `_unsafe_view` and `unsafe_split` do not say so."""
    maker = node.args[0] if node.target is operator.getitem else node
    return bool(nodes.alias_of(node)) or "unsafe" in nodes.short_operator(maker)


@functools.cache
def _twin(target: OpOverload) -> Any:
    """`add` for `add_`."""
    name, schema = target.overloadpacket.__name__, target._schema
    twin = getattr(getattr(torch.ops.aten, name.removesuffix("_"), None), target._overloadname, None)
    if not name.endswith("_") or twin is None or any(each.alias_info for each in schema.arguments[1:]):
        raise UnusualError
    if [(each.name, each.type) for each in twin._schema.arguments] != [
        (each.name, each.type) for each in schema.arguments
    ]:
        raise UnusualError
    return twin


def _is_own_kernel(target: Any, way: Any) -> bool:
    own = target.py_kernels.get(torch._C.DispatchKey.CompositeImplicitAutograd)
    return way is own or (own is None and isinstance(way, functools.partial) and way.keywords == {"kernel": target})
