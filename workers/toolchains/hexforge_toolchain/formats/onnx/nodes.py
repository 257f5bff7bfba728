"""Says what a node of an ONNX graph is, and where it comes from."""

import math
import re
from collections.abc import Iterator
from typing import Any

import onnx

from hexforge_toolchain.messages import Origin
from hexforge_toolchain.source_line import source_line

CONVERSIONS = ("QuantizeLinear", "DequantizeLinear")
RANDOM = ("RandomNormal", "RandomNormalLike", "RandomUniform", "RandomUniformLike", "Bernoulli", "Multinomial")


def attribute(node: Any, name: str, default: Any = None) -> Any:
    return next((onnx.helper.get_attribute_value(found) for found in node.attribute if found.name == name), default)


def reads(node: Any) -> Iterator[str]:
    """The names of its inputs, and of all that its subgraphs read."""
    yield from filter(None, node.input)
    for each in node.attribute:
        yield from (output.name for output in each.g.output)
        for inner in each.g.node:
            yield from reads(inner)


def stored(graph: Any) -> dict[str, Any]:
    """The tensor of each initializer and Constant, or None for a constant that is written another way."""
    tensors = {tensor.name: tensor for tensor in graph.initializer}
    return tensors | {node.output[0]: attribute(node, "value") for node in graph.node if node.op_type == "Constant"}


def opset(proto: Any) -> int:
    """The version of a model's standard operators, or the newest if it has none."""
    versions = (each.version for each in proto.opset_import if each.domain in ("", "ai.onnx"))
    return int(next(versions, onnx.defs.onnx_opset_version()))


def name_all(graph: Any) -> None:
    """Names the nodes that have no name after their first output, so that reports and rules can refer to them."""
    for node in graph.node:
        if not node.name:
            node.name = f"{node.op_type}_{node.output[0] if node.output else ''}"


def source(node: Any) -> str:
    """`file:line`, where PyTorch's exporter has recorded it."""
    return source_line(_metadata(node, "pkg.torch.onnx.stack_trace"))


def module_paths(node: Any) -> list[str]:
    """The modules that the node is inside, as either of PyTorch's exporters records them."""
    # A Python list, from the root module's empty path to the node's own name.
    scopes = re.findall(r"'([^']*)'", _metadata(node, "pkg.torch.onnx.name_scopes"))[1:-1]
    if not node.name.startswith("/"):
        return scopes
    # `/layer1/layer1.0/conv1/Conv` is in `layer1.0.conv1`: an item of a list repeats the list's name.
    parts = node.name.split("/")[1:-1]
    kept = [part for part, after in zip(parts, [*parts[1:], ""], strict=False) if not after.startswith(f"{part}.")]
    return [*scopes, ".".join(kept)]


def origin(node: Any) -> Origin:
    return Origin(node.op_type, next(reversed(module_paths(node)), ""), source(node))


def _metadata(node: Any, key: str) -> str:
    return next((entry.value for entry in node.metadata_props if entry.key == key), "")


def multiply_adds(node: Any, shapes: list[list[int]], size: int) -> int:
    """From the shapes of its inputs, and the elements of its result."""
    first, second = [*shapes, [], []][:2]
    counts = {
        "Conv": size * math.prod(second[1:]),
        "ConvTranspose": math.prod(first) * math.prod(second[1:]),
        "MatMul": size * math.prod(first[-1:]),
        "Gemm": size * math.prod(first[:1] if attribute(node, "transA") else first[1:]),
    }
    return counts.get(node.op_type, 0)
