"""The files of one submission: the user's own, and those written for what was in memory."""

import os
import shutil
import tempfile
import weakref
from collections.abc import Callable, Mapping
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np

from hexforge import _export, _pictures, _samples
from hexforge._blobs import LocalFile, describe_file, is_safe_name
from hexforge._hub import find_hub_model, is_hub_model
from hexforge._language_model import find_files, find_tokenizer
from hexforge._model_file import read_model_file
from hexforge._text import printable
from hexforge.errors import InputError
from hexforge.options import Graph, PictureOptions

# The fields of a `File` message.
FileFields = dict[str, Any]


def path_of(what: str, value: object) -> Path:
    if (path := as_path(value)) is None:
        raise InputError(f"{what} takes a path, not {type(value).__name__}")
    return path


def as_path(value: object) -> Path | None:
    return Path(os.path.expanduser(os.fsdecode(value))) if isinstance(value, str | os.PathLike) else None


def _are_shapes(given: Any) -> bool:
    return isinstance(given, list | tuple) and bool(given) and all(isinstance(each, list | tuple) for each in given)


class Inputs:
    """What it wrote is kept until `discard`, in case the server loses a file and asks for it again."""

    def __init__(self, check_size: Callable[[Path], None] = lambda _: None) -> None:
        self._check_size = check_size
        self.files: list[LocalFile] = []
        self._removals: list[Any] = []

    def discard(self) -> None:
        for remove in self._removals:
            remove()

    def new_folder(self) -> Path:
        folder = tempfile.mkdtemp(prefix="hexforge-")
        self._removals.append(weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True))
        return Path(folder)

    def add_file(self, path: Path, name: str = "") -> FileFields:
        self._check_size(path)
        self.files.append(describe_file(path, name or " ".join(printable(path.name).split()) or "file"))
        return vars(self.files[-1].file)

    def add_file_or_pictures(self, path: Path) -> FileFields:
        if not os.path.isdir(path):
            return self.add_file(path)
        _pictures.pack(path, packed := self.new_folder() / f"{path.resolve().name[:200]}.zip")
        return self.add_file(packed)

    def add_optional(self, what: str, given: object) -> FileFields | None:
        return None if given is None else self.add_file(path_of(what, given))

    def add_ways_to_read(self, pictures: PictureOptions | None, tokenizer: Any) -> dict[str, Any]:
        """Gives those fields of a `Graph` message."""
        if hasattr(tokenizer, "save_pretrained"):
            tokenizer.save_pretrained(folder := self.new_folder())
            tokenizer = folder
        if (path := as_path(tokenizer)) and os.path.isdir(path):
            tokenizer = path / "tokenizer.json"
        given: Mapping[str, Any] = pictures or {}
        numbers = {key: np.ravel(each).tolist() for key, each in given.items() if key in ("mean", "std")}
        return {
            "pictures": pictures and {**pictures, **numbers},
            "tokenizer": self.add_optional("tokenizer", tokenizer),
        }

    def add_model(self, path: Path, name: str = "") -> tuple[list[FileFields], dict[str, int]]:
        """Gives the model and then its external data, and the ranks of its inputs."""
        files = [self.add_file(path, name)]
        model = read_model_file(path)
        for data in dict.fromkeys(PurePosixPath(location).as_posix() for location in model.external_data):
            # The server reports what is missing or unsafe.
            if not is_safe_name(data) or not os.path.isfile(path.parent / data):
                continue
            real = (path.parent / data).resolve()
            # Download caches link both the model and its data into one other folder.
            if not real.is_relative_to(path.parent.resolve()) and real.parent != path.resolve().parent:
                raise InputError(f"the external data {data!r} of {path} is a link out of its folder: copy it there")
            files.append(self.add_file(path.parent / data, data))
        return files, model.ranks

    def add_hub_model(self, path: Path, name: str | None = None, base: Path = Path()) -> list[FileFields]:
        """Gives its config, under the model's name, and then its other files."""
        title, config, others = find_hub_model(str(path).removeprefix("hf:"), base)
        return [self.add_file(config, f"{name or title}.json"), *(self.add_file(each, each.name) for each in others)]

    def add_samples(self, what: str, samples: Any, ranks: Mapping[str, int]) -> FileFields | None:
        if samples is None:
            return None
        try:
            if (path := as_path(samples)) is None:
                path = self.new_folder() / f"{what}.npz"
                _samples.save(_samples.collect(samples, ranks), path)
            return self.add_file_or_pictures(path)
        except InputError as error:
            raise InputError(f"{what}: {error}") from None

    def add_graph(self, graph: Graph, *, name: str | None = None) -> dict[str, Any]:
        """Gives the fields of a `Graph` message, but for its name. `name` is the stem of the model's file."""
        is_module = _export.is_module(graph.model)
        path = as_path(graph.model)
        if path is None:
            path = _export.save_model(graph.model, graph.example_inputs, self.new_folder())
            name = name or (type(graph.model).__name__ if is_module else None)
        if is_hub_model(path):
            (model, *external_data), ranks = self.add_hub_model(path, name), dict[str, int]()
        else:
            (model, *external_data), ranks = self.add_model(path, f"{name}{path.suffix}" if name else "")
        shapes, inputs, dtypes = dict(graph.shapes or {}), graph.inputs, {}
        if _export.is_script(graph.model) and graph.example_inputs is not None:
            # Its file says nothing of its inputs.
            arrays = _samples.name_arrays(graph.example_inputs, dict.fromkeys(_export.script_inputs(graph.model), 0))
            ranks = {key: array.ndim for key, array in arrays.items()}
            dtypes = {key: array.dtype.name for key, array in arrays.items()}
        word = graph.calibration.strip().lower() if isinstance(graph.calibration, str) else None
        stand_in, samples = (word, None) if word in ("example", "random") else (None, graph.calibration)
        example = None
        if graph.example_inputs is not None and not is_module and ranks:
            arrays = _samples.name_arrays(graph.example_inputs, ranks)
            shapes = {key: array.shape for key, array in arrays.items()} | shapes
            example = self.add_samples("example", arrays, ranks) if samples is None else None
        calibration = self.add_samples("calibration", samples, ranks)
        return {
            "model": model,
            "external_data": external_data,
            "shapes": [
                {"name": key, "dims": dims, "dtype": dtypes.get(key)}
                for key, given in shapes.items()
                for dims in (given if _are_shapes(given) else [given])
            ],
            "calibration": calibration,
            "calibration_stand_in": stand_in,
            "example": example,
            "inputs": calibration if inputs is samples else self.add_samples("inputs", inputs, ranks),
        }

    def add_language_model(self, model: Any, tokenizer: Any = None, base: Path = Path()) -> list[FileFields]:
        if all(hasattr(part, "save_pretrained") for part in (model, tokenizer)):
            folder = self.new_folder()
            model.save_pretrained(folder)
            tokenizer.save_pretrained(folder)
            model = folder
        elif as_path(model) is None or tokenizer is not None:
            raise InputError("give a folder that holds the tokenizer too, or a model and a tokenizer of transformers")
        return [self.add_file(path, name) for name, path in find_files(os.fsdecode(model), base).items()]

    def add_for_prompt(self, model: Any, tokenizer: Any) -> tuple[FileFields, list[FileFields]]:
        """Gives the tokenizer, and the files that go with it: those of the float model too, if there is one."""
        if model is not None and (tokenizer is None or as_path(model) is None):
            files = self.add_language_model(model, tokenizer)
        elif tokenizer is None:
            raise InputError("a prompt needs the model's tokenizer")
        else:
            if hasattr(tokenizer, "save_pretrained"):
                tokenizer.save_pretrained(folder := self.new_folder())
                tokenizer = folder
            own = find_files(str(path_of("model", model)), Path()) if model is not None else {}
            found = {name: path for name, path in own.items() if not name.startswith("tokenizer.")}
            files = [
                self.add_file(path, name)
                for name, path in (found | find_tokenizer(path_of("tokenizer", tokenizer))).items()
            ]
        words = next(file for file in files if file["name"].startswith("tokenizer."))
        return words, [file for file in files if file is not words]
