"""Post-training quantization of an ONNX model to QDQ form, with ONNX Runtime's rules for QNN."""

import math
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import onnx
from onnxruntime import quantization
from onnxruntime.quantization import QuantType
from onnxruntime.quantization.execution_providers.qnn import get_qnn_qdq_config

from hexforge_toolchain import calibration, layer_precisions, samples
from hexforge_toolchain.formats.onnx import float_layers, mends, nodes
from hexforge_toolchain.formats.onnx.lineage import Lineage
from hexforge_toolchain.formats.onnx.model import Model, find_all
from hexforge_toolchain.messages import Graph, Quantization
from hexforge_toolchain.rewrites.driver import Context
from hexforge_toolchain.rewrites.onnx import BEFORE_FOLDING, REWRITES
from hexforge_toolchain.rewrites.qdq import PLAN_REWRITES
from hexforge_toolchain.rewrites.qdq.plan import Plan
from hexforge_toolchain.step import Step

# The types of activations, and of the weights of convolutions and matrix products.
_TYPES = {
    "8a8w": (QuantType.QUInt8, QuantType.QInt8),
    "16a8w": (QuantType.QUInt16, QuantType.QInt8),
    "16a16w": (QuantType.QUInt16, QuantType.QInt16),
    "16a4w": (QuantType.QUInt16, QuantType.QInt4),
}
# The first with 16-bit and 4-bit types. It also has LayerNormalization and Gelu.
_OPSET = 21
_SET_ASIDE = "hexforge.set_aside"
# Weights that could bring a file near protobuf's limit of 2 GiB stay outside it.
_LARGEST_INLINE_BYTES = 1 << 30


class _Feeds:
    """ONNX Runtime's CalibrationDataReader."""

    def __init__(self, feeds: Iterator[dict[str, samples.Array]]) -> None:
        self._feeds = feeds

    def get_next(self) -> dict[str, samples.Array] | None:
        return next(self._feeds, None)


def quantize(graph: Graph, wanted: Quantization, step: Step) -> None:
    """Writes `quantized.onnx`, and `quantized.onnx.data` for a large model."""
    precision, rules, path = wanted.precision, wanted.rules, step.outputs / "quantized.onnx"
    model = Model(graph)
    chosen = calibration.choose(graph, model.hints(), step)
    feeds = _Feeds(map(model.feed, chosen))
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        lineage, context = Lineage(model.proto.graph), Context(graph.name, wanted, step, chosen)
        prepare(model, context, scratch)
        mends.apply(model, graph.mends, context)
        assigned = layer_precisions.assign(lineage.layers(model.proto.graph), rules, ["fp16", *_TYPES])
        in_float = {name for name, own in assigned.items() if own == "fp16"}
        prepared = scratch / "prepared.onnx"
        plan = Plan(model.proto.graph, assigned, _overrides(model.proto.graph, precision, assigned))
        PLAN_REWRITES.apply(plan, context)
        onnx.save(model.proto, prepared, save_as_external_data=True)
        config = get_qnn_qdq_config(
            _with_shapes(prepared),
            feeds,
            activation_type=_TYPES[precision][0],
            weight_type=QuantType.QUInt8,
            init_overrides=plan.overrides,
            nodes_to_exclude=sorted(in_float),
        )
        config.extra_options |= plan.extra_options
        config.use_external_data_format = (scratch / "folded.data").exists() and (
            (scratch / "folded.data").stat().st_size > _LARGEST_INLINE_BYTES
        )
        step.set_stage("calibrating")
        quantization.quantize(prepared, path, config)
    quantized = onnx.load(path, load_external_data=False)
    _require_finite_ranges(quantized.graph)
    if in_float:
        float_layers.fence(quantized.graph, in_float)
        onnx.save(quantized, path)


def prepare(model: Model, context: Context, scratch: Path) -> None:
    """Makes it the float model that is quantized."""
    BEFORE_FOLDING.apply(model, context)
    _upgrade(model)
    model.proto = model.folded(scratch)
    REWRITES.apply(model, context)


def _require_finite_ranges(graph: Any) -> None:
    scalars = {tensor.name: tensor for tensor in graph.initializer if not tensor.dims}
    scales = {node.input[0]: node.input[1] for node in graph.node if node.op_type == "QuantizeLinear"}
    for node in graph.node:
        for scale in filter(None, (scalars.get(scales.get(output)) for output in node.output)):
            if not math.isfinite(onnx.numpy_helper.to_array(scale)):
                raise calibration.range_not_finite(node.op_type, nodes.source(node))


def _upgrade(model: Model) -> None:
    if nodes.opset(model.proto) >= _OPSET:
        return
    # The converter refuses the operators that ONNX Runtime has put among ONNX's own, but passes over other domains.
    for node in find_all(model.proto, onnx.NodeProto):
        if not node.domain and not onnx.defs.has(node.op_type):
            node.domain = _SET_ASIDE
    model.proto.opset_import.add(domain=_SET_ASIDE, version=1)
    model.proto = onnx.version_converter.convert_version(model.proto, _OPSET)
    model.proto.ir_version = max(model.proto.ir_version, 10)
    model.proto.opset_import.remove(onnx.helper.make_opsetid(_SET_ASIDE, 1))
    for node in find_all(model.proto, onnx.NodeProto):
        if node.domain == _SET_ASIDE:
            node.domain = ""


def _with_shapes(path: Path) -> Any:
    return onnx.shape_inference.infer_shapes(onnx.load(path, load_external_data=False))


def _channel_axis(node: Any, weight: Any) -> int | None:
    """The axis of a weight's output channels, for the operators whose weights take the precision's weight type."""
    if node.op_type == "Gemm":
        return 0 if nodes.attribute(node, "transB", 0) else 1
    if node.op_type == "MatMul":
        return 1 if len(weight.dims) == 2 else None
    return {"Conv": 0, "ConvTranspose": 1}.get(node.op_type)


def _overrides(graph: Any, precision: str, assigned: dict[str, str]) -> dict[str, list[dict[str, Any]]]:
    weights = {tensor.name: tensor for tensor in graph.initializer}
    overrides: dict[str, list[dict[str, Any]]] = {}
    for node in graph.node:
        wanted = assigned.get(node.name, precision)
        if wanted == "fp16":
            continue
        activation_type, weight_type = _TYPES[wanted]
        weight = weights.get(node.input[1]) if len(node.input) > 1 else None
        if weight is not None and (axis := _channel_axis(node, weight)) is not None:
            overrides[weight.name] = [{"quant_type": weight_type, "symmetric": True, "axis": axis}]
        if activation_type != _TYPES[precision][0]:
            overrides[node.output[0]] = [{"quant_type": activation_type}]
    return overrides
