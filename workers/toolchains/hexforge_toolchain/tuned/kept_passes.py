"""Runs ExecuTorch's passes once for a graph. With new weights and scales, only QNN's builders and compiler run again.

Whatever a pass does with a weight's values or with a scale, but hand it on, must be known to `lowered_graphs`.
"""

import contextlib
import copy
import dataclasses
import functools
import hashlib
import pickle
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple
from unittest import mock

import torch
from executorch.backends.qualcomm._passes.qnn_pass_manager import QnnPassManager
from executorch.backends.qualcomm.qnn_preprocess import QnnBackend
from executorch.backends.qualcomm.utils.qnn_manager_lifecycle import QnnManagerContext, get_current_qnn_manager
from executorch.exir import schema

from hexforge_toolchain import app_io, native_log
from hexforge_toolchain.messages import Compiled, Options, Signature, Soc, Tensor, signatures_text
from hexforge_toolchain.runtimes.executorch import compile_spec, lower
from hexforge_toolchain.runtimes.executorch.quantized_io import Ends
from hexforge_toolchain.step import Shared, Step
from hexforge_toolchain.tuned import lowered_graphs, pte_parts
from hexforge_toolchain.tuned.fake_values import UnusualError
from hexforge_toolchain.tuned.outline import Encoding, Outline
from hexforge_toolchain.tuned.wrapping import around

_PREPROCESS = (QnnPassManager, "transform_for_preprocess_pipeline")


class _Kept(NamedTuple):
    outline: bytes
    encodings: list[Encoding]
    # Those in one set differ, and the passes have acted on that.
    compared: list[set[Encoding]]
    # By their place, the digests of the weights that the passes may have used up, and that must be as they were.
    fixed: dict[int, bytes]
    graphs: bytes
    signatures: list[Signature]
    # With an empty context binary.
    parts: pte_parts.Parts


def compile_programs(
    file: Shared, programs: dict[str, Any], socs: list[Soc], options: Options, step: Step, ends: dict[str, Ends]
) -> Compiled:
    """Starts from the passes in `file` if they fit. Otherwise it tries to leave its own there."""
    compile_ = functools.partial(lower.compile_programs, programs, socs, options, step, ends)
    # An outline does not look into subgraphs, such as a region under `no_grad`.
    if any(program.graph.find_nodes(op="get_attr") for program in programs.values()):
        return compile_()
    outline = Outline(programs, (options, [each.signature for each in ends.values()]))
    if file.kept:
        kept: _Kept = pickle.loads(file.kept.read_bytes())
        if kept.outline == outline.digest and kept.fixed == _digests(outline, set(kept.fixed)):
            with contextlib.suppress(UnusualError):
                return _compile_kept(kept, outline, compile_spec.build(socs, options), step, ends)
        print("[hexforge] the passes that were kept for this graph do not fit its weights, scales or SoC", flush=True)
    return _compile_and_keep(compile_, outline, ends, file.left)


def _compile_and_keep(
    compile_: Callable[[], Compiled], outline: Outline, ends: dict[str, Ends], file: Path
) -> Compiled:
    writer, written = lowered_graphs.Writer(outline.weights), []

    def write_graph(preprocess: Any, manager: Any, program: Any, **named: Any) -> Any:
        module = preprocess(manager, program, **named)
        with contextlib.suppress(UnusualError, pickle.PicklingError, TypeError):
            writer.write(program)
            written.append(program)
        return module

    with writer.watching(), around(*_PREPROCESS, write_graph):
        parts = pte_parts.of(compile_)
    if len(written) == len(ends) == parts.compiled.partitions and _has_no_weight_or_scale(parts):
        passed_on = {place for place in writer.passed_on if outline.weights[place].dim()}
        fixed = _digests(outline, set(range(len(outline.weights))) - passed_on)
        signatures, blank = [each.signature for each in ends.values()], _with_binary(parts, b"", {})
        compared = [group for group in writer.compared.values() if len(group) > 1]
        kept = _Kept(outline.digest, outline.encodings, compared, fixed, writer.file.getvalue(), signatures, blank)
        file.write_bytes(pickle.dumps(kept))
    return parts.compiled


def _compile_kept(kept: _Kept, outline: Outline, spec: list[Any], step: Step, ends: dict[str, Ends]) -> Compiled:
    reader = lowered_graphs.Reader(kept.graphs, outline.weights, _new_encodings(kept, outline))
    programs = {name: [reader.read()] for name in ends}
    pairs = zip(ends.values(), kept.signatures, strict=True)
    signatures = [_rescaled(each.signature, old, reader) for each, old in pairs]
    step.set_stage("compiling")
    with native_log.recorded() as log:
        binary = _build(programs, compile_spec.verbose(spec))
        figures = log.memory_figures()
    print("[hexforge] the graph's passes had run already, for other weights", flush=True)
    parts = _with_binary(
        kept.parts, binary, lower.contexts({name: [binary] for name in sorted(ends)}, several_socs=False)
    )
    for each, signature in zip(ends.values(), signatures, strict=True):
        each.signature = signature
    for plan in parts.program.execution_plan:
        if plan.name == Signature.KEY:
            plan.values[:] = [schema.EValue(schema.String(signatures_text(signatures)))]
        for delegate in plan.delegates:
            delegate.compile_specs = spec
    return parts.write(step, figures)


def _new_encodings(kept: _Kept, outline: Outline) -> dict[Encoding, Encoding]:
    """By the old ones."""
    pairs = set(zip(kept.encodings, outline.encodings, strict=True))
    new = dict(pairs)
    if len(new) < len(pairs) or any(len({new.get(old) for old in group}) < len(group) for group in kept.compared):
        raise UnusualError
    return new


def _build(programs: dict[str, list[Any]], spec: list[Any]) -> bytes:
    """Asks QNN about each operator first, as partitioning does."""

    def build_operators(build: Any, *arguments: Any) -> Any:
        operators = build(*arguments)
        # The last passes join casts into ones that QNN compiles, and yet says that it would not.
        asked = [wrapper for each in operators if (wrapper := each.GetOpWrapper()).GetOpConfig()["typeName"] != "Cast"]
        if not all(get_current_qnn_manager(spec).IsNodeSupportedByBackend([each]) for each in asked):
            raise UnusualError
        return operators

    lower.prepare_builders()
    with (
        QnnManagerContext({"": spec}),
        mock.patch.object(*_PREPROCESS, lambda _, program, **__: program.graph_module),
        around(QnnBackend, "_build_op_wrappers", build_operators),
    ):
        results = QnnBackend.preprocess_multimethod(programs, dict.fromkeys(programs, (spec,)))
    return bytes(next(iter(results.values()))[0].processed_bytes)


def _rescaled(planned: Signature, old: Signature, reader: lowered_graphs.Reader) -> Signature:
    """Lowering gives a tensor that has no scale the model's own."""

    def rescale(plan: Tensor, tensor: Tensor) -> Tensor:
        return (
            plan
            if plan == tensor
            else app_io.quantized(plan, tensor.dtype, *reader.new(tensor.scale, tensor.zero_point))
        )

    inputs, outputs = map(rescale, planned.inputs, old.inputs), map(rescale, planned.outputs, old.outputs)
    return Signature(planned.graph, list(inputs), list(outputs))


def _has_no_weight_or_scale(parts: pte_parts.Parts) -> bool:
    file, program = parts.pte["pte_file"], parts.program
    quantizes = any("quantize" in operator.name for plan in program.execution_plan for operator in plan.operators)
    return not (
        quantizes or file.mutable_data or file.named_data or any(each.storage for each in program.constant_buffer)
    )


def _with_binary(parts: pte_parts.Parts, binary: bytes, contexts: dict[str, bytes]) -> pte_parts.Parts:
    made = pte_parts.Parts(copy.deepcopy(parts.pte), dataclasses.replace(parts.compiled, contexts=contexts))
    for each in made.program.backend_delegate_data:
        each.data = binary
    return made


def _digests(outline: Outline, places: set[int]) -> dict[int, bytes]:
    flat = {place: outline.weights[place].flatten().contiguous().view(torch.uint8) for place in places}
    return {place: hashlib.sha256(weight.numpy()).digest() for place, weight in flat.items()}
