"""Has ONNX Runtime's quantizer write a model's QDQ form, by its rules for QNN."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnxruntime.quantization import CalibrationMethod, QDQQuantizer, QuantType
from onnxruntime.quantization.calibrate import TensorsData
from onnxruntime.quantization.execution_providers.qnn import get_qnn_qdq_config
from onnxruntime.quantization.quant_utils import load_model_with_shape_infer

from hexforge_toolchain.formats.onnx import float_layers, indexed_graph, nodes, wiring
from hexforge_toolchain.formats.onnx.model import Model, find_all, needs_external_data
from hexforge_toolchain.rewrites.qdq.plan import Plan

Range = tuple[float, float]
# The first with 16-bit and 4-bit types. It also has LayerNormalization and Gelu.
_OPSET = 21
_SET_ASIDE = "hexforge.set_aside"


def write(
    plan: Plan,
    activation_type: Any,
    in_float: set[str],
    ranges: Mapping[str, Range],
    converted: Mapping[str, Range],
    folder: Path,
) -> None:
    """Writes `quantized.onnx`, and `quantized.onnx.data` for a large model.

    `ranges` has every computed float tensor. `converted` has those that some readers take with other bits.
    """
    types = wiring.computed_floats(plan.graph)
    quantized = [node for node in plan.graph.node if node.name not in in_float]
    kinds = {node.name: _type_of(plan, node.output[0], activation_type) for node in quantized}
    # The type of a result that is no float only says how its node reads.
    for name in (name for node in plan.graph.node for name in node.output if name not in types):
        plan.overrides.pop(name, None)
    _type_constants(plan, kinds, activation_type)
    for node in quantized:
        for name in filter(ranges.__contains__, node.input):
            if (own := _type_of(plan, name, activation_type)) != kinds[node.name]:
                settings = plan.overrides.setdefault(name, [{"quant_type": own}])[0]
                convert = settings.setdefault("convert", {"quant_type": kinds[node.name], "recv_nodes": set()})
                convert["recv_nodes"].add(node.name)
    config = get_qnn_qdq_config(
        plan.model.proto,
        None,
        activation_type=activation_type,
        weight_type=QuantType.QUInt8,
        init_overrides=plan.overrides,
        nodes_to_exclude=sorted(in_float),
        # It would give a node's type to all that read its result.
        add_qtype_converts=False,
    )
    for name, (settings, *_) in config.extra_options["TensorQuantOverrides"].items():
        if name in converted and "scale" not in settings.get("convert", ["scale"]):
            settings["convert"]["rmin"], settings["convert"]["rmax"] = (
                np.array(e, types[name]) for e in converted[name]
            )
    ends = {name: tuple(np.array(end, types[name]) for end in own) for name, own in ranges.items()}
    quantizer = QDQQuantizer(
        plan.model.proto,
        config.per_channel,
        config.reduce_range,
        config.weight_type,
        config.activation_type,
        TensorsData(CalibrationMethod.MinMax, ends),
        [],
        config.nodes_to_exclude,
        config.op_types_to_quantize,
        config.extra_options | plan.extra_options,
    )
    with indexed_graph.used_by(quantizer):
        quantizer.quantize_model()
    if in_float:
        float_layers.fence(quantizer.model.graph(), in_float)
    quantizer.model.save_model_to_file(folder / "quantized.onnx", needs_external_data(quantizer.model.graph()))


def _type_of(plan: Plan, tensor: str, default: Any) -> Any:
    return plan.overrides.get(tensor, [{}])[0].get("quant_type", default)


def _type_constants(plan: Plan, kinds: dict[str, Any], default: Any) -> None:
    """The quantizer gives a stored operand the model's type, and the provider takes only that of its node."""
    stored = {tensor.name: tensor for tensor in plan.graph.initializer if tensor.data_type in wiring.FLOATS}
    others = []
    for node in plan.graph.node:
        if (kind := kinds.get(node.name, default)) != default and node.op_type in wiring.WITH_CONSTANTS:
            others += [(node, place, kind) for place, name in enumerate(node.input) if name in stored]
    for node, place, kind in others:
        if (name := node.input[place]) in plan.overrides:
            continue
        node.input[place] = own = f"{name}_{kind.name}"
        if own not in plan.overrides:
            plan.graph.initializer.append(stored[name])
            plan.graph.initializer[-1].name = own
            plan.overrides[own] = [{"quant_type": kind}]


def upgrade(model: Model) -> None:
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


def add_shapes(model: Model, scratch: Path) -> None:
    """By way of a file, which takes a model of any size."""
    path = scratch / "prepared.onnx"
    onnx.save(model.proto, path, save_as_external_data=True)
    model.proto = load_model_with_shape_infer(path)


def channel_axis(node: Any, weight: Any) -> int | None:
    """The axis of a weight's output channels, for the operators whose weights take the precision's weight type."""
    if node.op_type == "Gemm":
        return 0 if nodes.attribute(node, "transB", 0) else 1
    if node.op_type == "MatMul":
        return 1 if len(weight.dims) == 2 else None
    return {"Conv": 0, "ConvTranspose": 1}.get(node.op_type)
