"""Tells which of a model's outputs are scores of classes, and which one the samples' labels are for."""

import re

import numpy as np

from hexforge_toolchain.samples import Array, Loaded, Sample
from hexforge_toolchain.validation_samples import FloatModel

_SCORES = re.compile(r"logit|prob|score|class", re.IGNORECASE)
_OTHERS = re.compile(r"embed|hidden|pool|feat|latent|box|landmark|keypoint|coord", re.IGNORECASE)


def count_classes(output: Array) -> int:
    """Its last axis that is longer than 1. An output that holds the classes themselves counts as 1."""
    return next((size for size in reversed(output.shape) if size > 1), 1) if output.dtype.kind == "f" else 1


def find(model: FloatModel, outputs: list[Array]) -> list[int]:
    """Their places among one sample's outputs. A row for each token counts only if its name says so."""
    found = []
    for index, (name, output, is_layers) in enumerate(
        zip(model.output_names(), outputs, model.ends_in_a_layer(), strict=True)
    ):
        is_named, classes = bool(_SCORES.search(name)), count_classes(output)
        is_row = output.ndim > 1 and classes == output.shape[1] == output.size // max(len(output), 1)
        is_scores = (is_named or is_layers) if is_row or output.ndim == 1 else is_named and output.ndim == 3
        if classes > 1 and is_scores and not _OTHERS.search(name):
            found.append(index)
    return found


def judged_by_top_class(model: FloatModel, outputs: list[Array]) -> list[int]:
    """Under a gate on agreement, as the server judges: without a classifier, any floats of two axes."""
    rows = [
        index for index, each in enumerate(outputs) if each.dtype.kind == "f" and each.ndim == 2 and each.shape[1] > 1
    ]
    return find(model, outputs) or rows


def choices(output: Array) -> Array:
    """The class of each row."""
    classes = count_classes(output)
    return output.reshape(-1, classes).argmax(1) if classes > 1 else output.ravel()


class UnfitLabelsError(Exception):
    """Says why."""


def labels_of(file: Loaded, chosen: list[Sample]) -> Array:
    """A row for each of these samples, which are among the file's."""
    labels = np.asarray(file.file.labels)
    if (
        labels.dtype.kind not in "biuf"
        or not labels.size
        or (labels != labels.round() if labels.dtype.kind == "f" else np.False_).any()
    ):
        raise UnfitLabelsError("they are not whole numbers")
    if labels.size % len(file.values):
        raise UnfitLabelsError(f"there are {labels.size} for {len(file.values)} samples")
    places = {id(sample): place for place, sample in enumerate(file.values)}
    return labels.reshape(len(file.values), -1)[[places[id(sample)] for sample in chosen]].astype(np.int64)


def fit(
    labels: Array, listed: int | None, outputs: list[Array], chosen: list[Array], known: list[int]
) -> tuple[int, Array]:
    """The output that they are for, and a class for each of its rows.

    `chosen` has each output's `choices` over all samples. `known` are the classifiers. Any other output must show, by
    being mostly right, that the labels are its own. Of several, it is the one that is most often right.
    """
    why, fitting = "no output has a class, or scores of classes, for each of them", []
    for index in range(len(outputs)):
        classes, own = count_classes(outputs[index]), labels.ravel()
        if classes > 1 and own.size == chosen[index].size * classes and (own.reshape(-1, classes).sum(1) == 1).all():
            own = own.reshape(-1, classes).argmax(1)
        if own.size != chosen[index].size or (classes == 1 and outputs[index].dtype.kind == "f"):
            continue
        if index not in known and _share_right(own, chosen[index]) <= 0.5:
            continue
        if classes > 1 and own.max() >= classes:
            why = f"they reach {own.max()}, and the model's {classes} classes count from 0"
        elif classes > 1 and listed not in (None, classes):
            why = f"{listed} folders cannot name {classes} classes, unless each is named by its class's number"
        else:
            fitting.append((index, _in_trained_order(own, chosen[index], classes)))
    if not fitting:
        raise UnfitLabelsError(why)
    return max(fitting, key=lambda each: (_share_right(each[1], chosen[each[0]]), each[0] in known))


def _share_right(labels: Array, chosen: Array) -> float:
    """A negative label says that the class is unknown."""
    return float((labels == chosen)[labels >= 0].sum() / max(1, (labels >= 0).sum()))


def _in_trained_order(labels: Array, chosen: Array, classes: int) -> Array:
    """torchvision sorts numbered folders as text, so a model that it trained has 10 before 2."""
    if classes <= 10:
        return labels
    as_text = np.where(labels < 0, labels, np.arange(classes).astype(str).argsort().argsort()[labels.clip(0)])
    return as_text if _share_right(as_text, chosen) > max(0.5, _share_right(labels, chosen)) else labels
