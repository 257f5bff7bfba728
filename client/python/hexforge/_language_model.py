"""Which files make up a language model. They are those that the command line takes, so both share a cache."""

import os
from pathlib import Path

from hexforge._hub import fetch, hub_weights
from hexforge.errors import InputError

_COMPANIONS = ("tokenizer_config.json", "generation_config.json", "chat_template.jinja")


def find_files(model: str, base: Path) -> dict[str, Path]:
    """By the names that the server expects. `model` is a folder, a file in one, or a name on Hugging Face's hub."""
    path = base / os.path.expanduser(model)
    if not path.exists():
        path = fetch(model, path, _COMPANIONS)
    folder = path if path.is_dir() else path.parent
    checkpoint = path if path.is_file() and path.suffix in (".pth", ".pt") else None
    if (folder / "config.json").is_file() and not checkpoint:
        files = {name: folder / name for name in ("config.json", "tokenizer.json", *hub_weights(folder))}
    elif (folder / "params.json").is_file():
        checkpoints = [checkpoint] if checkpoint else sorted(folder.glob("[!.]*.pth"))
        if len(checkpoints) != 1:
            raise InputError(f"{folder} has {len(checkpoints)} .pth checkpoints: name one whole one")
        tokenizer = "tokenizer.json" if (folder / "tokenizer.json").is_file() else "tokenizer.model"
        files = {"params.json": folder / "params.json", "checkpoint.pth": checkpoints[0], tokenizer: folder / tokenizer}
    else:
        raise InputError(f"{folder} has neither Hugging Face's config.json nor Meta's params.json")
    return dict(sorted((files | _companions(folder)).items()))


def find_tokenizer(path: Path) -> dict[str, Path]:
    """A tokenizer, or the one in a folder, and its companions."""
    path = path / "tokenizer.json" if os.path.isdir(path) else path
    return {"tokenizer.json" if path.suffix == ".json" else "tokenizer.model": path, **_companions(path.parent)}


def _companions(folder: Path) -> dict[str, Path]:
    return {name: folder / name for name in _COMPANIONS if (folder / name).is_file()}
