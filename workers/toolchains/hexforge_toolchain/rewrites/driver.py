"""Applies a graph language's rewrites in order, and keeps a v1.Repair for each that changed the model.

A rewrite is a module, named as the report names it, that has:
- `REASON`: why the model is better off so;
- `applies(model, context)`: a quick look, which is false only if there is nothing to do;
- `apply(model, context)`: changes the model, and returns the nodes that it changed.
"""

import importlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from hexforge_toolchain.messages import Options, Quantization
from hexforge_toolchain.samples import Sample
from hexforge_toolchain.step import Step

MOST_NODES = 5


@dataclass(frozen=True)
class Context:
    graph: str
    settings: Options | Quantization
    step: Step
    # Those that it is calibrated on.
    samples: Sequence[Sample] = ()


class Rewrites:
    def __init__(
        self,
        package: str,
        source: Callable[[Any], str],
        names: list[str],
        users_name: Callable[[Any], str] = lambda node: node.name,
    ) -> None:
        self._users_name = users_name
        self._rewrites = {name: importlib.import_module(f"{package}.{name}") for name in names}
        self._source = source

    def apply(self, model: Any, context: Context) -> bool:
        """Returns whether the model has changed."""
        before = len(context.step.repairs)
        for name, rewrite in () if context.settings.no_repair else self._rewrites.items():
            if (
                name not in context.step.left_out
                and rewrite.applies(model, context)
                and (changed := rewrite.apply(model, context))
            ):
                named = list(dict.fromkeys(map(self._users_name, changed)))
                where = {"nodes": named[:MOST_NODES], "source": self._source(changed[0])}
                context.step.repairs.append(
                    {"name": name, "reason": rewrite.REASON, "graph": context.graph, "count": len(changed), **where}
                )
        return len(context.step.repairs) > before

    def may_apply(self, model: Any, context: Context) -> bool:
        return not context.settings.no_repair and any(each.applies(model, context) for each in self._rewrites.values())
