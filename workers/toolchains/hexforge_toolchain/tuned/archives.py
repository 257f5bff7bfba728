"""Reads and writes a `.pt2` with less work for each node."""

import dataclasses
import functools
import math
import types
import typing
from collections.abc import Callable, Iterator
from typing import Any
from unittest import mock

from torch._export.serde import schema, serialize
from torch._export.serde.union import _Union, _UnionTag

from hexforge_toolchain.tuned import fake_values
from hexforge_toolchain.tuned.wrapping import Patch, around

_tag = functools.cache(_UnionTag.create)
_as_json = serialize._dataclass_to_dict


@functools.cache
def _field_types(record: Any) -> dict[str, Any]:
    return typing.get_type_hints(record, globalns=vars(schema))


@functools.cache
def _unset_fields(union: Any) -> dict[str, None]:
    return dict.fromkeys(field.name for field in dataclasses.fields(union))


def _create(union: Any, /, **chosen: Any) -> Any:
    (name,) = chosen
    made = object.__new__(union)
    object.__getattribute__(made, "__dict__").update(_unset_fields(union), **chosen, _type=_tag(name, union))
    return made


@functools.cache
def _reader(kind: Any) -> Callable[[Any], Any]:
    """What turns JSON into a value of this type. PyTorch examines the type again for every value."""
    kind = serialize._resolve_schema_cls(kind)
    origin, parts = typing.get_origin(kind), typing.get_args(kind)
    if origin in (typing.Annotated, typing.Union, types.UnionType):
        return lambda data: None if data is None else _reader(parts[0])(data)
    if origin is list:
        return lambda data: list(map(_reader(parts[0]), data))
    if origin is dict:
        return lambda data: dict(zip(data, map(_reader(parts[1]), data.values()), strict=True))
    if isinstance(kind, type) and dataclasses.is_dataclass(kind):
        make, fields = getattr(kind, "create", kind), _field_types(kind)
        return lambda data: make(**{name: _reader(fields[name])(data[name]) for name in data if name in fields})
    return float if kind is float else lambda data: data


def _to_json(value: Any) -> Any:
    kind = type(value)
    if kind in (int, str, bool, types.NoneType) or (kind is float and math.isfinite(value)):
        return value
    if kind is list:
        return list(map(_to_json, value))
    if issubclass(kind, _Union):
        fields = object.__getattribute__(value, "__dict__")
        return {(name := str(fields["_type"])): _to_json(fields[name])}
    # It calls this function for the parts.
    return _as_json(value)


def _tensor(original: Any, reader: Any, saved: Any) -> Any:
    numbers = [*saved.sizes, *saved.strides]
    if any(each.type != "as_int" for each in numbers) or serialize.deserialize_device(saved.device).type != "cpu":
        return original(reader, saved)
    shape, strides = (tuple(each.as_int for each in part) for part in (saved.sizes, saved.strides))
    layout = fake_values.Layout(shape, strides, 0, serialize.deserialize_scalar_type(saved.dtype), saved.requires_grad)
    return fake_values.blank(reader.fake_tensor_mode, layout)


def patches() -> Iterator[Patch]:
    yield mock.patch.object(_Union, "create", classmethod(_create))
    yield mock.patch.object(serialize, "_dict_to_dataclass", lambda kind, data: _reader(kind)(data))
    yield mock.patch.object(serialize, "_dataclass_to_dict", _to_json)
    yield around(serialize.GraphModuleDeserializer, "deserialize_tensor_meta", _tensor)
    # The writer sorts a deep copy of the graph, and drops it.
    yield mock.patch.object(serialize, "canonicalize", lambda program, *_: program)
