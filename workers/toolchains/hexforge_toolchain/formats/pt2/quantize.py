"""Post-training quantization of a `.pt2`, with the rules of ExecuTorch's Qualcomm backend."""

import functools
from typing import Any

import torch
from executorch.backends.qualcomm.quantizer.quantizer import ModuleQConfig, QnnQuantizer, QuantDtype
from executorch.backends.qualcomm.serialization.qc_schema import QcomChipset, QnnExecuTorchBackendType
from torch.fx.graph_module import _del_attr, _get_attr
from torchao.quantization.pt2e import MinMaxObserver, PerChannelMinMaxObserver
from torchao.quantization.pt2e.quantize_pt2e import convert_pt2e, prepare_pt2e
from torchao.quantization.pt2e.quantizer.quantizer import Q_ANNOTATION_KEY

from hexforge_toolchain import calibration
from hexforge_toolchain.formats.pt2 import (
    archive,
    float_layers,
    lineage,
    mends,
    nodes,
    precision_marks,
    ranges,
    simulation,
    state,
    true_rms_norms,
)
from hexforge_toolchain.formats.pt2.model import Model, to_torch
from hexforge_toolchain.messages import Graph, Quantization
from hexforge_toolchain.mixing.simulated import Simulated
from hexforge_toolchain.refining.choice import refine
from hexforge_toolchain.rewrites.driver import Context
from hexforge_toolchain.rewrites.encodings import AFTER_ANNOTATION
from hexforge_toolchain.rewrites.fx import AFTER_CALIBRATION, REWRITES
from hexforge_toolchain.step import Step

# How many input channels share a scale in 16a4w_block.
_BLOCK = 32
# Half of int32, which leaves the other half to the sum of products.
_LARGEST_BIAS = 2**30
_FOR_LPAI = {"backend": QnnExecuTorchBackendType.kLpaiBackend, "soc_model": QcomChipset.SM8850}


def simulate(graph: Graph, wanted: Quantization, step: Step) -> Simulated | None:
    """None for a model that each run changes."""
    return _calibrated(Model(graph), graph, wanted, step)[1]


def _calibrated(model: Model, graph: Graph, wanted: Quantization, step: Step) -> tuple[Any, Simulated | None, Context]:
    chosen = calibration.choose(graph, model.hints(), step)
    module = model.editable()
    lineage.mark(module.graph)
    layers = precision_marks.write(module.graph, wanted.rules)
    context = Context(graph.name, wanted, step, chosen)
    REWRITES.apply(module, context)
    mends.apply(module, graph.mends, context)
    with state.restored(module):
        observed = prepare_pt2e(module, _Quantizer(context, lpai=wanted.backend == "BACKEND_LPAI"))
        step.set_stage("calibrating")
        with torch.no_grad():
            for sample in chosen:
                observed(*to_torch(sample))
        ranges.require_finite(observed, chosen)
    if simulation.has_state(observed):
        return observed, None, context
    return (
        observed,
        Simulated(simulation.Simulation(observed, is_older_htp=bool(wanted.htp_version)), layers, context),
        context,
    )


def quantize(graph: Graph, wanted: Quantization, step: Step) -> None:
    """Writes `quantized.pt2`."""
    model = Model(graph)
    observed, simulated, context = _calibrated(model, graph, wanted, step)
    if simulated:
        simulated.report(wanted)
        if not wanted.no_repair:
            refine(simulated.simulation, context, graph)
            simulated.simulation.commit()
    step.set_stage("quantizing")
    AFTER_CALIBRATION.apply(observed, context)
    _make_room_for_biases(observed)
    _keep_off_the_end_of_int32(observed)
    # Its search for constants runs what depends on stored tensors alone, such as a counter's step.
    with state.restored(observed):
        converted = convert_pt2e(observed)
    drop_float_weights(converted)
    _quantize_inputs_once(converted)
    float_layers.fence(converted, lambda node: precision_marks.read(node) == "fp16")
    archive.save(model.export(converted), model.output_names(), step.outputs / "quantized.pt2")


def _make_room_for_biases(observed: Any) -> None:
    """A bias is an int32 in units of input scale times weight scale. Where it would overflow, widens the weight's."""
    for node in nodes.calls(observed.graph):
        operands = [arg for arg in node.args[:3] if isinstance(arg, torch.fx.Node) and arg.op == "call_module"]
        if len(operands) < 3 or operands[2].args[0].op != "get_attr":
            continue
        activation, weight, _ = (observed.get_submodule(operand.target) for operand in operands)
        bias = _get_attr(observed, operands[2].args[0].target).detach()
        if isinstance(weight, PerChannelMinMaxObserver) and weight.max_val.shape == bias.shape:
            least_scale = bias.abs() / (activation.calculate_qparams()[0] * _LARGEST_BIAS)
            weight.max_val.copy_(torch.maximum(weight.max_val, least_scale * weight.quant_max))


def _keep_off_the_end_of_int32(observed: Any) -> None:
    """A norm's bias fills an int32. float32 rounds its largest value up to 2^31, which would turn negative."""
    for observer in observed.modules():
        if isinstance(observer, MinMaxObserver) and observer.quant_max > _LARGEST_BIAS:
            observer.min_val, observer.max_val = observer.min_val * 2, observer.max_val * 2


def drop_float_weights(converted: Any) -> None:
    """They stay in the module when their quantized copies replace them, and would be most of the file."""
    used = {node.target for node in converted.graph.find_nodes(op="get_attr") if node.users}
    converted.graph.eliminate_dead_code()
    converted.recompile()
    for name, _ in list(converted.named_parameters(remove_duplicate=False)):
        if name not in used:
            _del_attr(converted, name)


def _quantize_inputs_once(converted: Any) -> None:
    """ExecuTorch keeps one encoding for an input. Layers that want another get it by way of the finest."""
    for placeholder in converted.graph.find_nodes(op="placeholder"):
        encodings = [user for user in placeholder.users if nodes.short_operator(user) == "quantize_per_tensor"]
        if len(encodings) < 2:
            continue
        finest = min(encodings, key=lambda node: node.args[1])
        decoded = next(iter(finest.users))
        placeholder.append(finest)
        finest.append(decoded)
        # ExecuTorch takes a dequantize node to feed either layers or other encodings.
        with converted.graph.inserting_after(decoded):
            for_others = converted.graph.node_copy(decoded)
        for other in encodings:
            if other is not finest:
                other.replace_input_with(placeholder, for_others)
    converted.recompile()


@functools.cache
def _config(precision: str, block_shape: tuple[int, ...] | None, *, lpai: bool) -> Any:
    """ExecuTorch writes a layer's block shape into its config, so layers share one only if they share that."""
    return ModuleQConfig(
        QuantDtype[f"use_{precision}"],
        is_conv_per_channel=True,
        # ExecuTorch's own recipe for the LPAI gives a linear layer one scale.
        is_linear_per_channel=not lpai,
        act_observer=MinMaxObserver,
    )


class _Quantizer(QnnQuantizer):  # type: ignore[misc]
    """The SoC that the base class assumes only feeds checks. What an older one lacks is left to a rewrite."""

    def __init__(self, context: Context, *, lpai: bool) -> None:
        super().__init__(**(_FOR_LPAI if lpai else {}))
        true_rms_norms.require()
        self._lpai = lpai
        self._context = context

    def annotate(self, model: Any) -> Any:
        calls = nodes.calls(model.graph)
        self.add_discard_nodes([node.name for node in calls if precision_marks.read(node) == "fp16"])
        blocked = [node for node in calls if self._precision_of(node) == "16a4w_block" and _has_weight(node)]
        self.set_block_size_map({node.name: shape for node in blocked if (shape := _block_shape(node))})
        if uneven := len(blocked) - len(self.block_size_map):
            self._context.step.notice(
                "block_size_does_not_fit",
                f"{uneven} of {len(blocked)} layers have one scale for each output channel instead of blocks, "
                f"because their input channels do not divide into several blocks of {_BLOCK}.",
            )
        super().annotate(model)
        for join in model.graph.find_nodes(op="call_function", target=torch.ops.aten.cat.default):
            self._convert_parts(join)
        AFTER_ANNOTATION.apply(model, self._context)
        return model

    def _convert_parts(self, join: Any) -> None:
        """ExecuTorch leaves a part that has been moved in its own encoding, also if that has other bits."""
        if annotation := join.meta.get(Q_ANNOTATION_KEY):
            for part in annotation.input_qspec_map:
                if self._precision_of(part).partition("a")[0] != self._precision_of(join).partition("a")[0]:
                    annotation.input_qspec_map[part] = self._get_quant_config(join).input_activation

    def _precision_of(self, node: Any) -> str:
        return precision_marks.read(node) or self._context.settings.precision

    def _get_submodule_qconfig(self, node: Any) -> Any:
        return _config(self._precision_of(node), self.block_size_map.get(node.name), lpai=self._lpai)


def _has_weight(node: Any) -> bool:
    return nodes.short_operator(node) in ("linear", "conv2d") and node.args[1].op == "get_attr"


def _block_shape(node: Any) -> tuple[int, ...] | None:
    shape = node.args[1].meta["val"].shape
    return (1, _BLOCK, *[1] * (len(shape) - 2)) if shape[1] % _BLOCK == 0 and shape[1] > _BLOCK else None
