"""The folder of one target's artifacts, where a usual name only ever stands for a binary that passed.

net.pte            passed
net.pte.failed     did not
net.pte.previous   was there before a job that gave no such file
"""

import mmap
import re
from pathlib import Path

from hexforge._api import Message
from hexforge._blobs import describe_file
from hexforge.errors import InputError
from hexforge.results import Target

FAILED = ".failed"
PREVIOUS = ".previous"
# By the ending of a binary: that of its models.
_ENDINGS = {".pte": "pt2", "_ctx.onnx": "onnx", "_npu.tflite": "tflite"}
_RECIPE = ".recipe.toml"


def has_failed_binary(job: Message, target: Target) -> bool:
    """A run makes none."""
    return not job.HasField("run") and target.state != "succeeded"


def set_aside_older(job: Message, target: Target, folder: Path) -> list[str]:
    """Renames what would be taken for the target's result and is not, and gives those names.

    It leaves the job's inputs, and other binaries with their contexts.
    """
    try:
        stale = [] if job.HasField("run") or not folder.is_dir() else sorted(_stale_files(job, target, folder))
        for name in stale:
            (folder / name).replace(folder / (name + PREVIOUS))
    except OSError as error:
        raise InputError(f"cannot set the older files in {folder} aside: {error.strerror}") from None
    return stale


def _stale_files(job: Message, target: Target, folder: Path) -> set[str]:
    files = {path.name for path in folder.iterdir() if path.is_file()}
    binaries = {name for name in files.intersection(target.binary_names) if not _is_input(job, folder / name)}
    artifacts = {file.name for file in target.artifacts}
    if not has_failed_binary(job, target):
        # They are about to be replaced. But a recipe may hold the user's edits.
        recipes = [file for file in target.artifacts if file.name in files and file.name.endswith(_RECIPE)]
        edited = {
            file.name for file in recipes if describe_file(folder / file.name, file.name).file.sha256 != file.sha256
        }
        files -= artifacts - edited
    stale = binaries | artifacts
    for binary in binaries:
        stale |= _contexts_of(job, folder / binary, files)
    for binary in set(target.binary_names) - (files - binaries):
        stale |= _sources_of(job, binary)
    stale = {name for name in stale & files if not _is_input(job, folder / name)}
    stale -= {
        name.removesuffix(PREVIOUS)
        for name in files
        if name.endswith(_RECIPE + PREVIOUS) and _is_input(job, folder / name)
    }
    for other in files - binaries:
        if other.endswith(tuple(_ENDINGS)):
            stale -= _contexts_of(job, folder / other, stale)
    return stale


def _is_input(job: Message, path: Path) -> bool:
    inputs = [*job.llm.files, job.llm.calibration, job.compile.recipe]
    for graph in job.compile.graphs:
        inputs += [graph.model, graph.calibration, graph.inputs, graph.tokenizer, graph.encodings, *graph.external_data]
    digests = {file.sha256 for file in inputs if file.size_bytes == path.stat().st_size}
    return bool(digests) and describe_file(path, path.name).file.sha256 in digests


def _sources_of(job: Message, binary: str) -> set[str]:
    """The recipe, the costs and the quantized models that would be taken for the binary's."""
    ending, extension = next((each for each in _ENDINGS.items() if binary.endswith(each[0])), ("", ""))
    stem = binary.removesuffix(ending)
    starts = [stem, *(f"{stem}.{graph.name}" for graph in job.compile.graphs)]
    return {stem + _RECIPE, f"{binary}.costs.json", *(f"{start}.quantized.{extension}" for start in starts)}


def _contexts_of(job: Message, binary: Path, files: set[str]) -> set[str]:
    """Those of `files` that are contexts of the binary, with their manifests. Their names do not say whose they are."""
    methods = "|".join([".*forward", *(re.escape(graph.name) for graph in job.compile.graphs)])
    named = [binary.parent / name for name in files if re.fullmatch(rf"({methods})_\d+\.(bin|dlc)", name)]
    return {name for path in named if _holds(binary, path) for name in (path.name, f"{path.stem}.json")}


def _holds(whole: Path, part: Path) -> bool:
    if not whole.is_file() or not 0 < part.stat().st_size <= whole.stat().st_size:
        return False
    with whole.open("rb") as outer, part.open("rb") as inner:
        haystack, needle = (mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) for file in (outer, inner))
        with haystack, needle:
            return haystack.find(needle, 0) >= 0
