"""Turns text into a model's tokens and back."""

import datetime
import shutil
from pathlib import Path
from typing import NoReturn, Protocol

import jinja2.sandbox
import pytorch_tokenizers
import tokenizers

from hexforge_toolchain.llm.params import read_json
from hexforge_toolchain.messages import TaskError

_FILES = ("tokenizer.json", "tokenizer.model", "tokenizer_config.json", "generation_config.json", "chat_template.jinja")
# A template that prints today's date would give a cached step another result each day.
_TEMPLATE_DATE = datetime.date(2025, 1, 1)


class Tokenizer(Protocol):
    # The file that qnn_llama_runner takes.
    name: str
    # Each of these ends an answer.
    stops: set[int]

    def start(self, text: str) -> list[int]:
        """`text` as the start of a document."""

    def prompt(self, text: str) -> list[int]:
        """`text` as a user's turn in a chat, or as `start` gives it if the model has no chat format."""

    def turn(self, text: str) -> str:
        """The text of that turn."""

    def encode(self, text: str) -> list[int]:
        """`text` alone."""

    def decode(self, tokens: list[int]) -> str: ...


def load(folder: Path) -> Tokenizer:
    kind: type[_HuggingFace | _Meta] = _HuggingFace if (folder / _HuggingFace.name).exists() else _Meta
    try:
        return kind(folder)
    except TaskError:
        raise
    except Exception as error:
        raise TaskError("bad_model_file", f"{kind.name} cannot be read: {error}.", "Get it anew.") from error


def copy(source: Path, target: Path) -> None:
    """Copies all that `load` reads."""
    for name in _FILES:
        if (source / name).exists():
            shutil.copyfile(source / name, target / name)


class _HuggingFace:
    name = "tokenizer.json"

    def __init__(self, folder: Path) -> None:
        self._tokenizer = tokenizers.Tokenizer.from_file(str(folder / self.name))
        self._tokenizer.no_truncation()
        self._tokenizer.no_padding()
        config = read_json(folder / "tokenizer_config.json")
        self._specials = {
            name: token["content"] if isinstance(token, dict) else token
            for name in ("bos_token", "eos_token")
            if (token := config.get(name))
        }
        file, template = folder / "chat_template.jinja", config.get("chat_template")
        if isinstance(template, list):
            template = {entry["name"]: entry["template"] for entry in template}.get("default")
        self._template = file.read_text(encoding="utf-8") if file.exists() else template
        listed = read_json(folder / "generation_config.json").get("eos_token_id")
        own = self._tokenizer.token_to_id(self._specials.get("eos_token", ""))
        self.stops = {
            token for token in (own, *(listed if isinstance(listed, list) else [listed])) if token is not None
        }

    def start(self, text: str) -> list[int]:
        return list(self._tokenizer.encode(text).ids)

    def prompt(self, text: str) -> list[int]:
        return self.encode(self.turn(text)) if self._template else self.start(text)

    def turn(self, text: str) -> str:
        return _render(self._template, text, self._specials) if self._template else text

    def encode(self, text: str) -> list[int]:
        return list(self._tokenizer.encode(text, add_special_tokens=False).ids)

    def decode(self, tokens: list[int]) -> str:
        return str(self._tokenizer.decode(tokens, skip_special_tokens=False))


def _render(template: str, text: str, specials: dict[str, str]) -> str:
    def refuse(message: str) -> NoReturn:
        raise jinja2.TemplateError(message)

    environment = jinja2.sandbox.ImmutableSandboxedEnvironment(
        trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
    )
    # These tags only mark the assistant's turns for training.
    for tag, plain in (("endgeneration", "endif"), ("generation", "if true")):
        for opening in ("{% ", "{%- "):
            template = template.replace(f"{opening}{tag} ", f"{opening}{plain} ")
    try:
        return environment.from_string(template).render(
            messages=[{"role": "user", "content": text}],
            add_generation_prompt=True,
            raise_exception=refuse,
            strftime_now=_TEMPLATE_DATE.strftime,
            **specials,
        )
    except jinja2.TemplateError as error:
        raise TaskError("bad_model_file", f"The chat template fails: {error}.", "Mend or remove it.") from error


class _Meta:
    """Llama 3's tiktoken file, which comes with no template."""

    name = "tokenizer.model"
    _TURN = "<|start_header_id|>user<|end_header_id|>\n\n{}<|eot_id|><|start_header_id|>assistant<|end_header_id|>\n\n"

    def __init__(self, folder: Path) -> None:
        self._tokenizer = pytorch_tokenizers.TiktokenTokenizer(str(folder / self.name))
        self.stops = {self._tokenizer.eos_id, self._tokenizer.special_tokens["<|eot_id|>"]}

    def start(self, text: str) -> list[int]:
        return [self._tokenizer.bos_id, *self.encode(text)]

    def prompt(self, text: str) -> list[int]:
        return self.start(self.turn(text))

    def turn(self, text: str) -> str:
        return self._TURN.format(text)

    def encode(self, text: str) -> list[int]:
        return list(self._tokenizer.encode(text, bos=False, eos=False, allowed_special="all"))

    def decode(self, tokens: list[int]) -> str:
        return str(self._tokenizer.decode(tokens))
