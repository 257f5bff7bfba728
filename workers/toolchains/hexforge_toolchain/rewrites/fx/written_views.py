"""y[..., :2] = a; use(y)  ->  use(cat([a, y[..., 2:]])), and so for every write that another view sees"""

import math
from typing import Any, NamedTuple

import torch

from hexforge_toolchain.formats.pt2 import nodes
from hexforge_toolchain.rewrites.driver import Context
from hexforge_toolchain.rewrites.fx import editing, views

REASON = "Quantizing gives each reader a copy of a tensor, so a write to one view would be lost to the others."
aten = torch.ops.aten
_OVERWRITES = ("copy", "fill", "zero")


def applies(module: Any, context: Context) -> bool:
    return context.settings.precision != "fp16" and bool(_shared(module.graph))


def apply(module: Any, _context: Context) -> list[Any]:
    graph = module.graph
    written, changed = set(nodes.written(graph)), list[Any]()
    for root, sharing in _shared(graph).items():
        changed += filter(nodes.writes, sharing)
        _Tensor(root, sharing, written).remove_writes()
    nodes.views_to_reshapes(graph)
    editing.tidy(module)
    _drop_unread_state(module)
    return changed


def _drop_unread_state(module: Any) -> None:
    """A buffer that each run overwrites before it reads it is no state, and QNN fails on it as one."""
    for update in module.graph.find_nodes(op="call_function", target=aten.copy_.default):
        if update.args[0].op == "get_attr" and len(update.args[0].users) == 1 and not update.users:
            module.graph.erase_node(update)
    editing.tidy(module)


def _shared(graph: Any) -> dict[Any, list[Any]]:
    found = views.by_memory(graph).items()
    return {
        root: sharing for root, sharing in found if _is_seen_elsewhere(root, sharing) and _can_follow(root, sharing)
    }


def _is_seen_elsewhere(root: Any, sharing: list[Any]) -> bool:
    """Other than through a write's own result: by a later reader of an earlier view, or in the next run."""
    last = root
    for node in (root, *sharing):
        if node is not root and nodes.writes(node):
            is_plain_update = node.target is aten.copy_.default and node.args[0] is root and len(root.users) > 1
            if last > node or (root.op == "get_attr" and not is_plain_update):
                return True
        last = max(last, *nodes.readers(node), node)
    return False


def _can_follow(root: Any, sharing: list[Any]) -> bool:
    def is_known(node: Any) -> bool:
        if not nodes.writes(node):
            return nodes.short_operator(node) != "as_strided"
        return torch.Tag.inplace_view not in node.target.tags and node.target._schema.arguments[0].is_write

    is_alike = all(nodes.dtype(node) == nodes.dtype(root) and is_known(node) for node in sharing)
    return is_alike and nodes.dtype(root).is_floating_point and 0 not in nodes.shape(root)


def _out_of_place(writer: Any) -> Any | None:
    """The operator that takes the same arguments and gives the same result, type included, in a new tensor."""

    def kinds(operator: Any) -> list[str]:
        return [str(argument.type) for argument in operator._schema.arguments]

    family = getattr(aten, nodes.short_operator(writer), None)
    for operator in (getattr(family, name) for name in (family.overloads() if family else ())):
        if not operator._schema.is_mutable and kinds(operator) == kinds(writer.target):
            args, kwargs = torch.fx.map_arg((writer.args, writer.kwargs), lambda node: nodes.blank(node).to("meta"))
            return operator if operator(*args, **kwargs).dtype == nodes.dtype(writer) else None
    return None


class _Value(NamedTuple):
    """Its parts stay apart until it is read as a whole, so that each keeps its own quantized range."""

    parts: list[Any]
    axis: int = 0


class _Tensor:
    """Follows one tensor through the graph, with the value that each of its views has at that point."""

    def __init__(self, root: Any, sharing: list[Any], written: set[Any]) -> None:
        self._graph, self._root, self._sharing = root.graph, root, {root, *sharing}
        self._written_memory = {nodes.memory(node) for node in written}
        self._written = written
        self._values = {node: _Value([node]) for node in self._sharing}
        self._joined: dict[Any, Any] = {}
        self._origin: dict[str, Any] = {}

    def remove_writes(self) -> None:
        writers = {node for node in self._sharing if node is not self._root and nodes.writes(node)}
        # A split stands between a tensor and its views.
        splits = {node.args[0] for node in self._sharing - {self._root}} - self._sharing
        readers = {user for node in self._sharing for user in node.users} - self._sharing - splits
        for node in sorted(writers | readers):
            with self._graph.inserting_before(node):
                self._write(node) if node in writers else self._redirect(node)
        if self._root.op == "get_attr":
            with self._graph.inserting_before(self._graph.output_node()):
                self._add(aten.copy_.default, nodes.shape(self._root), self._root, self._read(self._root))
        for writer in sorted(writers, reverse=True):
            writer.replace_all_uses_with(writer.args[0])
            self._graph.erase_node(writer)

    def _redirect(self, reader: Any) -> None:
        for view in [each for each in reader.all_input_nodes if each in self._sharing]:
            value = self._read(view)
            # It made a copy to be written to, which it may not do of a tensor with other strides.
            is_copy = reader in self._written and nodes.alias_of(reader) is view
            reader.replace_input_with(view, self._clone(value) if is_copy else value)

    def _write(self, writer: Any) -> None:
        self._origin = editing.origin(writer)
        view, value = writer.args[0], _Value([self._result(writer)])
        while view is not self._root:
            if not nodes.writes(view):
                self._origin = editing.origin(view)
                value = self._put_back(view, value)
            view = views.base(view)
        self._values, self._joined = {self._root: value}, {}

    def _result(self, writer: Any) -> Any:
        shape, kind = nodes.shape(writer), nodes.dtype(self._root)
        if nodes.short_operator(writer) not in _OVERWRITES:
            args, kwargs = torch.fx.map_arg((writer.args, writer.kwargs), self._read)
            if operator := _out_of_place(writer):
                return self._add(operator, shape, *args, **kwargs)
            return self._add(writer.target, shape, self._clone(args[0]), *args[1:], **kwargs)
        source = writer.args[1] if len(writer.args) > 1 else 0
        if not isinstance(source, torch.fx.Node):
            return self._add(aten.full.default, shape, shape, source, dtype=kind)
        result = self._read(source)
        if nodes.dtype(source) != kind:
            result = self._add(aten.to.dtype, nodes.shape(source), result, kind)
        if nodes.shape(source) != shape:
            result = self._add(aten.expand.default, shape, result, shape)
        return self._clone(result) if nodes.memory(result) in self._written_memory else result

    def _put_back(self, view: Any, value: _Value) -> _Value:
        """The value of the view's base, once the view has this one."""
        base = views.base(view)
        shape = nodes.shape(base)
        if (axes := views.order(view)) is not None:
            if axes == sorted(axes):
                return self._shaped(value, nodes.shape(view), shape)
            turned = tuple(nodes.shape(view)[axis] for axis in axes)
            moved = self._add(aten.permute.default, turned, self._join(value), axes)
            return self._shaped(_Value([moved]), turned, shape)
        if found := views.stretch(view):
            axis, start, stop = found
            value, old = self._shaped(value, nodes.shape(view), _sized(shape, axis, stop - start)), self._value(base)
            new = self._cut(value, axis, 0, stop - start)
            return _Value([*self._cut(old, axis, 0, start), *new, *self._cut(old, axis, stop, shape[axis])], axis)
        return self._scattered(view, value)

    def _scattered(self, view: Any, value: _Value) -> _Value:
        """Gathers each value of the base from the old ones or the new, as for every second place or a diagonal."""
        base = views.base(view)
        shape, count, more = nodes.shape(base), math.prod(nodes.shape(base)), math.prod(nodes.shape(view))
        places = torch.arange(count).reshape(shape)
        views.taken_of(view, places).copy_(torch.arange(count, count + more).reshape(nodes.shape(view)))
        old, new = self._shaped(self._value(base), shape, (count,)), self._shaped(value, nodes.shape(view), (more,))
        both = self._join(_Value([*old.parts, *new.parts]))
        self._graph.owning_module.register_buffer(name := f"{both.name}_places", places.flatten().int())
        stored = self._graph.get_attr(name)
        stored.meta["val"] = self._root.meta["val"].new_empty(count, dtype=torch.int32)
        return self._shaped(_Value([self._add(aten.index_select.default, (count,), both, 0, stored)]), (count,), shape)

    def _read(self, node: Any) -> Any:
        if node not in self._sharing:
            return node
        if node not in self._joined:
            self._joined[node] = self._join(self._value(node))
        return self._joined[node]

    def _value(self, view: Any) -> _Value:
        steps = []
        while view not in self._values:
            steps.append(view)
            view = views.base(view)
        for view in reversed(steps):
            self._values[view] = self._taken(view, views.base(view))
        return self._values[steps[0] if steps else view]

    def _taken(self, view: Any, base: Any) -> _Value:
        shape = nodes.shape(base)
        if (axes := views.order(view)) is not None and axes == sorted(axes):
            return self._shaped(self._values[base], shape, nodes.shape(view))
        if found := views.stretch(view):
            axis, start, stop = found
            parts = _Value(self._cut(self._values[base], *found), axis)
            return self._shaped(parts, _sized(shape, axis, stop - start), nodes.shape(view))
        args, kwargs = torch.fx.map_arg((view.args, view.kwargs), self._read)
        return _Value([self._add(view.target, nodes.shape(view), *args, **kwargs)])

    def _cut(self, value: _Value, axis: int, start: int, stop: int) -> list[Any]:
        if start == stop:
            return []
        parts = []
        for part in value.parts if value.axis == axis else [self._join(value)]:
            size = nodes.shape(part)[axis]
            first, last = max(start, 0), min(stop, size)
            if last - first == size:
                parts.append(part)
            elif first < last:
                shape = _sized(nodes.shape(part), axis, last - first)
                parts.append(self._add(aten.slice.Tensor, shape, part, axis, first, last))
            start, stop = start - size, stop - size
        return parts

    def _shaped(self, value: _Value, old: tuple[int, ...], new: tuple[int, ...]) -> _Value:
        return value if old == new else _Value([self._add(aten.reshape.default, new, self._join(value), new)])

    def _join(self, value: _Value) -> Any:
        if len(value.parts) == 1:
            return value.parts[0]
        shapes = [nodes.shape(part) for part in value.parts]
        shape = _sized(shapes[0], value.axis, sum(each[value.axis] for each in shapes))
        return self._add(aten.cat.default, shape, value.parts, value.axis)

    def _clone(self, node: Any) -> Any:
        return self._add(aten.clone.default, nodes.shape(node), node, memory_format=torch.contiguous_format)

    def _add(self, operator: Any, shape: tuple[int, ...], *args: Any, **kwargs: Any) -> Any:
        node = self._graph.call_function(operator, args, kwargs)
        node.meta = {"val": self._root.meta["val"].detach().new_empty(shape), **self._origin}
        return node


def _sized(shape: tuple[int, ...], axis: int, size: int) -> tuple[int, ...]:
    return (*shape[:axis], size, *shape[axis + 1 :])
