"""return cat([boxes, scores]) in 8 bits  ->  the same in 16, each part with its own range up to there"""

from collections import defaultdict
from typing import Any

import torch

from hexforge_toolchain.formats.pt2 import nodes, precision_marks, simulation
from hexforge_toolchain.formats.pt2.model import to_torch
from hexforge_toolchain.rewrites import joined_output
from hexforge_toolchain.rewrites.driver import Context

REASON = joined_output.REASON
_JOINS = ("cat", "concat", "stack")
_MOVES = ("view", "reshape", "flatten", "permute", "transpose", "squeeze", "unsqueeze", "contiguous", "clone")


def applies(module: Any, context: Context) -> bool:
    is_narrow = context.settings.precision == "8a8w" and bool(context.samples)
    return is_narrow and not simulation.has_state(module) and bool(_ends(module.graph))


def apply(module: Any, context: Context) -> list[Any]:
    ends = _ends(module.graph)
    sizes = _Sizes(module, {part for _, parts in ends for part in parts})
    for sample in context.samples[: joined_output.MOST_SAMPLES]:
        with torch.no_grad():
            sizes.run(*to_torch(sample))
    changed = [
        node for tail, parts in ends if joined_output.are_unlike(map(sizes.peaks.__getitem__, parts)) for node in tail
    ]
    for node in changed:
        precision_marks.mark(node, "16a8w")
    return changed


def _ends(graph: Any) -> list[tuple[list[Any], list[Any]]]:
    """For each joined output: the nodes that only join and move it, and its parts."""
    ends = []
    for output in graph.output_node().all_input_nodes:
        tail, parts = _tail(output)
        if len(parts) > 1 and nodes.dtype(output) == torch.float32 and not any(map(precision_marks.read, tail)):
            ends.append((tail, parts))
    return ends


def _tail(node: Any) -> tuple[list[Any], list[Any]]:
    if nodes.short_operator(node) not in (*_JOINS, *_MOVES) or len(nodes.readers(node)) > 1:
        return [], [node]
    found = [_tail(other) for other in node.all_input_nodes if nodes.dtype(other)]
    parts = [part for _, own in found for part in own]
    # What moves a single part may as well have 8 bits.
    return ([node, *(each for tail, _ in found for each in tail)], parts) if len(parts) > 1 else ([], [node])


class _Sizes(torch.fx.Interpreter):  # type: ignore[misc]
    def __init__(self, module: Any, wanted: set[Any]) -> None:
        super().__init__(module)
        self._wanted = wanted
        self.peaks: dict[Any, float] = defaultdict(float)

    def run_node(self, node: Any) -> Any:
        value = super().run_node(node)
        if node in self._wanted and value.numel():
            self.peaks[node] = max(self.peaks[node], float(value.abs().max()))
        return value
