"""Runs the float model, and writes what a device will be given and what it should give back."""

import dataclasses
from collections.abc import Iterator

import numpy as np

from hexforge_toolchain import app_io, classifiers, samples, validation_samples
from hexforge_toolchain.messages import Graph, Json, Signature, TaskError, Tensor
from hexforge_toolchain.step import Step

# The most files that a worker takes from a step.
_MOST_TENSORS = 20_000
# Scaling a picture overshoots a little.
_MOST_STRAY_PIXELS = 0.02


def write(model: validation_samples.FloatModel, graph: Graph, step: Step, signature: Signature | None = None) -> Json:
    """Writes `input_<sample>_<index>.raw` and `golden_<sample>_<index>.raw`, and returns their v1.Reference.

    `signature` is that of a binary whose tensors are not the model's.
    """
    chosen, reference = _write_inputs(graph, model, step, signature)
    step.set_stage("running the float model")
    outputs: list[Tensor] = []
    has_labels, choices = chosen.source_file and chosen.source_file.file.labels is not None, []
    runs = _run_for(signature, model, chosen.values) if signature else chosen.outputs or map(model.run, chosen.values)
    for number, golden in enumerate(runs):
        _write_arrays(step, f"golden_{number}", golden)
        found = [Tensor(name, a.dtype.name, a.shape) for name, a in zip(model.output_names(), golden, strict=True)]
        if outputs and found != outputs:
            changed = next(new.name for new, old in zip(found, outputs, strict=True) if new != old)
            raise TaskError(
                "data_dependent_shape",
                f"The shape of the output '{changed}' depends on the data: it changes from sample to sample.",
                "Pad that output to a fixed size, or move the step that selects from it out of the model.",
                "FAULT_MODEL",
            )
        outputs = found
        _notice_nan(step, outputs, golden)
        if has_labels:
            choices.append(list(map(classifiers.choices, golden)))
    if model.draws_random_numbers():
        step.notice("draws_random_numbers", f"{graph.name} draws random numbers, so no two runs give the same values.")
    if signature:
        pairs = zip(signature.outputs, outputs, strict=True)
        outputs = [dataclasses.replace(given, shape=found.shape) for given, found in pairs]
    reference |= {"outputs": [tensor.to_json() for tensor in outputs], "classifiers": classifiers.find(model, golden)}
    if chosen.source_file and has_labels:
        by_output = [np.concatenate(each) for each in zip(*choices, strict=True)]
        reference |= _write_labels(chosen.source_file, chosen.values, golden, by_output, reference["classifiers"], step)
    return reference


def _run_for(
    signature: Signature, model: validation_samples.FloatModel, values: list[samples.Sample]
) -> Iterator[list[samples.Array]]:
    if len(signature.outputs) != len(model.output_names()):
        summary = f"The model has {len(model.output_names())} outputs, but the binary has {len(signature.outputs)}."
        raise TaskError("input_mismatch", summary, "Give the model that the binary was compiled from.")
    for sample in values:
        outputs = model.run(list(map(app_io.reachable, sample, signature.inputs)))
        yield list(map(app_io.to_golden, outputs, signature.outputs))


def _notice_stray_pixels(step: Step, inputs: list[Tensor], values: list[samples.Sample]) -> None:
    for index, tensor in enumerate(inputs):
        pixels = (app_io.as_pixel_values(sample[index], tensor) for sample in values if tensor.mean)
        if (share := sum(np.mean(abs(each - 127.5) > 129) for each in pixels) / len(values)) > _MOST_STRAY_PIXELS:
            text = f"{share:.0%} of the samples' values of {tensor.name} are no pixel under this --mean and --std: "
            step.notice("pixels_out_of_range", text + "check that those are the model's own.")


def _write_labels(
    file: samples.Loaded,
    values: list[samples.Sample],
    golden: list[samples.Array],
    choices: list[samples.Array],
    known: list[int],
    step: Step,
) -> Json:
    try:
        index, labels = classifiers.fit(classifiers.labels_of(file, values), file.file.classes, golden, choices, known)
    except classifiers.UnfitLabelsError as error:
        step.notice("labels_unused", f"No accuracy is measured on the samples' labels: {error}.")
        return {}
    labels.tofile(step.outputs / "labels.raw")
    has_scores = classifiers.count_classes(golden[index]) > 1
    return {"labelledOutput": index, "classifiers": sorted({*known, index}) if has_scores else known}


def write_without_model(graph: Graph, step: Step) -> Json:
    """For a binary that came without its float model: there are no golden files."""
    _, reference = _write_inputs(graph, None, step)
    return {**reference, "inputsOnly": True}


def _write_inputs(
    graph: Graph, model: validation_samples.FloatModel | None, step: Step, signature: Signature | None = None
) -> tuple[validation_samples.Chosen, Json]:
    chosen = validation_samples.choose(graph, model)
    for notice_id, text in chosen.notices.items():
        step.notice(notice_id, text)
    _refuse_too_many(len(chosen.values), len(graph.inputs) + (len(model.output_names()) if model else 0))
    for number, sample in enumerate(chosen.values):
        given = list(map(app_io.to_input, sample, signature.inputs)) if signature else sample
        _write_arrays(step, f"input_{number}", given)
    if signature and chosen.source_file:
        _notice_stray_pixels(step, signature.inputs, chosen.values)
    inputs = [tensor.to_json() for tensor in (signature or graph).inputs]
    return chosen, {"inputs": inputs, "samples": len(chosen.values), "source": chosen.source}


def _refuse_too_many(count: int, tensors_each: int) -> None:
    if count * tensors_each > _MOST_TENSORS:
        raise TaskError(
            "too_many_samples",
            f"{count} samples of {tensors_each} inputs and outputs pass the limit of {_MOST_TENSORS} tensors.",
            f"Give --inputs at most {_MOST_TENSORS // tensors_each} samples.",
        )


def _write_arrays(step: Step, prefix: str, arrays: list[samples.Array]) -> None:
    for index, array in enumerate(arrays):
        (step.outputs / f"{prefix}_{index}.raw").write_bytes(array.tobytes(order="C"))


def _notice_nan(step: Step, outputs: list[Tensor], golden: list[samples.Array]) -> None:
    for tensor, array in zip(outputs, golden, strict=True):
        if not np.isfinite(array).all():
            step.notice("reference_not_finite", f"The float model itself gives NaN or infinity in {tensor.name}.")
