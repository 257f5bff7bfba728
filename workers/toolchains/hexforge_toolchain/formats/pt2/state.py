"""The stored tensors that a model writes to, and so carries from one run to the next."""

import contextlib
from collections.abc import Iterator
from typing import Any

from torch.fx.graph_module import _get_attr

from hexforge_toolchain.formats.pt2 import nodes


@contextlib.contextmanager
def restored(module: Any) -> Iterator[None]:
    """Undoes the runs inside it. A module that is saved afterwards would start from the values that they left."""
    names = {node.target for node in nodes.written(module.graph) if node.op == "get_attr"}
    saved = [(tensor, tensor.detach().clone()) for tensor in (_get_attr(module, name) for name in names)]
    yield
    for tensor, start in saved:
        tensor.detach().copy_(start)
