"""A model in Hugging Face's layout, in a folder or on the hub."""

import importlib.util
import json
import os
import re
from collections.abc import Iterable
from pathlib import Path

from hexforge._blobs import similar_file
from hexforge.errors import InputError

_INDEX = "model.safetensors.index.json"
_FEEDING = ("preprocessor_config.json", "tokenizer.json")


def is_hub_model(path: Path) -> bool:
    return os.path.isfile(path / "config.json") or (str(path).startswith("hf:") and not os.path.exists(path))


def find_hub_model(model: str, base: Path) -> tuple[str, Path, list[Path]]:
    """Gives a transformers or timm model's name, its config, and its other files."""
    folder = base / os.path.expanduser(model)
    title = folder.resolve().name if folder.exists() else model.partition("@")[0].rpartition("/")[2]
    folder = folder if folder.exists() else fetch(model, folder, _FEEDING)
    weights = hub_weights(folder)
    others = [
        *sorted(weights),
        *[_INDEX] * (weights != ["model.safetensors"] and (folder / _INDEX).is_file()),
        *(name for name in _FEEDING if (folder / name).is_file()),
    ]
    return title, folder / "config.json", [folder / name for name in others]


def hub_weights(folder: Path) -> list[str]:
    """A model may keep a second copy of its weights, in another layout, beside those that its index names."""
    names = [path.name for path in folder.glob("[!.]*.safetensors")]
    if not names:
        raise InputError(f"{folder} has no .safetensors weights: save it with transformers' save_pretrained")
    if "model.safetensors" in names:
        return ["model.safetensors"]
    if not (folder / _INDEX).is_file():
        return names
    try:
        listed = set(json.loads((folder / _INDEX).read_bytes())["weight_map"].values())
    except (ValueError, LookupError, TypeError, AttributeError):
        raise InputError(f"{folder / _INDEX} is damaged") from None
    for name in listed - set(names):
        raise InputError(f"{folder} lacks {name!r}, which {_INDEX} lists")
    return list(listed)


def fetch(name: str, tried: Path, companions: Iterable[str]) -> Path:
    absent = f"there is no folder {str(tried)!r}{similar_file(tried)}"
    name, _, revision = name.partition("@")
    if not re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", name) or tried.parent.is_dir():
        raise InputError(absent)
    if importlib.util.find_spec("huggingface_hub") is None:
        raise InputError(f"{absent}; to take it from Hugging Face, install huggingface_hub")
    wanted = ["config.json", "tokenizer.json", "model*.safetensors", _INDEX, *companions]
    try:
        hub = importlib.import_module("huggingface_hub")
        return Path(hub.snapshot_download(name, revision=revision or None, allow_patterns=wanted))
    except Exception as error:
        raise InputError(f"{absent}, and Hugging Face did not give it: {error}") from error
