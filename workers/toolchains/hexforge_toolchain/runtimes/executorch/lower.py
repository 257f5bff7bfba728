"""Compiles `.pt2` models to one `.pte`."""

import dataclasses
from collections.abc import Callable
from typing import Any

import torch
from executorch.backends.qualcomm.python import PyQnnManagerAdaptor
from executorch.backends.qualcomm.utils.utils import to_edge_transform_and_lower_to_qnn, update_spill_fill_size
from executorch.exir import ExecutorchBackendConfig
from executorch.exir.lowered_backend_module import get_lowered_submodules
from executorch.exir.passes import MemoryPlanningPass
from executorch.exir.passes.init_mutable_pass import InitializedMutableBufferPass

from hexforge_toolchain import app_io, native_log
from hexforge_toolchain.formats.pt2 import app_io as pt2_io
from hexforge_toolchain.formats.pt2 import float_layers, lineage, mends, nodes, true_rms_norms
from hexforge_toolchain.formats.pt2.model import Model, has_regions
from hexforge_toolchain.messages import Compiled, Graph, Options, Origin, Signature, Soc, TaskError, signatures_text
from hexforge_toolchain.rewrites.driver import Context
from hexforge_toolchain.rewrites.fx import REWRITES
from hexforge_toolchain.runtimes.executorch import compile_spec, costs, cpu_kernels, partitioning, soc_setting, unfolded
from hexforge_toolchain.runtimes.executorch.quantized_io import Ends, Planning
from hexforge_toolchain.step import Step


def compile_graphs(
    graphs: list[Graph], socs: list[Soc], options: Options, step: Step, compile_: Callable[..., Compiled] | None = None
) -> Compiled:
    """Writes `model.pte`, with a method for each graph. `compile_` stands in for `compile_programs`."""
    programs, ends = {}, {}
    for graph in graphs:
        programs[graph.name], signature = _program(graph, options, step)
        ends[graph.name] = Ends(signature, options)
    compiled = (compile_ or compile_programs)(programs, socs, options, step, ends)
    return dataclasses.replace(compiled, signatures=[each.signature for each in ends.values()])


def compile_programs(
    programs: dict[str, Any], socs: list[Soc], options: Options, step: Step, ends: dict[str, Ends] | None = None
) -> Compiled:
    """The same for programs with fixed shapes, by method."""
    spec, config = compile_spec.build(socs, options), _config(options)
    step.set_stage("compiling")
    figures: dict[str, int] = {}
    tagged = ends if ends and (options.io.quantize or options.io.pixels) else {}
    passes = {name: each.passes() for name, each in tagged.items()} or None
    lowering_spec = compile_spec.gpu_stand_in() if options.gpu else compile_spec.verbose(spec)
    edge = lower(programs, lowering_spec, figures, passes_job=passes)
    for name, each in tagged.items():
        each.require_on_npu(edge.exported_program(name).graph)
    if tagged:
        config.memory_planning_pass = {name: Planning(each, direct=options.direct) for name, each in tagged.items()}
    if ends:
        # Only lowering finds the scales, and it takes such methods before it starts.
        edge._config_methods = {Signature.KEY: signatures_text(each.signature for each in ends.values())}
    partitions = [module for modules in _partitions(edge).values() for module in modules]
    for module in partitions:
        module.compile_specs[:] = spec
    if options.gpu:
        _notice_gpu(step)
    kernels = cpu_kernels.executor_runner(direct=options.direct)
    compiled = write(edge, options, config, kernels, step, several_socs=len(socs) > 1)
    return dataclasses.replace(compiled, memory_figures=figures if len(socs) == 1 else {})


def _config(options: Options) -> Any:
    # By default a buffer that the model updates would start with whatever is in memory.
    config = ExecutorchBackendConfig(passes=[InitializedMutableBufferPass([""])])
    if options.direct:
        config.memory_planning_pass = MemoryPlanningPass(alloc_graph_input=False, alloc_graph_output=False)
    if options.direct or options.lpai:
        config.segment_alignment = PyQnnManagerAdaptor.GetQNNCtxBinAlignment()
    return config


def write(
    edge: Any, options: Options, config: Any, kernels: frozenset[str], step: Step, *, several_socs: bool
) -> Compiled:
    """Writes what `lower` gave as `model.pte`, for a runtime that has these CPU kernels."""
    lowered = _partitions(edge)
    methods = {name: edge.exported_program(name) for name in lowered}
    partitions = [module for modules in lowered.values() for module in modules]
    if not options.gpu and options.shared_spill_fill and partitions:
        update_spill_fill_size(partitions)
    binaries = {name: [module.processed_bytes for module in modules] for name, modules in lowered.items()}
    compiled = Compiled(
        binary=step.outputs / "model.pte",
        partitions=len(partitions),
        delegated_nodes=sum(len(partitioning.computing_nodes(module.original_module.graph)) for module in partitions),
        fallbacks=[found for name, method in methods.items() for found in partitioning.fallbacks(method.graph, name)],
        runtime="executorch",
        contexts=contexts(binaries, several_socs=several_socs),
        origins={name: _origins(modules) for name, modules in lowered.items()},
        costs=lambda: costs.of_partitions([module.original_module for module in partitions]),
    )
    step.set_stage("writing the binary")
    finished = edge.to_executorch(config)
    with compiled.binary.open("wb") as file:
        finished.write_to_file(file)
    missing = cpu_kernels.missing(finished.executorch_program.execution_plan, kernels)
    return dataclasses.replace(compiled, missing_kernels=missing)


def _partitions(edge: Any) -> dict[str, list[Any]]:
    """By method."""
    graphs = {name: edge.exported_program(name).graph_module for name in sorted(edge.methods)}
    return {name: [module for _, module, _ in get_lowered_submodules(graph)] for name, graph in graphs.items()}


def _origins(partitions: list[Any]) -> dict[str, Origin]:
    """QNN names an operator after its node."""
    graphs = [module.original_module.graph for module in partitions]
    return {node.name: lineage.origin(node) for graph in graphs for node in partitioning.computing_nodes(graph)}


def _program(graph: Graph, options: Options, step: Step) -> tuple[Any, Signature]:
    model, context = Model(graph), Context(graph.name, options, step)
    program = model.static_program()
    outputs = pt2_io.outputs_of(program, model.output_names())
    signature = app_io.plan(graph, outputs, options.io)
    adapts = signature != Signature(graph.name, graph.inputs, outputs)
    # Quantizing has marked the others.
    mark = lineage.mark if options.precision in ("fp16", "prequantized") else lambda _: None
    mark(program.graph)
    is_float, regions = options.precision == "fp16", has_regions(program.graph)
    if adapts or graph.mends or (is_float and (regions or REWRITES.may_apply(program, context))):
        module = model.editable(program)
        mark(module.graph)
        changed = is_float and REWRITES.apply(module, context)
        mends.apply(module, graph.mends, context)
        if adapts:
            return torch.export.export(module, pt2_io.adapt(module, signature), strict=False), signature
        # The nodes inside a region have their marks only in the module.
        if changed or graph.mends or regions:
            return model.export(module), signature
    return program, signature


def prepare_builders() -> None:
    float_layers.build_casts_as_conversions()
    soc_setting.fit_this_qnn()


def lower(programs: dict[str, Any], spec: list[Any], figures: dict[str, int] | None = None, **more: Any) -> Any:
    """Runs the compiler, and adds its memory figures to `figures`. `more` goes to ExecuTorch's lowering."""
    prepare_builders()
    true_rms_norms.require()
    suspects = unfolded.Suspects(list(programs.values()))
    with native_log.recorded() as log, partitioning.watched(suspects.look_at) as accepted:
        try:
            # A buffer that QNN updates in place cannot be given its first value.
            edge = to_edge_transform_and_lower_to_qnn(programs, None, spec, skip_mutable_buffer=True, **more)
        except Exception as error:
            if "same number of partitions" in str(error):
                raise TaskError(
                    "partition_counts_differ",
                    "The graphs split into different numbers of NPU partitions, and ExecuTorch cannot join those.",
                    "Compile each graph by itself to see its CPU fallbacks, and remove them or keep the graphs apart.",
                    "FAULT_MODEL",
                ) from error
            if node := nodes.in_hand(error):
                suspects.look_at(node.graph)
            if blamed := suspects.error_at(node.name if node else log.name_failing_node(error, accepted)):
                raise blamed from error
            raise
        if figures is not None:
            figures.update(log.memory_figures())
    return edge


def _notice_gpu(step: Step) -> None:
    step.notice(
        "gpu_operators_unchecked",
        "QNN's GPU library does not start on this host, so the operators were checked against the HTP's rules. "
        "Only loading the binary on a device shows that the GPU takes them all.",
    )


def contexts(binaries: dict[str, list[bytes]], *, several_socs: bool) -> dict[str, bytes]:
    """Names those of each method as ExecuTorch's `dump_context_from_pte` does. A shared one goes by its first name."""
    named: dict[str, bytes] = {}
    for method, own in binaries.items():
        for index, binary in enumerate(own):
            framed = bytes(PyQnnManagerAdaptor.StripProtocol(binary))
            context = framed or binary
            if context not in named.values():
                named[f"{method}_{index}{'.bin' if framed and not several_socs else '.dlc'}"] = context
    return named
