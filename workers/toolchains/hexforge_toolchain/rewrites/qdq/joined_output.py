"""An output Concat(boxes, scores) in 8 bits  ->  the same in 16, each part with its own range up to there"""

from collections import Counter
from typing import Any

import numpy as np
from onnxruntime.quantization import QuantType

from hexforge_toolchain.formats.onnx import nodes
from hexforge_toolchain.rewrites import joined_output
from hexforge_toolchain.rewrites.driver import Context
from hexforge_toolchain.rewrites.qdq.plan import Plan

REASON = joined_output.REASON
_MOVES = ("Reshape", "Flatten", "Transpose", "Squeeze", "Unsqueeze", "Identity")


def applies(plan: Plan, context: Context) -> bool:
    return context.settings.precision == "8a8w" and any(node.op_type == "Concat" for node in plan.graph.node)


def apply(plan: Plan, context: Context) -> list[Any]:
    producers = {name: node for node in plan.graph.node for name in node.output}
    reads = Counter(name for node in plan.graph.node for name in nodes.reads(node))

    def split(name: str, readers: int) -> tuple[list[Any], list[str]]:
        """The nodes that only join and move it, and its parts."""
        node = producers.get(name)
        if not node or node.op_type not in ("Concat", *_MOVES) or reads[name] > readers:
            return [], [name]
        found = [split(other, 1) for other in (node.input if node.op_type == "Concat" else node.input[:1])]
        parts = [part for _, own in found for part in own]
        return ([node, *(each for tail, _ in found for each in tail)], parts) if len(parts) > 1 else ([], [name])

    changed = []
    for tail, parts in (split(output.name, 0) for output in plan.graph.output):
        if tail and not any(node.name in plan.precisions for node in tail):
            found = plan.model.values(parts, context.samples[: joined_output.MOST_SAMPLES])
            peaks = np.max([[np.abs(part).max(initial=0) for part in each] for each in found], 0)
            if found[0][0].dtype.kind == "f" and joined_output.are_unlike(peaks):
                plan.overrides.update({node.output[0]: [{"quant_type": QuantType.QUInt16}] for node in tail})
                changed += tail
    return changed
