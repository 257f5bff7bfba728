"""Runs the tasks of task.proto that need no device. The server has checked their options."""

import contextlib
import errno
import functools
import sys
import tempfile
import traceback
from collections.abc import Callable
from pathlib import Path

from hexforge_toolchain import (
    app_io,
    check,
    compile_report,
    layer_accuracy,
    quantized_models,
    reference,
    toolchain,
    validation_samples,
)
from hexforge_toolchain.estimating import task as estimating
from hexforge_toolchain.messages import Graph, Json, Options, Quantization, Signature, Soc, TaskError
from hexforge_toolchain.mixing import search, shares
from hexforge_toolchain.registry import COMPILERS, CONVERTERS, PARTS
from hexforge_toolchain.repair import task as repair
from hexforge_toolchain.repair.probes import with_mends
from hexforge_toolchain.step import Shared, Step

_MACHINE_ERRORS = (errno.ENOSPC, errno.EDQUOT, errno.EIO, errno.EMFILE, errno.ENFILE, errno.EAGAIN)
_SOURCES_AT_START = toolchain.sources()


def warm() -> None:
    """Does once what every task would repeat. It starts no thread, so the process can fork afterwards."""
    for part in PARTS:
        part.warm()
    toolchain.versions()
    if toolchain.is_tuned():
        # Other versions may lack what it imports.
        from hexforge_toolchain.tuned import warm_start

        warm_start.prepare()


def run(task: Json, inputs: Path, outputs: Path, set_stage: Callable[[str], None], *, again: bool = False) -> Json:
    """Does a v1.Task on the files in `inputs`, writes to `outputs`, and returns a v1.TaskResult, also on failure.

    `again`: a first try has failed or crashed, so this one takes no shortcut.
    """
    checks = any(kind in task for kind in ("convert", "run", "llmGenerate", "llmPerplexity"))
    step = Step(outputs.absolute(), set_stage, tuned=toolchain.is_tuned() and not checks and not again)
    if again:
        print("[hexforge] trying again on the plain path", flush=True)
        for path in outputs.iterdir():
            path.unlink()
    try:
        result = _do(task, inputs.absolute(), step)
    except Exception as error:
        if not _may_be_a_shortcuts_fault(error, step):
            return {"failure": _failure(error), "notices": step.notices}
    else:
        if again and toolchain.is_tuned():
            step.notice("plain_path", "The step failed on this model, and then passed without Hexforge's shortcuts.")
        return {**result, "notices": step.notices}
    # Outside the handler, whose traceback holds the first try's model.
    return run(task, inputs, outputs, set_stage, again=True)


def _do(task: Json, inputs: Path, step: Step) -> Json:
    step.set_stage("loading the model")
    ((kind, do),) = [(kind, do) for kind, do in _KINDS.items() if kind in task]
    # QNN leaves files in the working folder.
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch), _path(step):
        result = do(task[kind], inputs, step)
    print("[hexforge] done", flush=True)
    shared = [file.left for file in (step.lowering, step.passes) if file]
    return {**result, "files": [{"name": path.name} for path in sorted(step.outputs.iterdir()) if path not in shared]}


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
    for compiler in COMPILERS.values():
        compiler.source.print_failing_node(error)
    return {"fault": "FAULT_MACHINE" if _is_machines_fault(error) else "FAULT_MODEL"}


def _is_machines_fault(error: BaseException | None) -> bool:
    if error is None:
        return False
    # Native writers report a full disk only in words.
    full_disk = any(words in str(error) for words in ("No space left on device", "PytorchStreamWriter failed writing"))
    own = full_disk or (isinstance(error, OSError) and error.errno in _MACHINE_ERRORS)
    return own or _is_machines_fault(error.__cause__ or error.__context__)


def _convert(message: Json, inputs: Path, step: Step) -> Json:
    graph = Graph.from_json(message, inputs)
    CONVERTERS[graph.format](graph, step)
    return {}


def _quantize(message: Json, inputs: Path, step: Step) -> Json:
    graph = Graph.from_json(message["graph"], inputs)
    COMPILERS[graph.format].source.quantize(graph, with_mends(Quantization.from_json(message), graph), step)
    quantized_models.save_notes(step)
    return {}


def _compile(message: Json, inputs: Path, step: Step) -> Json:
    graphs = [Graph.from_json(graph, inputs) for graph in message["graphs"]]
    socs = [Soc.from_json(soc) for soc in message["socs"]]
    options = Options.from_json(message.get("options", {}), len(graphs))
    if options.lpai and len(socs) > 1:
        raise TaskError("unsupported_option", "A binary for the LPAI serves one SoC.", "Leave out --one-binary.")
    for quantized in graphs if options.precision not in ("fp16", "prequantized") else ():
        quantized_models.load_notes(quantized, step)
    step.lowering, step.passes = (_shared(message.get(key), inputs, step) for key in ("lowering", "passes"))
    compiled = COMPILERS[graphs[0].format].runtime.compile(graphs, socs, options, step)
    app_io.check(compiled.signatures, options.io, step)
    if message.get("givesModels"):
        quantized_models.give_back(graphs, step)
    if message.get("recipe"):
        (step.outputs / "recipe.toml").write_text(message["recipe"], encoding="utf-8")
    return {"compile": compile_report.write(compiled, options.precision, step)}


def _shared(name: str | None, inputs: Path, step: Step) -> Shared | None:
    return Shared(inputs / name if (inputs / name).exists() else None, step.outputs / name) if name else None


def _reference(message: Json, inputs: Path, step: Step) -> Json:
    graph = Graph.from_json(message["graph"], inputs)
    if not message["graph"].get("model"):
        return {"reference": reference.write_without_model(graph, step)}
    signature = Signature.from_json(message["signature"]) if message.get("signature") else None
    return {"reference": reference.write(COMPILERS[graph.format].source.load(graph), graph, step, signature)}


def _run(message: Json, inputs: Path, step: Step) -> Json:
    for number, each in enumerate(message["runs"]):
        compiler = COMPILERS[each["format"]]
        if message.get("simulated"):
            check.simulate(compiler.source.load, each, inputs, f"output_{number}", step)
        elif each["reference"].get("inputsOnly"):
            prefix = f"{number}_" if len(message["runs"]) > 1 else ""
            check.keep_outputs(compiler.runtime.emulate, each, inputs, prefix, step)
        else:
            is_ours = not message.get("fromElsewhere")
            check.run(compiler.runtime.emulate, each, inputs, f"output_{number}", step, is_ours=is_ours)
    return {"validation": {}}


def _layers(message: Json, inputs: Path, step: Step) -> Json:
    float_graph, graph = (Graph.from_json(message[key], inputs) for key in ("floatGraph", "graph"))
    options = Options.from_json(message.get("options", {}), graphs=1).for_probing()
    compiler = COMPILERS[graph.format]
    float_model = compiler.source.load(float_graph)
    values = validation_samples.choose(float_graph, float_model).values
    probe = compiler.runtime.probe(float_model, graph, Soc.from_json(message["soc"]), options, step)
    report = layer_accuracy.compare(probe, values, step)
    del probe, float_model
    try:
        return {"layers": report | (shares.run(message["search"], inputs, step) if "search" in message else {})}
    except Exception as error:
        step.notice("search_incomplete", f"The layers' own shares of the error could not be simulated: {error}")
        return {"layers": report}


def _estimate(message: Json, inputs: Path, step: Step) -> Json:
    try:
        return {"estimate": estimating.run(message, inputs, step)}
    except Exception as error:
        if _may_be_a_shortcuts_fault(error, step) or _is_machines_fault(error):
            raise
        # As a result it is cached, which a failure is not.
        traceback.print_exception(error)
        return {"estimate": {"withheld": f"The compile that it needs failed: {str(error)[:300]}"}}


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
    "convert": _convert,
    "quantize": _quantize,
    "compile": _compile,
    "reference": _reference,
    "run": _run,
    "layers": _layers,
    "search": lambda message, inputs, step: {"search": search.run(message, inputs, step)},
    "estimate": _estimate,
    "repair": lambda message, inputs, step: {"repair": repair.run(message, inputs, step)},
    **{
        kind: functools.partial(_llm, kind)
        for kind in ("llmCalibrate", "llmCompile", "llmReference", "llmGenerate", "llmPerplexity")
    },
}
