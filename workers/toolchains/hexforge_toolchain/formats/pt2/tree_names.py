"""Names a model's outputs after their places in what it returns."""

import json
from collections.abc import Iterator
from typing import Any

from hexforge_toolchain.messages import Json


def leaf_names(saved_tree: str, named_tuples: Json) -> list[str]:
    """For each leaf of a saved pytree, a name such as `logits`, `hidden_states.2`, `output_1` or `output`."""
    _protocol, root = json.loads(saved_tree)
    names = [".".join(path) for path in _paths(root, named_tuples)]
    return [f"output_{name}" if name[:1].isdigit() else name or "output" for name in names]


def _paths(tree: Json, named_tuples: Json) -> Iterator[list[str]]:
    if tree["type"] is None:
        yield []
        return
    children = tree["children_spec"]
    for key, child in zip(_keys(tree, named_tuples) or range(len(children)), children, strict=True):
        for path in _paths(child, named_tuples):
            yield [str(key), *path]


def _keys(tree: Json, named_tuples: Json) -> list[Any] | None:
    """A dictionary's or ModelOutput's context lists its keys, and a dataclass's starts with such a list."""
    context = tree["context"]
    if not isinstance(context, str):
        return None
    try:
        keys = named_tuples.get(context) or json.loads(context)
    except ValueError:
        return None
    if isinstance(keys, list) and keys and isinstance(keys[0], list):
        keys = keys[0]
    return keys if isinstance(keys, list) and len(keys) == len(tree["children_spec"]) else None
