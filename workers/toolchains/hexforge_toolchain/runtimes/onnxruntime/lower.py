"""Compiles an ONNX model to an EPContext model."""

import dataclasses
import json
import tempfile
from pathlib import Path
from typing import Any

import onnx

from hexforge_toolchain.formats.onnx import app_io, data_shapes, mends, nodes
from hexforge_toolchain.formats.onnx.lineage import Lineage
from hexforge_toolchain.formats.onnx.model import Model
from hexforge_toolchain.messages import (
    Compiled,
    Fallback,
    Graph,
    Json,
    Options,
    Signature,
    Soc,
    TaskError,
    signatures_text,
)
from hexforge_toolchain.native_log import recorded
from hexforge_toolchain.repair.parts import MOVED_REASON
from hexforge_toolchain.rewrites.driver import Context
from hexforge_toolchain.rewrites.onnx import BEFORE_FOLDING, REWRITES
from hexforge_toolchain.runtimes.onnxruntime import costs, cpu_nodes, provider, several_graphs
from hexforge_toolchain.step import Step

_OLDEST_OPSET = 7


def compile_graphs(graphs: list[Graph], socs: list[Soc], options: Options, step: Step) -> Compiled:
    """Writes `model_ctx.onnx`, which needs no other file. An ONNX model has one graph, so several get a model each."""
    if len(graphs) == 1:
        return compile_model(Model(graphs[0], lean=step.tuned), graphs[0], socs, options, step)
    parts = []
    for graph in graphs:
        place = _Place(step.outputs / f"model.{graph.name}_ctx.onnx", options.weight_sharing, graph is graphs[-1])
        parts.append(compile_model(Model(graph, lean=step.tuned), graph, socs, options, step, place))
    return several_graphs.join(parts, shared=options.weight_sharing)


@dataclasses.dataclass(frozen=True)
class _Place:
    binary: Path
    # Its graphs go into one context with those of other models, which the last of them writes.
    shares: bool = False
    is_last: bool = False


def compile_model(
    model: Model, graph: Graph, socs: list[Soc], options: Options, step: Step, place: _Place | None = None
) -> Compiled:
    name, context, lineage = graph.name, Context(graph.name, options, step), Lineage(model.proto.graph)
    if options.precision == "fp16":
        for rewrites in BEFORE_FOLDING, REWRITES:
            rewrites.apply(model, context)
    mends.apply(model, graph.mends, context)
    signature, place = app_io.adapt(model, graph, options.io), place or _Place(step.outputs / "model_ctx.onnx")
    binary = place.binary
    step.set_stage("compiling")
    with recorded() as log:
        try:
            trace = _compile(model, place, _provider_options(socs, options))
        except Exception as error:
            origins = lineage.origins(model.proto.graph)
            log.name_failing_node(error, {node: (each.operator, each.source) for node, (_, each) in origins.items()})
            raise
        figures = log.memory_figures()
    if not binary.exists():
        # With nothing to delegate, ONNX Runtime writes no model.
        model.embed()
        onnx.save(model.proto, binary)
    elif moved := cpu_nodes.chosen(model):
        written = onnx.load(binary)
        cpu_nodes.reveal(written.graph, moved)
        onnx.save(written, binary)
    result = onnx.load(binary).graph
    signature = _sign(binary, signature, result, model.proto.ir_version)
    partitions = [node for node in result.node if node.op_type == "EPContext"]
    computing = [node for node in model.proto.graph.node if node.op_type not in ("Constant", *nodes.CONVERSIONS)]
    fallbacks = _fallbacks(result, model.proto, lineage, trace, name)
    return Compiled(
        binary=binary,
        partitions=len(partitions),
        delegated_nodes=trace["summary"]["supported_nodes"] if "summary" in trace else len(computing) - len(fallbacks),
        fallbacks=fallbacks,
        runtime="onnxruntime",
        contexts={} if place.shares else _contexts(partitions, name),
        signatures=[signature],
        origins={name: {node.name: nodes.origin(node) for node in computing}},
        memory_figures=figures if len(socs) == 1 else {},
        costs=lambda: costs.of_model(model, lineage, {each.node for each in fallbacks}),
    )


def _sign(binary: Path, signature: Signature, written: Any, ir_version: int) -> Signature:
    """Gives it with the sizes of the outputs, which ONNX Runtime has worked out."""
    pairs = zip(signature.outputs, app_io.tensors(written.output), strict=True)
    outputs = [dataclasses.replace(planned, shape=found.shape) for planned, found in pairs]
    signature = dataclasses.replace(signature, outputs=outputs)
    # A message's fields may come in any order, so the context need not be written again.
    entry = onnx.StringStringEntryProto(key=Signature.KEY, value=signatures_text([signature]))
    with binary.open("ab") as file:
        # ONNX Runtime writes the newest IR version that it knows, which an app's older one would refuse.
        file.write(onnx.ModelProto(ir_version=ir_version, metadata_props=[entry]).SerializeToString())
    return signature


def _provider_options(socs: list[Soc], options: Options) -> dict[str, str]:
    chosen = {
        "soc_model": ",".join(str(soc.id) for soc in socs),
        "vtcm_mb": ",".join(str(options.vtcm_mb or soc.vtcm_mb) for soc in socs),
        "enable_htp_prepare_only": "1",
        # The context binary then takes and gives the float model's own tensors.
        "offload_graph_io_quantization": "0",
        "enable_htp_spill_fill_buffer": str(int(options.shared_spill_fill)),
        "enable_htp_graph_splitting": str(int(options.graph_splitting)),
    }
    if options.optimization_level is not None:
        chosen["htp_graph_finalization_optimization_mode"] = str(options.optimization_level)
    return chosen


def _compile(model: Model, place: _Place, provider_options: dict[str, str]) -> Json:
    """Returns the provider's trace of what became of each node."""
    options = provider.session_options(None if place.shares else model.folder)
    options.add_session_config_entry("ep.context_enable", "1")
    options.add_session_config_entry("ep.context_embed_mode", str(int(not place.shares)))
    options.add_session_config_entry("ep.context_file_path", str(place.binary))
    options.add_session_config_entry("ep.share_ep_contexts", str(int(place.shares)))
    options.add_session_config_entry("ep.stop_share_ep_contexts", str(int(place.shares and place.is_last)))
    with tempfile.TemporaryDirectory() as folder, provider.qnn_log_shown(options):
        tracing = {"enable_framework_op_trace": "1", "framework_op_trace_dir": folder}
        if place.shares:
            # The provider names a graph after its model's file, or else its tensors, which are the same at every size.
            model.embed()
        proto = cpu_nodes.hidden(model)
        given = (
            several_graphs.saved(proto, Path(folder) / place.binary.name) if place.shares else proto.SerializeToString()
        )
        provider.htp_session(given, options, {**provider_options, **tracing})
        path = Path(folder) / "qnn_op_trace.json"
        if not path.exists() and place.binary.exists():
            # Older providers keep no trace.
            return {"unsupported_nodes": []}
        if not path.exists() and not model.folded(Path(folder)).graph.node:
            # Its outputs are constants, so the provider was never asked.
            return {"summary": {"supported_nodes": 0}, "unsupported_nodes": []}
        if not path.exists() and (opset := nodes.opset(model.proto)) < _OLDEST_OPSET:
            summary = f"The model has ONNX opset {opset}, and the QNN provider takes none before {_OLDEST_OPSET}."
            raise TaskError("older_onnx", summary, "Export it again, or convert it with onnx.version_converter.")
        if not path.exists():
            # ONNX Runtime only logs this, and leaves every node to the CPU.
            raise RuntimeError("The QNN provider did not start")
        trace: Json = json.loads(path.read_bytes())
        return trace


def _fallbacks(result: Any, given: Any, lineage: Lineage, trace: Json, graph_name: str) -> list[Fallback]:
    reasons = {node["node_name"]: node["reason"] for node in trace["unsupported_nodes"] or []}
    reasons |= {node.name: MOVED_REASON for node in given.graph.node if mends.is_on_cpu(node)}
    sizing = data_shapes.reasons(given) if reasons else {}
    origins = lineage.origins(result)
    fallbacks = []
    for node in result.node:
        if node.op_type not in ("EPContext", "Constant", *nodes.CONVERSIONS):
            # A node that the provider laid out anew gets a suffix.
            name = node.name.partition("_token_")[0]
            reason = sizing.get(name) or _reason(reasons.get(node.name) or reasons.get(name), node.op_type)
            ancestor, origin = origins[node.name]
            if node.op_type != origin.operator and node.op_type not in reason:
                reason += f" (as {node.op_type})"
            fallbacks.append(Fallback(origin.operator, ancestor, reason, origin.source, graph_name))
    return fallbacks


def _reason(traced: str | None, operator: str) -> str:
    if not traced:
        return "ONNX Runtime kept it with the CPU nodes around it"
    if "are not supported by QNN EP" in traced:
        return f"ONNX Runtime's QNN provider has no {operator}"
    return " ".join(traced.split())


def _contexts(partitions: list[Any], graph_name: str) -> dict[str, bytes]:
    """The first partition holds the one context that all share."""
    return {
        f"{graph_name}_{index}{'.dlc' if nodes.attribute(node, 'is_multi_soc_ep_context') else '.bin'}": context
        for index, node in enumerate(partitions)
        if (context := nodes.attribute(node, "ep_cache_context"))
    }
