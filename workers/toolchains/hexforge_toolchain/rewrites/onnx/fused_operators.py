"""x * (1 + Erf(x / sqrt(2))) / 2  ->  Gelu(x), and the steps of a layer norm  ->  LayerNormalization(x)"""

from typing import Any

from onnxruntime.quantization.fusions import FusionGelu, FusionLayerNormalization
from onnxruntime.quantization.onnx_model import ONNXModel

from hexforge_toolchain.formats.onnx import nodes
from hexforge_toolchain.formats.onnx.model import Model
from hexforge_toolchain.rewrites.driver import Context

REASON = "QNN has no Erf, and a layer norm that is quantized step by step loses its accuracy."


def applies(_model: Model, context: Context) -> bool:
    return context.settings.precision != "fp16"


def apply(model: Model, _context: Context) -> list[Any]:
    before = {node.name for node in model.proto.graph.node}
    editable = ONNXModel(model.proto)
    FusionGelu(editable).apply()
    FusionLayerNormalization(editable).apply()
    editable.topological_sort()
    nodes.name_all(model.proto.graph)
    return [node for node in model.proto.graph.node if node.name not in before]
