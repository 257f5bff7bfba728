"""Post-training quantization of an ONNX model to QDQ form."""

import math
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from onnxruntime.quantization import QuantType

from hexforge_toolchain import calibration, layer_precisions
from hexforge_toolchain.formats.onnx import encoded, mends, nodes, qdq, wiring
from hexforge_toolchain.formats.onnx.lineage import Lineage
from hexforge_toolchain.formats.onnx.model import Model
from hexforge_toolchain.formats.onnx.simulation import Simulation
from hexforge_toolchain.messages import Graph, Quantization
from hexforge_toolchain.mixing.simulated import Simulated
from hexforge_toolchain.refining.choice import refine
from hexforge_toolchain.rewrites.driver import Context
from hexforge_toolchain.rewrites.onnx import BEFORE_FOLDING, REWRITES
from hexforge_toolchain.rewrites.qdq import AFTER_REFINING, PLAN_REWRITES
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


def quantize(graph: Graph, wanted: Quantization, step: Step) -> None:
    if graph.encodings:
        return encoded.quantize(graph, graph.encodings, step)
    plan, simulation, simulated = _planned(graph, wanted, step)
    simulated.report(wanted)
    step.set_stage("calibrating")
    refine(simulation, simulated.context, graph)
    _require_finite_ranges(plan.graph, simulation, _in_float(plan))
    simulation.commit()
    step.set_stage("quantizing")
    for name, layer in simulation.by_weight.items():
        if layer.refined:
            kept = {key: plan.overrides[name][0][key] for key in ("quant_type", "axis")} | {
                "zero_point": np.zeros((), np.int8)
            }
            plan.overrides[name] = [{**kept, "scale": np.array(scale)} for scale in layer.refined.scales.numpy()]
    plan.finest.update(simulation.wiring.owners)
    plan.finest.update({name: other for name, other in simulation.wiring.converted.items() if other.bits == 16})
    AFTER_REFINING.apply(plan, simulated.context)
    ranges, converted = (
        {name: (encoding.low, encoding.high) for name, encoding in each.items()}
        for each in (simulation.wiring.owners, simulation.wiring.converted)
    )
    qdq.write(plan, _TYPES[wanted.precision][0], _in_float(plan), ranges, converted, step.outputs)


def simulate(graph: Graph, wanted: Quantization, step: Step) -> Simulated:
    return _planned(graph, wanted, step)[2]


def _planned(graph: Graph, wanted: Quantization, step: Step) -> tuple[Plan, Simulation, Simulated]:
    model = Model(graph)
    chosen = calibration.choose(graph, model.hints(), step)
    with tempfile.TemporaryDirectory() as folder:
        lineage, context = Lineage(model.proto.graph), Context(graph.name, wanted, step, chosen)
        prepare(model, context, Path(folder))
        mends.apply(model, graph.mends, context)
        layers = lineage.layers(model.proto.graph)
        plan = Plan(model, layer_precisions.assign(layers, wanted.rules, ["fp16", *_TYPES]), {})
        qdq.add_shapes(model, Path(folder))
    plan.overrides.update(_overrides(plan.graph, wanted.precision, plan.precisions))
    PLAN_REWRITES.apply(plan, context)
    given = {name: settings[0]["quant_type"] for name, settings in plan.overrides.items()}
    levels = {name: _LEVELS[kind] for name, kind in given.items() if "axis" in plan.overrides[name][0]}

    def bits(name: str) -> int:
        return 16 if given.get(name, _TYPES[wanted.precision][0]) == QuantType.QUInt16 else 8

    simulation = Simulation(model, bits, levels, _in_float(plan), is_older_htp=bool(wanted.htp_version))
    return plan, simulation, Simulated(simulation, layers, context)


def _in_float(plan: Plan) -> set[str]:
    return {name for name, precision in plan.precisions.items() if precision == "fp16"}


def prepare(model: Model, context: Context, scratch: Path) -> None:
    """Makes it the float model that is quantized."""
    BEFORE_FOLDING.apply(model, context)
    qdq.upgrade(model)
    model.proto = model.folded(scratch)
    REWRITES.apply(model, context)


def _require_finite_ranges(graph: Any, simulation: Simulation, in_float: set[str]) -> None:
    quantized = {name for node in graph.node if node.name not in in_float for name in (*node.input, *node.output)}
    for node in graph.node:
        for owner in filter(None, map(simulation.wiring.owners.get, quantized.intersection(node.output))):
            if not math.isfinite(owner.high - owner.low):
                raise calibration.range_not_finite(node.op_type, nodes.source(node))


def _overrides(graph: Any, precision: str, assigned: dict[str, str]) -> dict[str, list[dict[str, Any]]]:
    weights = {tensor.name: tensor for tensor in graph.initializer}
    overrides: dict[str, list[dict[str, Any]]] = {}
    # These are first rounded for their readers.
    unrounded = wiring.computed_floats(graph).keys() - {
        name for node in graph.node if assigned.get(node.name) != "fp16" for name in node.output
    }
    for node in graph.node:
        wanted = assigned.get(node.name, precision)
        if wanted == "fp16":
            continue
        activation_type, weight_type = _TYPES[wanted]
        weight = weights.get(node.input[1]) if len(node.input) > 1 else None
        if weight is not None and (axis := qdq.channel_axis(node, weight)) is not None:
            overrides[weight.name] = [{"quant_type": weight_type, "symmetric": True, "axis": axis}]
        if activation_type != _TYPES[precision][0]:
            overrides |= {name: [{"quant_type": activation_type}] for name in node.output}
            if activation_type == QuantType.QUInt16:
                overrides |= {name: [{"quant_type": activation_type}] for name in node.input if name in unrounded}
    return overrides
