"""Runs the tasks of task.proto that need no device."""

import contextlib
import dataclasses
import errno
import functools
import importlib
import sys
import tempfile
import traceback
from collections.abc import Callable
from pathlib import Path

from executorch.backends.qualcomm.utils.qnn_sdk_setup import disable_mkldnn_on_amd
from torch._export import utils as export_utils

from hexforge_toolchain import (
    capabilities,
    check,
    compile_report,
    layer_accuracy,
    reference,
    toolchain,
    validation_samples,
)
from hexforge_toolchain.formats import FORMATS
from hexforge_toolchain.messages import Graph, Json, Options, Quantization, Soc, TaskError
from hexforge_toolchain.pt2 import nodes as pt2_nodes
from hexforge_toolchain.step import Step, print_failing_node

_MACHINE_ERRORS = (errno.ENOSPC, errno.EDQUOT, errno.EIO, errno.EMFILE, errno.ENFILE, errno.EAGAIN)
_SOURCES_AT_START = toolchain.sources()
# What the vendors' packages import only when they first need it.
_LATE_IMPORTS = (
    "executorch.backends.qualcomm._passes.backends.gpu.qnn_gpu_pass_manager",
    "executorch.backends.qualcomm._passes.backends.htp.qnn_htp_pass_manager",
    "executorch.backends.qualcomm._passes.backends.lpai.qnn_lpai_pass_manager",
    "executorch.backends.qualcomm.quantizer.annotators.htp_rules",
    "executorch.data.bin",
    "executorch.extension.flat_tensor.serialize.serialize",
    "sympy.tensor.tensor",
    "torch._export.db.logging",
    "torch._export.passes._node_metadata_hook",
    "torch._export.passes.replace_autocast_with_hop_pass",
    "torch._export.passes.replace_set_grad_with_hop_pass",
    "torch._functorch._aot_autograd.subclass_parametrization",
    "torch._inductor.compiler_bisector",
    "torch._inductor.fx_passes.dedupe_symint_uses",
    "torch._subclasses.schema_check_mode",
    "torch.export._trace",
    "torch.export._unlift",
    "torch.fx.experimental.validator",
    "torch.utils.serialization",
)


def warm() -> None:
    """Does once what every task would repeat. It starts no thread, so the process can fork afterwards."""
    for module in _LATE_IMPORTS:
        importlib.import_module(module)
    # Its first call takes a second to ask which CPU this is.
    disable_mkldnn_on_amd()
    toolchain.versions()
    # PyTorch would list every C++ operator again for each library, in each pass: a fifth of a small compile.
    export_utils._materialize_cpp_cia_ops = functools.cache(export_utils._materialize_cpp_cia_ops)
    export_utils._collect_all_valid_cia_ops()
    if toolchain.is_tuned():
        # Other versions may lack what it imports.
        from hexforge_toolchain.tuned import warm_start

        warm_start.prepare()


def run(task: Json, inputs: Path, outputs: Path, set_stage: Callable[[str], None]) -> Json:
    """Does a v1.Task on the files in `inputs`, writes to `outputs`, and returns a v1.TaskResult, also on failure."""
    for tuned in (True, False) if toolchain.is_tuned() else (False,):
        step = Step(outputs.absolute(), set_stage, tuned)
        try:
            result = _do(task, inputs.absolute(), step)
        except Exception as error:
            if not _may_be_a_shortcuts_fault(error, step):
                return {"failure": _failure(error), "notices": step.notices}
            print("[hexforge] trying again on the plain path", flush=True)
            for path in outputs.iterdir():
                path.unlink()
        else:
            break
    if toolchain.is_tuned() and not step.tuned:
        step.notice(
            "plain_path", "One of Hexforge's shortcuts failed on this model, so the step ran again without them."
        )
    return {**result, "notices": step.notices}


def _do(task: Json, inputs: Path, step: Step) -> Json:
    step.set_stage("loading the model")
    ((kind, do),) = [(kind, do) for kind, do in _KINDS.items() if kind in task]
    # QNN leaves files in the working folder.
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch), _path(step):
        result = do(task[kind], inputs, step)
    print("[hexforge] done", flush=True)
    return {**result, "files": [{"name": path.name} for path in sorted(step.outputs.iterdir())]}


def _path(step: Step) -> contextlib.AbstractContextManager[None]:
    if not step.tuned:
        return contextlib.nullcontext()
    # Other versions may lack what it imports.
    from hexforge_toolchain.tuned import shortcuts

    return shortcuts.taken()


def _may_be_a_shortcuts_fault(error: Exception, step: Step) -> bool:
    own_refusal = isinstance(error, TaskError) and error.__cause__ is None
    return step.tuned and not own_refusal and not _is_machines_fault(error)


def _failure(error: Exception) -> Json:
    sys.stdout.flush()
    traceback.print_exception(error)
    if isinstance(error, TaskError) and not _is_machines_fault(error):
        return error.diagnosis
    if node := pt2_nodes.in_hand(error):
        print_failing_node(node.name, pt2_nodes.operator_name(node), pt2_nodes.source(node))
    return {"fault": "FAULT_MACHINE" if _is_machines_fault(error) else "FAULT_MODEL"}


def _is_machines_fault(error: BaseException | None) -> bool:
    if error is None:
        return False
    # Native writers report a full disk only in words.
    full_disk = any(words in str(error) for words in ("No space left on device", "PytorchStreamWriter failed writing"))
    own = full_disk or (isinstance(error, OSError) and error.errno in _MACHINE_ERRORS)
    return own or _is_machines_fault(error.__cause__ or error.__context__)


def _quantize(message: Json, inputs: Path, step: Step) -> Json:
    graph = Graph.from_json(message["graph"], inputs)
    wanted = Quantization.from_json(message)
    capabilities.require(graph.format, [wanted.precision, wanted.backend], lpai=toolchain.has_lpai())
    FORMATS[graph.format].quantize(graph, wanted, step)
    return {}


def _compile(message: Json, inputs: Path, step: Step) -> Json:
    graphs = [Graph.from_json(graph, inputs) for graph in message["graphs"]]
    socs = [Soc.from_json(soc) for soc in message["socs"]]
    options = Options.from_json(message.get("options", {}), len(graphs))
    several = ["several_graphs"] if len(graphs) > 1 else []
    backend = message.get("options", {}).get("backend", "")
    capabilities.require(graphs[0].format, [backend, *several], lpai=toolchain.has_lpai())
    _check_combination(options, socs)
    compiled = FORMATS[graphs[0].format].runtime.compile(graphs, socs, options, step)
    return {"compile": compile_report.write(compiled, options.precision, step)}


def _check_combination(options: Options, socs: list[Soc]) -> None:
    for soc in socs:
        # ONNX Runtime would write a binary that only the device refuses.
        if options.vtcm_mb > soc.vtcm_mb:
            summary = f"{soc.name} has {soc.vtcm_mb} MB of VTCM, not {options.vtcm_mb}."
            raise TaskError("vtcm_too_large", summary, "Ask for less, or leave it unset to use all.")
    if options.lpai and (options.online_prepare or options.precision == "fp16" or len(socs) > 1):
        summary = "The LPAI takes only a quantized model that is prepared ahead for one SoC."
        raise TaskError("unsupported_option", summary, "Use --precision 8a8w, without online prepare or --one-binary.")
    if options.online_prepare and (len(socs) > 1 or options.shared_spill_fill):
        raise TaskError(
            "unsupported_option",
            "One binary for several SoCs, or with a shared spill-fill buffer, must be prepared ahead for the HTP.",
            "Leave out online prepare and the GPU backend.",
        )


def _reference(message: Json, inputs: Path, step: Step) -> Json:
    graph = Graph.from_json(message["graph"], inputs)
    if not message["graph"].get("model"):
        return {"reference": reference.write_without_model(graph, step)}
    return {"reference": reference.write(FORMATS[graph.format].load(graph), graph, step)}


def _run(message: Json, inputs: Path, step: Step) -> Json:
    for number, each in enumerate(message["runs"]):
        check.run(FORMATS[each["format"]].runtime.emulate, each, inputs, f"output_{number}", step)
    return {"validation": {}}


def _layers(message: Json, inputs: Path, step: Step) -> Json:
    float_graph, graph = (Graph.from_json(message[key], inputs) for key in ("floatGraph", "graph"))
    options = Options.from_json(message.get("options", {}), graphs=1)
    if options.gpu or options.lpai:
        summary = "Layers are compared on the emulator, which has only the HTP."
        raise TaskError("unsupported_option", summary, "Compile for the HTP to find the layer.")
    # How a binary is loaded has no effect on its values.
    options = dataclasses.replace(options, online_prepare=False, direct=False, shared_spill_fill=False)
    source = FORMATS[graph.format]
    values = validation_samples.choose(float_graph, source.load(float_graph)).values
    probe = source.runtime.probe(float_graph, graph, Soc.from_json(message["soc"]), options, step)
    return {"layers": layer_accuracy.compare(probe, values, step)}


def _llm(kind: str, message: Json, inputs: Path, step: Step) -> Json:
    if toolchain.sources() != _SOURCES_AT_START:
        # The result would be cached under the old fingerprint.
        summary = "Hexforge's files have changed since this worker started."
        raise TaskError("toolchain_changed", summary, "Restart the worker.", "FAULT_MACHINE")
    # Imported late, since they cost seconds that no other task should pay.
    if kind == "llmGenerate":
        from hexforge_toolchain.llm import check as llm_check

        return {"generation": llm_check.run(message, inputs, step)}
    from hexforge_toolchain.llm import tasks as llm_tasks

    return llm_tasks.run(kind, message, inputs, step)


_KINDS: dict[str, Callable[[Json, Path, Step], Json]] = {
    "quantize": _quantize,
    "compile": _compile,
    "reference": _reference,
    "run": _run,
    "layers": _layers,
    **{kind: functools.partial(_llm, kind) for kind in ("llmCalibrate", "llmCompile", "llmReference", "llmGenerate")},
}
