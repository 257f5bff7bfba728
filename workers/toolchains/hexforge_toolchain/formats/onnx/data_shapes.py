"""Finds the shapes that depend on the data, in a graph whose inputs have fixed shapes."""

from typing import Any

import onnx

from hexforge_toolchain import data_shapes
from hexforge_toolchain.formats.onnx import nodes

# By operator: the inputs whose values decide the shape of its result.
_SIZED_BY = {
    **dict.fromkeys(("NonZero", "Unique", "ConstantOfShape"), (0,)),
    **dict.fromkeys(("Compress", "Reshape", "Expand", "Tile", "TopK", "Pad", "OneHot", "Split", "Upsample"), (1,)),
    "Range": (0, 1, 2),
    "Resize": (2, 3),
    "Slice": (1, 2, 3, 4),
    "NonMaxSuppression": (0, 1, 2, 3, 4),
}
_SELECTS = ("NonZero", "Unique", "Compress", "NonMaxSuppression")
_SHAPED_AS_FIRST = ("Scatter", "ScatterElements", "ScatterND", "CastLike")


def reasons(proto: Any) -> dict[str, str]:
    """By name, for each node that has such a shape."""
    fixed = _fixed(proto)
    varying = {value.name for value in proto.graph.input}
    # By tensor, the node that decides its shape; and its values, if those are worked out from such a shape.
    sizers: dict[str, str] = {}
    counted: dict[str, str] = {}
    found = {}
    for node in proto.graph.node:
        read, results = list(nodes.reads(node)), [name for name in node.output if name]
        if node.op_type in ("Shape", "Size"):
            counted |= dict.fromkeys(results, sizers[read[0]]) if read[0] in sizers else {}
        else:
            if varying.intersection(read) or node.op_type in nodes.RANDOM:
                varying.update(results)
            elif counter := _first(counted, read):
                counted |= dict.fromkeys(results, counter)
            sizes = [name for index, name in enumerate(node.input) if index in _SIZED_BY.get(node.op_type, ())]
            sizer = _first(sizers, read[:1] if node.op_type in _SHAPED_AS_FIRST else read) or _first(counted, sizes)
            if not sizer and varying.intersection(read if _holds_a_selection(node) else sizes):
                sizer = node.name
            sizers |= {name: sizer for name in results if sizer and name not in fixed}
        if _first(sizers, [*read, *results]):
            found[node.name] = data_shapes.FOLLOWS
    outputs = [sizers[output.name] for output in proto.graph.output if output.name in sizers]
    found |= dict.fromkeys(sizers.values(), data_shapes.SIZES_ITS_RESULT)
    return found | dict.fromkeys(outputs, data_shapes.SIZES_AN_OUTPUT)


def _first(by_tensor: dict[str, str], names: list[str]) -> str:
    return next((by_tensor[name] for name in names if name in by_tensor), "")


def _holds_a_selection(node: Any) -> bool:
    inner = [inner for attribute in node.attribute for inner in attribute.g.node]
    return any(each.op_type in _SELECTS or _holds_a_selection(each) for each in inner)


def _fixed(proto: Any) -> set[str]:
    """The tensors that have one shape whatever they come from, such as the sum of a selection."""
    graph = onnx.shape_inference.infer_shapes(proto, data_prop=True).graph
    types = {value.name: value.type.tensor_type for value in (*graph.value_info, *graph.output)}
    shapes = {name: tensor.shape for name, tensor in types.items() if tensor.HasField("shape")}
    return {name for name, shape in shapes.items() if all(size.HasField("dim_value") for size in shape.dim)}
