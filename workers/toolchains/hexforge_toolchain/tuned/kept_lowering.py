"""Lowers a model once for all SoCs.

ExecuTorch's passes do not look at the SoC. So while QNN takes every node that it is asked about, another SoC gets the
same graphs, and the same program around other context binaries.
"""

import contextlib
import functools
import shutil
from pathlib import Path
from typing import Any

from executorch.backends.qualcomm.partition import qnn_partitioner
from executorch.backends.qualcomm.serialization.qc_schema import HtpArch
from executorch.backends.qualcomm.utils.qnn_manager_lifecycle import QnnManagerContext, get_current_qnn_manager

from hexforge_toolchain import native_log
from hexforge_toolchain.formats.pt2 import nodes
from hexforge_toolchain.messages import Compiled, Graph, Options, Soc
from hexforge_toolchain.runtimes.executorch import compile_spec, lower, soc_setting
from hexforge_toolchain.step import Step
from hexforge_toolchain.tuned import kept_passes, pte_parts, transcript
from hexforge_toolchain.tuned.wrapping import around


def compile_graphs(graphs: list[Graph], socs: list[Soc], options: Options, step: Step) -> Compiled:
    """Uses the step's kept lowering if it has one, and otherwise tries to leave one."""
    # With these, Python reads the SoC or the context binaries.
    reads_soc = socs[0].htp_version < HtpArch.V69 or options.gpu or options.lpai or options.shared_spill_fill
    file = None if reads_soc or len(socs) > 1 else step.lowering
    if file and file.kept and (compiled := _compile_kept(socs, options, step, file.kept)):
        return compiled
    # It must not take the room that the binary needs.
    if file and not file.kept and shutil.disk_usage(step.outputs).free > 4 * transcript.MOST_BYTES:
        return _lower_and_keep(graphs, socs, options, step, file.left)
    return lower.compile_graphs(graphs, socs, options, step)


def _lower_and_keep(graphs: list[Graph], socs: list[Soc], options: Options, step: Step, lowering: Path) -> Compiled:
    notices, repairs = len(step.notices), len(step.repairs)
    compile_programs = functools.partial(kept_passes.compile_programs, step.passes) if step.passes else None

    def note_dilation(warn: Any, node: Any, *more: Any) -> Any:
        # Whether ExecuTorch warns of it depends on the SoC.
        if nodes.short_operator(node) == "convolution" and max(node.args[5]) > 1:
            writer.is_whole = False
        return warn(node, *more)

    with contextlib.ExitStack() as unless_whole, lowering.open("wb") as file:
        unless_whole.callback(lowering.unlink)
        writer = transcript.Writer(file)
        with writer.recording(), around(qnn_partitioner, "warn_if_dilated_conv_may_not_fit_vtcm", note_dilation):
            parts = pte_parts.of(lambda: lower.compile_graphs(graphs, socs, options, step, compile_programs))
        writer.write((parts, step.notices[notices:], step.repairs[repairs:]))
        if writer.is_whole:
            unless_whole.pop_all()
        elif step.passes:
            step.passes.left.unlink(missing_ok=True)
    return parts.compiled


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
        stored, notices, repairs = reader.read()
        figures = log.memory_figures()
    print("[hexforge] the model was lowered already, for another SoC", flush=True)
    for notice in notices:
        step.notice(notice["id"], notice["text"])
    step.repairs += repairs
    return pte_parts.Parts(*stored).write(step, figures)
