"""Post-training quantization of an ONNX model to QDQ form, with ONNX Runtime's rules for QNN."""

import math
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnxruntime.quantization import CalibrationMethod, QDQQuantizer, QuantType
from onnxruntime.quantization.calibrate import TensorsData
from onnxruntime.quantization.execution_providers.qnn import get_qnn_qdq_config
from onnxruntime.quantization.quant_utils import load_model_with_shape_infer

from hexforge_toolchain import calibration, layer_precisions
from hexforge_toolchain.formats.onnx import float_layers, indexed_graph, mends, nodes
from hexforge_toolchain.formats.onnx.lineage import Lineage
from hexforge_toolchain.formats.onnx.model import Model, find_all, needs_external_data
from hexforge_toolchain.formats.onnx.simulation import Simulation
from hexforge_toolchain.messages import Graph, Quantization
from hexforge_toolchain.refining.choice import refine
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
_LEVELS = {QuantType.QInt4: 7, QuantType.QInt8: 127, QuantType.QInt16: 32767}
# The first with 16-bit and 4-bit types. It also has LayerNormalization and Gelu.
_OPSET = 21
_SET_ASIDE = "hexforge.set_aside"


def quantize(graph: Graph, wanted: Quantization, step: Step) -> None:
    """Writes `quantized.onnx`, and `quantized.onnx.data` for a large model."""
    model = Model(graph)
    chosen = calibration.choose(graph, model.hints(), step)
    with tempfile.TemporaryDirectory() as folder:
        lineage, context = Lineage(model.proto.graph), Context(graph.name, wanted, step, chosen)
        prepare(model, context, Path(folder))
        mends.apply(model, graph.mends, context)
        assigned = layer_precisions.assign(lineage.layers(model.proto.graph), wanted.rules, ["fp16", *_TYPES])
        in_float = {name for name, own in assigned.items() if own == "fp16"}
        plan = Plan(model, assigned, _overrides(model.proto.graph, wanted.precision, assigned))
        PLAN_REWRITES.apply(plan, context)
        _add_shapes(model, Path(folder))
    step.set_stage("calibrating")
    simulation = _simulation(plan, wanted.precision, in_float)
    refine(simulation, context, are_real=bool(graph.samples))
    _require_finite_ranges(model.proto.graph, simulation, in_float)
    simulation.commit()
    step.set_stage("quantizing")
    quantized = _quantized(plan, wanted.precision, in_float, simulation)
    if in_float:
        float_layers.fence(quantized.graph(), in_float)
    quantized.save_model_to_file(step.outputs / "quantized.onnx", needs_external_data(quantized.graph()))


def _simulation(plan: Plan, precision: str, in_float: set[str]) -> Simulation:
    given = {name: settings[0]["quant_type"] for name, settings in plan.overrides.items()}
    levels = {name: _LEVELS[kind] for name, kind in given.items() if "axis" in plan.overrides[name][0]}

    def bits(name: str) -> int:
        return 16 if given.get(name, _TYPES[precision][0]) == QuantType.QUInt16 else 8

    return Simulation(plan.model, bits, levels, in_float)


def _quantized(plan: Plan, precision: str, in_float: set[str], simulation: Simulation) -> Any:
    """The QDQ model, in ONNX Runtime's wrapper."""
    for name, layer in simulation.by_weight.items():
        if layer.chosen_scales is not None:
            (settings,) = plan.overrides[name]
            zero = np.zeros((), np.int8)
            kept = {key: settings[key] for key in ("quant_type", "axis")}
            plan.overrides[name] = [{**kept, "scale": np.array(s), "zero_point": zero} for s in layer.scales().numpy()]
    config = get_qnn_qdq_config(
        plan.model.proto,
        None,
        activation_type=_TYPES[precision][0],
        weight_type=QuantType.QUInt8,
        init_overrides=plan.overrides,
        nodes_to_exclude=sorted(in_float),
    )
    ranges = {
        name: tuple(np.array(end, simulation.types[name]) for end in (owner.low, owner.high))
        for name, owner in simulation.owners.items()
    }
    quantizer = QDQQuantizer(
        plan.model.proto,
        config.per_channel,
        config.reduce_range,
        config.weight_type,
        config.activation_type,
        TensorsData(CalibrationMethod.MinMax, ranges),
        [],
        config.nodes_to_exclude,
        config.op_types_to_quantize,
        config.extra_options | plan.extra_options,
    )
    with indexed_graph.used_by(quantizer):
        quantizer.quantize_model()
    return quantizer.model


def prepare(model: Model, context: Context, scratch: Path) -> None:
    """Makes it the float model that is quantized."""
    BEFORE_FOLDING.apply(model, context)
    _upgrade(model)
    model.proto = model.folded(scratch)
    REWRITES.apply(model, context)


def _require_finite_ranges(graph: Any, simulation: Simulation, in_float: set[str]) -> None:
    quantized = {name for node in graph.node if node.name not in in_float for name in (*node.input, *node.output)}
    for node in graph.node:
        for owner in filter(None, map(simulation.owners.get, quantized.intersection(node.output))):
            if not math.isfinite(owner.high - owner.low):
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


def _add_shapes(model: Model, scratch: Path) -> None:
    """By way of a file, which takes a model of any size."""
    path = scratch / "prepared.onnx"
    onnx.save(model.proto, path, save_as_external_data=True)
    model.proto = load_model_with_shape_infer(path)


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
