"""Raises the fill value of an ONNX graph's attention masks. `attention_mask` says why."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np
import onnx
from onnx import numpy_helper

from hexforge_toolchain.attention_mask import HIGHEST_FILL

_PASSES_A_MASK_ON = {
    *("Add", "Mul", "Where", "Trilu", "Constant", "ConstantOfShape", "Cast", "CastLike", "Identity"),
    *("Reshape", "Flatten", "Expand", "Tile", "Unsqueeze", "Squeeze", "Slice", "Transpose", "Concat"),
}
_FLOATS = (onnx.TensorProto.FLOAT, onnx.TensorProto.FLOAT16, onnx.TensorProto.DOUBLE)


def clamp(graph: Any, fill: float) -> bool:
    """Returns whether the graph had such a mask. It must not be external data."""
    changed = False
    for tensor in constants_before_softmax(graph):
        if tensor.data_type not in _FLOATS:
            continue
        values = numpy_helper.to_array(tensor)
        low = (values <= HIGHEST_FILL) & (values != fill)
        if low.any():
            tensor.CopyFrom(numpy_helper.from_array(np.where(low, fill, values).astype(values.dtype), tensor.name))
            changed = True
    return changed


def before_softmax(graph: Any) -> set[str]:
    """The initializers and element-wise results whose values go to softmaxes and nowhere else."""
    # For each value, whether each of its uses leads only there.
    uses = defaultdict(list, {output.name: [False] for output in graph.output})
    found = set()
    for node in reversed(graph.node):
        passes_on = node.op_type in _PASSES_A_MASK_ON and all(uses[node.output[0]])
        if passes_on:
            found.add(node.output[0])
        for name in node.input:
            uses[name].append(passes_on or node.op_type in ("Softmax", "Shape"))
    return found | {tensor.name for tensor in graph.initializer if uses[tensor.name] and all(uses[tensor.name])}


def constants_before_softmax(graph: Any) -> Iterator[Any]:
    names = before_softmax(graph)
    for node in graph.node:
        if names.intersection(node.output):
            yield from (attribute.t for attribute in node.attribute if attribute.HasField("t"))
    yield from (tensor for tensor in graph.initializer if tensor.name in names)
