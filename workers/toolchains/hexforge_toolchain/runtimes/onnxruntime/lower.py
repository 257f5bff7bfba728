"""Compiles an ONNX model to an EPContext model."""

import json
import tempfile
from pathlib import Path
from typing import Any

import onnx

from hexforge_toolchain.formats.onnx import data_shapes, mends, nodes
from hexforge_toolchain.formats.onnx.lineage import Lineage
from hexforge_toolchain.formats.onnx.model import Model
from hexforge_toolchain.messages import Compiled, Fallback, Graph, Json, Options, Soc, TaskError
from hexforge_toolchain.native_log import recorded
from hexforge_toolchain.repair.parts import MOVED_REASON
from hexforge_toolchain.rewrites.driver import Context
from hexforge_toolchain.rewrites.onnx import BEFORE_FOLDING, REWRITES
from hexforge_toolchain.runtimes.onnxruntime import costs, cpu_nodes, provider
from hexforge_toolchain.step import Step

_OLDEST_OPSET = 7


def compile_graphs(graphs: list[Graph], socs: list[Soc], options: Options, step: Step) -> Compiled:
    """Writes `model_ctx.onnx`, which needs no other file."""
    (graph,) = graphs
    return compile_model(Model(graph, lean=step.tuned), graph, socs, options, step)


def compile_model(model: Model, graph: Graph, socs: list[Soc], options: Options, step: Step) -> Compiled:
    name, context, lineage = graph.name, Context(graph.name, options, step), Lineage(model.proto.graph)
    if options.precision == "fp16":
        for rewrites in BEFORE_FOLDING, REWRITES:
            rewrites.apply(model, context)
    mends.apply(model, graph.mends, context)
    binary = step.outputs / "model_ctx.onnx"
    step.set_stage("compiling")
    with recorded() as log:
        try:
            trace = _compile(model, binary, _provider_options(socs, options))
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
    partitions = [node for node in result.node if node.op_type == "EPContext"]
    computing = [node for node in model.proto.graph.node if node.op_type not in ("Constant", *nodes.CONVERSIONS)]
    fallbacks = _fallbacks(result, model.proto, lineage, trace, name)
    return Compiled(
        binary=binary,
        partitions=len(partitions),
        delegated_nodes=trace["summary"]["supported_nodes"],
        fallbacks=fallbacks,
        runtime="onnxruntime",
        contexts=_contexts(partitions, name),
        origins={name: {node.name: nodes.origin(node) for node in computing}},
        memory_figures=figures if len(socs) == 1 else {},
        costs=lambda: costs.of_model(model, lineage, {each.node for each in fallbacks}),
    )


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


def _compile(model: Model, binary: Path, provider_options: dict[str, str]) -> Json:
    """Returns the provider's trace of what became of each node."""
    options = provider.session_options(model.folder)
    options.add_session_config_entry("ep.context_enable", "1")
    options.add_session_config_entry("ep.context_embed_mode", "1")
    options.add_session_config_entry("ep.context_file_path", str(binary))
    with tempfile.TemporaryDirectory() as folder, provider.qnn_log_shown(options):
        tracing = {"enable_framework_op_trace": "1", "framework_op_trace_dir": folder}
        provider.htp_session(cpu_nodes.hidden(model).SerializeToString(), options, {**provider_options, **tracing})
        path = Path(folder) / "qnn_op_trace.json"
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
