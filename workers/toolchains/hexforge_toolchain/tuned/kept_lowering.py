"""Lowers a model once for all SoCs.

ExecuTorch's passes do not look at the SoC. So while QNN takes every node that it is asked about, another SoC gets the
same graphs, and the same program around other context binaries.
"""

import contextlib
import dataclasses
import shutil
from pathlib import Path
from typing import Any

from executorch.backends.qualcomm.partition import qnn_partitioner
from executorch.backends.qualcomm.serialization.qc_schema import HtpArch
from executorch.backends.qualcomm.utils.qnn_manager_lifecycle import QnnManagerContext, get_current_qnn_manager
from executorch.exir._serialize import _serialize

from hexforge_toolchain import native_log
from hexforge_toolchain.formats.pt2 import nodes
from hexforge_toolchain.messages import Compiled, Graph, Options, Soc
from hexforge_toolchain.runtimes.executorch import compile_spec, lower, soc_setting
from hexforge_toolchain.step import Step
from hexforge_toolchain.tuned import transcript
from hexforge_toolchain.tuned.wrapping import around


def compile_graphs(graphs: list[Graph], socs: list[Soc], options: Options, step: Step, lowering: Path) -> Compiled:
    """Uses the file `lowering` if it is there, and otherwise tries to write it."""
    # With these, Python reads the SoC or the context binaries.
    if (
        len(socs) == 1
        and socs[0].htp_version >= HtpArch.V69
        and not (options.gpu or options.lpai or options.shared_spill_fill)
    ):
        if lowering.exists():
            if compiled := _compile_kept(socs, options, step, lowering):
                return compiled
        # It must not take the room that the binary needs.
        elif shutil.disk_usage(step.outputs).free > 4 * transcript.MOST_BYTES:
            return _lower_and_keep(graphs, socs, options, step, lowering)
    return lower.compile_graphs(graphs, socs, options, step)


def _lower_and_keep(graphs: list[Graph], socs: list[Soc], options: Options, step: Step, lowering: Path) -> Compiled:
    programs, notices, repairs = [], len(step.notices), len(step.repairs)

    def note_program(serialize: Any, **program: Any) -> Any:
        programs.append(program)
        return serialize(**program)

    def note_dilation(warn: Any, node: Any, *more: Any) -> Any:
        # Whether ExecuTorch warns of it depends on the SoC.
        if nodes.short_operator(node) == "convolution" and max(node.args[5]) > 1:
            writer.is_whole = False
        return warn(node, *more)

    with contextlib.ExitStack() as unless_whole, lowering.open("wb") as file:
        unless_whole.callback(lowering.unlink)
        writer = transcript.Writer(file)
        with (
            writer.recording(),
            around(_serialize, "serialize_pte_binary", note_program),
            around(qnn_partitioner, "warn_if_dilated_conv_may_not_fit_vtcm", note_dilation),
        ):
            compiled = lower.compile_graphs(graphs, socs, options, step)
        writer.write(
            (*programs, dataclasses.replace(compiled, costs=list), step.notices[notices:], step.repairs[repairs:])
        )
        if writer.is_whole:
            unless_whole.pop_all()
    return compiled


def _compile_kept(socs: list[Soc], options: Options, step: Step, lowering: Path) -> Compiled | None:
    """None if this SoC refuses a node."""
    spec = compile_spec.build(socs, options)
    verbose = compile_spec.verbose(spec)
    step.set_stage("compiling")
    soc_setting.fit_this_qnn()
    with lowering.open("rb") as file, native_log.recorded() as log:
        with QnnManagerContext({"": verbose}):
            reader = transcript.Reader(file, get_current_qnn_manager(verbose), *spec)
            if not reader.play():
                return None
        program, compiled, notices, repairs = reader.read()
        figures = log.memory_figures()
    print("[hexforge] the model was lowered already, for another SoC", flush=True)
    for notice in notices:
        step.notice(notice["id"], notice["text"])
    step.repairs += repairs
    step.set_stage("writing the binary")
    binary = step.outputs / compiled.binary.name
    with binary.open("wb") as file:
        _serialize.serialize_pte_binary(**program).write_to_file(file)
    made: Compiled = dataclasses.replace(compiled, binary=binary, memory_figures=figures)
    return made
