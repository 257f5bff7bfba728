"""A `Where`, a pooling of an input or a norm that the quantizer would leave in float  ->  the same, quantized"""

from collections import Counter
from typing import Any

import onnx

from hexforge_toolchain.rewrites.driver import Context
from hexforge_toolchain.rewrites.qdq.plan import Plan, is_for_older_htp

REASON = "The quantizer leaves some nodes in float, and an older HTP may have no float at all."
# The quantizer passes over these unless their input is quantized already.
_FOLLOWERS = ("AveragePool", "MaxPool", "Resize", "TopK")
_MOVES = ("Reshape", "Transpose", "Squeeze", "Unsqueeze", "Flatten", "Slice", "Split", "Gather", "Cast")
_NORMS = ("LayerNormalization", "InstanceNormalization", "BatchNormalization")


def applies(plan: Plan, context: Context) -> bool:
    return is_for_older_htp(plan, context) and "fp16" not in plan.precisions.values()


def apply(plan: Plan, _context: Context) -> list[Any]:
    passed_over = _passed_over(plan.graph)
    if passed_over:
        plan.extra_options["ForceQuantizeNoInputCheck"] = True
    return [*passed_over, *_give_norms_their_own_weights(plan.graph)]


def _passed_over(graph: Any) -> list[Any]:
    unquantized = {tensor.name for tensor in (*graph.input, *graph.initializer)}
    floats = {tensor.name for tensor in graph.initializer if tensor.data_type == onnx.TensorProto.FLOAT}
    found = []
    for node in graph.node:
        if node.op_type in _MOVES and (node.op_type == "Cast" or node.input[0] in unquantized):
            unquantized.update(node.output)
        elif (node.op_type in _FOLLOWERS and node.input[0] in unquantized) or (
            node.op_type == "Where" and floats.intersection(node.input)
        ):
            found.append(node)
    return found


def _give_norms_their_own_weights(graph: Any) -> list[Any]:
    """Exporters store equal tensors once, and each is then quantized to suit only one of its readers."""
    stored = {tensor.name: tensor for tensor in graph.initializer}
    readers = Counter(name for node in graph.node for name in node.input if name in stored)
    sharing = [node for node in graph.node if node.op_type in _NORMS and any(readers[name] > 1 for name in node.input)]
    for node in sharing:
        for place, name in enumerate(node.input):
            if readers[name] > 1:
                copy = graph.initializer.add()
                copy.CopyFrom(stored[name])
                copy.name = node.input[place] = f"{name}_{node.output[0]}_{place}"
    return sharing
