"""Compiles a language model's quantized graphs to one `.pte`."""

import dataclasses
from pathlib import Path
from typing import Any

import torch
from executorch.backends.qualcomm._passes.build_quant_io import BuildQuantIo
from executorch.exir import ExecutorchBackendConfig
from executorch.exir.passes import MemoryPlanningPass

from hexforge_toolchain.llm import calibrate, decoder, params, weight_copies
from hexforge_toolchain.llm.build import Build
from hexforge_toolchain.messages import Compiled, Options, Soc
from hexforge_toolchain.runtimes.executorch import compile_spec, cpu_kernels
from hexforge_toolchain.runtimes.executorch import lower as pt2_lower
from hexforge_toolchain.step import Step

# ExecuTorch puts this operator, which only passes a tensor on, between two shards.
_SHARD_BOUNDARY = "llama.fallback.default"


@dataclasses.dataclass(frozen=True)
class Layout:
    shards: int
    weight_sharing: bool
    shared_buffers: bool


def compile_graphs(calibrated: Path, build: Build, soc: Soc, layout: Layout, step: Step) -> Compiled:
    """Writes `model.pte`, as qnn_llama_runner takes it."""
    htp = {"weightSharing": layout.weight_sharing, "sharedSpillFill": layout.shards > 1}
    options = Options.from_json({"precision": decoder.precision(build), "htp": htp}, len(build.graphs))
    spec = compile_spec.build([soc], options, shared_buffer=layout.shared_buffers, use_mha2sha=True)
    shells: dict[str, Any] = {
        name: decoder.for_lowering(calibrated / decoder.PARAMS_FILE, build, decoder.MODES[name], layout.shards)
        for name in build.graphs
    }
    programs = {name: torch.export.load(calibrated / f"{name}.pt2") for name in build.graphs}
    for name in build.graphs[1:]:
        weight_copies.share(programs[name], programs[build.graphs[0]])
    step.set_stage("compiling")
    edge = pt2_lower.lower(
        programs,
        spec,
        constant_methods=params.read_json(calibrated / calibrate.CONSTANTS_FILE),
        dep_table={name: shell.dep_table for name, shell in shells.items()},
        passes_job={name: shell.passes_job for name, shell in shells.items()},
        skip_node_op_set={_SHARD_BOUNDARY},
    )
    programs.clear()
    # The runner brings the memory for inputs and outputs, which it shares with the NPU.
    planning = MemoryPlanningPass(alloc_graph_input=False, alloc_graph_output=False)
    config = ExecutorchBackendConfig(memory_planning_pass=planning, passes=[BuildQuantIo()])
    compiled = pt2_lower.write(edge, options, config, cpu_kernels.llama_runner(), step, several_socs=False)
    real = [fallback for fallback in compiled.fallbacks if "fallback" not in fallback.operator]
    return dataclasses.replace(compiled, fallbacks=real, origins={})
