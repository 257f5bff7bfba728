"""Runs a binary on the emulator with a reference's inputs. The worker compares what it gives with the golden files."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from packaging.version import Version

from hexforge_toolchain import qnn_sdk, samples
from hexforge_toolchain.messages import Graph, Json, TaskError, Tensor
from hexforge_toolchain.step import Step
from hexforge_toolchain.validation_samples import FloatModel

Emulated = Callable[[samples.Sample], list[samples.Array]]


@dataclass(frozen=True)
class Method:
    """One entry point of a binary."""

    binary: Path
    name: str
    # As the float model names them.
    input_names: list[str]


def run(
    load: Callable[[Method], Emulated], message: Json, files: Path, prefix: str, step: Step, *, is_ours: bool = True
) -> None:
    """Does a v1.BinaryRun on the task's `files`, and writes `<prefix>_<sample>_<index>.raw`."""
    inputs, outputs = _tensors(message, "inputs"), _tensors(message, "outputs")
    step.set_stage("loading the binary on the emulator")
    try:
        binary = load(Method(files / message["binary"], message["graph"], [tensor.name for tensor in inputs]))
    except Exception as error:
        if not is_ours:
            _refuse_if_newer(files / message["binary"])
            raise
        raise _cannot("load", error) from error

    def checked(sample: samples.Sample) -> list[samples.Array]:
        try:
            arrays = binary(sample)
        except Exception as error:
            raise _cannot("run", error) from error
        _require_signature(outputs, arrays)
        return arrays

    _run_samples(checked, "the emulator", message, files, prefix, step)


def keep_outputs(load: Callable[[Method], Emulated], message: Json, files: Path, prefix: str, step: Step) -> None:
    """For a run without a float model. Its files are named as a farm names them."""
    run(load, message, files, f"{prefix}output", step, is_ours=False)
    tensors = {key: message["reference"].get(key, []) for key in ("inputs", "outputs")}
    (step.outputs / f"{prefix}tensors.json").write_text(json.dumps({"name": message["graph"], **tensors}))


def simulate(load: Callable[[Graph], FloatModel], message: Json, files: Path, prefix: str, step: Step) -> None:
    """The same for a quantized model, on the CPU."""
    graph = Graph(message["graph"], files / message["binary"], message["format"], _tensors(message, "inputs"), None)
    _run_samples(load(graph).run, "the CPU", message, files, prefix, step)


def _tensors(message: Json, key: str) -> list[Tensor]:
    return [Tensor.from_json(each) for each in message["reference"].get(key, [])]


def _run_samples(model: Emulated, where: str, message: Json, files: Path, prefix: str, step: Step) -> None:
    count, folder, inputs = (
        message["reference"]["samples"],
        files / message["referenceFolder"],
        _tensors(message, "inputs"),
    )
    for number in range(count):
        step.set_stage(f"running sample {number + 1} of {count} on {where}")
        sample = [
            np.fromfile(folder / f"input_{number}_{index}.raw", tensor.dtype).reshape(tensor.shape)
            for index, tensor in enumerate(inputs)
        ]
        for index, array in enumerate(model(sample)):
            array.tofile(step.outputs / f"{prefix}_{number}_{index}.raw")


def _refuse_if_newer(binary: Path) -> None:
    """For a binary that did not load. ONNX Runtime passes on only that an argument was invalid."""
    built, own = qnn_sdk.version_in(binary), qnn_sdk.version()
    if built and Version(built) > Version(own):
        raise TaskError(
            "context_binary_sdk_mismatch",
            f"The binary was compiled by QNN {built}, and the older QNN {own} refuses it.",
            f"Run it with QNN {built} or newer, or compile it with --qnn-version {own}.",
            "FAULT_INPUT",
        )


def _cannot(verb: str, error: Exception) -> TaskError:
    return TaskError(
        "binary_does_not_run",
        f"The model compiled, but its binary does not {verb} on the emulator: {' '.join(str(error).split())[:400]}",
        "Qualcomm's toolchain has written a faulty binary, unless an index among the inputs is out of range. Write the "
        "operators that the report lists on the CPU another way.",
        "FAULT_MODEL",
    )


def _require_signature(wanted: list[Tensor], arrays: list[samples.Array]) -> None:
    fix = "Qualcomm's toolchain has miscompiled the operator that makes this output: write that operator another way."
    if len(arrays) != len(wanted):
        summary = f"The float model has {len(wanted)} outputs, but the binary has {len(arrays)}."
        raise TaskError("output_mismatch", summary, fix, "FAULT_MODEL")
    for tensor, array in zip(wanted, arrays, strict=True):
        # QNN has no scalars, and a dimension of 1 moves no value.
        if array.dtype.name != tensor.dtype or array.squeeze().shape != tuple(n for n in tensor.shape if n != 1):
            summary = (
                f"The output '{tensor.name}' is {tensor.dtype}{list(tensor.shape)} in the float model, "
                f"but {array.dtype.name}{list(array.shape)} in the binary."
            )
            raise TaskError("output_mismatch", summary, fix, "FAULT_MODEL")
