"""Reads and writes a `.pt2` with less work for each node."""

import functools
import types
import typing
from collections.abc import Iterator
from typing import Any
from unittest import mock

from torch._export.serde import schema, serialize

from hexforge_toolchain.tuned.wrapping import Patch


@functools.cache
def _field_types(record: Any) -> dict[str, Any]:
    return typing.get_type_hints(record, globalns=vars(schema))


def patches() -> Iterator[Patch]:
    # The reader asks for a record's field types again for every record.
    remembering = types.SimpleNamespace(**{**vars(typing), "get_type_hints": lambda record, **_: _field_types(record)})
    yield mock.patch.object(serialize, "typing", remembering)
    # The writer sorts a deep copy of the graph, and drops it.
    yield mock.patch.object(serialize, "canonicalize", lambda program, *_: program)
