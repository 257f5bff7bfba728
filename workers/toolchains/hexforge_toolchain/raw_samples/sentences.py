"""A text with one sample on each line."""

import re
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from tokenizers import Tokenizer

from hexforge_toolchain import plain_text
from hexforge_toolchain.messages import TaskError, Tensor
from hexforge_toolchain.raw_samples.labelled import Labelled, in_whole_batches

_LABELLED = re.compile(r"(.*\S)\s*\t\s*(-?\d{1,9})")
_PADS = ("[PAD]", "<pad>", "<|pad|>", "<|endoftext|>")
# What an input takes, by a part of its name.
_PARTS = {"mask": "attention_mask", "type": "type_ids", "segment": "type_ids", "position": "positions"}


def read(path: Path, tokenizer_file: Path, inputs: list[Tensor]) -> Labelled:
    lines = [line.strip() for line in re.split(r"[\r\n]", _text(path)) if line.strip()]
    matches = [_LABELLED.fullmatch(line) for line in lines]
    # A table's first line may be its heading.
    if len(lines) > 1 and "\t" in lines[0] and not matches[0] and all(matches[1:]):
        del lines[0], matches[0]
    batch, length = (1, *inputs[0].shape)[-2:]
    count = in_whole_batches(len(lines), batch, "lines of text", inputs, 8 * length * len(inputs))
    pairs = [match.groups() for match in matches if match] if all(matches) else None
    encoded = _tokenizer(tokenizer_file, length).encode_batch([text for text, _ in pairs] if pairs else lines)[:count]

    def column(part: str, tensor: Tensor) -> NDArray[Any]:
        rows = [range(length) if part == "positions" else getattr(each, part) for each in encoded]
        return np.array(rows, np.int64).astype(tensor.dtype if tensor.dtype.startswith("float") else np.int64)

    labels = np.array([int(label) for _, label in pairs[:count]]) if pairs else None
    return Labelled(list(map(column, _parts(inputs), inputs)), labels)


def _text(path: Path) -> str:
    if not (text := plain_text.decode(path.read_bytes())):
        raise TaskError("bad_samples", "The samples are neither arrays nor UTF-8 text.", "Save the text as UTF-8.")
    return text


def _tokenizer(path: Path, length: int) -> Any:
    try:
        tokenizer = Tokenizer.from_str(path.read_text(encoding="utf-8-sig"))
    except Exception as error:
        fix = "Give the model's tokenizer.json, as save_pretrained writes it."
        raise TaskError("bad_samples", f"The tokenizer cannot be read: {error}.", fix) from None
    known = (number for number in map(tokenizer.token_to_id, _PADS) if number is not None)
    own = tokenizer.padding or {"pad_id": next(known, 0), "direction": "right"}
    tokenizer.enable_truncation(length)
    tokenizer.enable_padding(direction=own["direction"], pad_id=own["pad_id"], length=length)
    return tokenizer


def _parts(inputs: list[Tensor]) -> list[str]:
    parts = [next((part for word, part in _PARTS.items() if word in each.name.lower()), "ids") for each in inputs]
    if parts.count("ids") != 1 or len({each.shape for each in inputs}) > 1:
        raise TaskError(
            "bad_samples",
            f"Text gives tokens, their mask, types and positions. The model takes {', '.join(e.name for e in inputs)}.",
            "Name the inputs as transformers does and give them one shape, or save the samples as an .npz.",
        )
    return parts
