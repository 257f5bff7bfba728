"""From the API's messages to the plain objects of `results`."""

import dataclasses
from collections.abc import Mapping
from datetime import datetime, timedelta, timezone
from typing import Any, Generic, TypeVar

from hexforge import _api, results
from hexforge._api import Message

T = TypeVar("T")
_EPOCH = datetime.fromtimestamp(0, timezone.utc)


def plain(kind: type[T], message: Message) -> T:
    fields = dataclasses.fields(kind)  # type: ignore[arg-type]
    return kind(**{field.name: read_field(message, field.name) for field in fields})


def read_field(message: Message, name: str) -> Any:
    """None for an unset message, an unset optional number and an unspecified enum."""
    field, value = message.DESCRIPTOR.fields_by_name[name], getattr(message, name)
    if isinstance(value, Mapping):
        return {key: _convert(field.message_type.fields_by_name["value"], value[key]) for key in sorted(value)}
    if not isinstance(value, str | bytes | int | float) and not hasattr(value, "DESCRIPTOR"):
        return [_convert(field, item) for item in value]
    if (field.message_type or field.containing_oneof) and not message.HasField(name):
        return None
    return _convert(field, value)


def _convert(field: Any, value: Any) -> Any:
    if field.enum_type is not None:
        # A newer server may know more values.
        return _api.enum_words(field.enum_type).get(value, str(value)) or None
    if field.message_type is None:
        return value
    if field.message_type.full_name.startswith(_api.PACKAGE):
        return plain(getattr(results, field.message_type.name), value)
    span = timedelta(seconds=value.seconds, microseconds=value.nanos // 1000)
    return _EPOCH + span if field.message_type.name == "Timestamp" else span


class Field(Generic[T]):
    """A read-only attribute that shows the field of the same name in its owner's `_snapshot`."""

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, instance: Any, owner: type | None = None) -> T:
        return self if instance is None else read_field(instance._snapshot, self._name)  # type: ignore[return-value]

    def __set__(self, instance: Any, value: Any) -> None:
        raise AttributeError(f"{self._name} is read-only")
