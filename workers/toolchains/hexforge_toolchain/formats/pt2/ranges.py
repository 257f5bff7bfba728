"""Refuses a model in which calibration has met a value that no quantized range can hold."""

from typing import Any

import torch

from hexforge_toolchain import calibration, samples
from hexforge_toolchain.formats.pt2 import lineage, nodes
from hexforge_toolchain.formats.pt2.model import to_torch


class _Search(torch.fx.Interpreter):  # type: ignore[misc]
    def run_node(self, node: Any) -> Any:
        value = super().run_node(node)
        observed = any(user.op == "call_module" for user in node.users)
        if node.op == "call_function" and observed and isinstance(value, torch.Tensor) and not value.isfinite().all():
            raise calibration.range_not_finite(lineage.origin(node).operator, nodes.source(node))
        return value


def require_finite(observed: Any, values: list[samples.Sample]) -> None:
    """Layers share observers, so only another run tells which one is at fault."""
    if not any(map(_is_spoiled, observed.modules())):
        return
    search = _Search(observed)
    search.extra_traceback = False
    with torch.no_grad():
        for sample in values:
            search.run(*to_torch(sample))


def _is_spoiled(observer: Any) -> bool:
    # One that has seen nothing goes from infinity down to minus infinity.
    return hasattr(observer, "min_val") and not ((observer.min_val > -torch.inf) & (observer.max_val < torch.inf)).all()
