"""A call of a function that the model defines  ->  that function's nodes"""

from typing import Any

from onnx import inliner

from hexforge_toolchain.formats.onnx import nodes
from hexforge_toolchain.formats.onnx.model import Model
from hexforge_toolchain.rewrites.driver import Context

REASON = "Other rewrites do not look inside a model's own functions, and quantizing below opset 21 loses them."


def applies(model: Model, _context: Context) -> bool:
    return bool(model.proto.functions)


def apply(model: Model, _context: Context) -> list[Any]:
    defined = {(function.domain, function.name) for function in model.proto.functions}
    calls = [node for node in model.proto.graph.node if (node.domain, node.op_type) in defined]
    try:
        model.proto = inliner.inline_local_functions(model.proto)
    except Exception as error:
        print(f"[hexforge] The model's functions stay as they are: {error!r}", flush=True)
        return []
    nodes.name_all(model.proto.graph)
    return calls
