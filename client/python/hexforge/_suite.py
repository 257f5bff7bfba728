"""A suite with its files and labels. Only the server reads suites."""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from hexforge._api import Message, message
from hexforge._connection import Connection
from hexforge._inputs import FileFields, Inputs, as_path
from hexforge._plain import read_field
from hexforge._text import printable
from hexforge.errors import InputError

_MAX_SUITE_BYTES = 2 << 20
# The first that is set counts.
_CI_VARIABLES = {
    "commit": "GITHUB_SHA CI_COMMIT_SHA BUILDKITE_COMMIT CIRCLE_SHA1 GIT_COMMIT",
    "branch": (
        "GITHUB_HEAD_REF GITHUB_REF_NAME CI_COMMIT_REF_NAME BUILDKITE_BRANCH CIRCLE_BRANCH BRANCH_NAME GIT_BRANCH"
    ),
    "ci_url": "CI_PIPELINE_URL BUILDKITE_BUILD_URL CIRCLE_BUILD_URL BUILD_URL",
}


def ci_labels() -> dict[str, str]:
    labels = {key: next(filter(None, map(os.getenv, names.split())), "") for key, names in _CI_VARIABLES.items()}
    github = [os.getenv(f"GITHUB_{name}") for name in ("SERVER_URL", "REPOSITORY", "RUN_ID")]
    if all(github):
        labels["ci_url"] = "{}/{}/actions/runs/{}".format(*github)
    return {key: printable(value).strip() for key, value in labels.items() if value}


def prepare_suite(connection: Connection, suite: object, inputs: Inputs) -> Message:
    """Gives the `Suite` message. It names every mistake, and then every missing file, at once."""
    path = as_path(suite)
    text, file_name = (_read(path), printable(path.name)) if path else (_dump(suite), "suite")
    checked = connection.ask(message("CheckSuiteRequest", text=text, file_name=file_name))
    mistakes = [mistake.message for mistake in checked.mistakes]
    for entry in checked.paths:
        try:
            entry.files.extend(message("File", **file) for file in _add(inputs, entry, path.parent if path else Path()))
        except InputError as error:
            mistakes.append(f"{file_name}:{entry.line}: {error}")
    if mistakes:
        raise InputError(printable("\n".join(mistakes)))
    return message("Suite", text=text, file_name=file_name, paths=list(checked.paths))


def _add(inputs: Inputs, entry: Message, base: Path) -> list[FileFields]:
    kind, path = read_field(entry, "kind"), base / os.path.expanduser(entry.path)
    if kind == "language_model":
        return inputs.add_language_model(entry.path, base=base)
    if kind == "model" and entry.path.startswith("hf:"):
        return inputs.add_hub_model(Path(entry.path), base=base)
    if kind == "model":
        return inputs.add_model(path)[0]
    if_folder = read_field(entry, "if_folder")
    if if_folder == "tokenizer" and os.path.isdir(path):
        path /= "tokenizer.json"
    return [inputs.add_file_or_pictures(path) if if_folder == "pictures" else inputs.add_file(path)]


def _read(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            text = file.read(_MAX_SUITE_BYTES + 1)
    except OSError as error:
        raise InputError(f"cannot read the suite {path}: {error.strerror}") from None
    if len(text) > _MAX_SUITE_BYTES:
        raise InputError(f"the suite {path} is larger than 2 MiB")
    return text


def _dump(suite: object) -> bytes:
    def convert(value: Any) -> Any:
        if isinstance(value, os.PathLike):
            return os.fspath(value)
        if isinstance(value, Mapping):
            return dict(value)
        if hasattr(value, "tolist"):
            return value.tolist()
        raise InputError(f"a suite holds text, numbers and paths, not {type(value).__name__}: save models to files")

    if not isinstance(suite, Mapping):
        raise InputError(f"a suite is a path or a mapping, not {type(suite).__name__}")
    return json.dumps(suite, indent=1, ensure_ascii=False, default=convert).encode(errors="replace")
