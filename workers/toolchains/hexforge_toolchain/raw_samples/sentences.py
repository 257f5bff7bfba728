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

_LABEL = re.compile(r"(-?\d{1,9})(\.0*)?")
_QUOTED = re.compile(r'"((?:[^"]|"")*)"')
_PADS = ("[PAD]", "<pad>", "<|pad|>", "<|endoftext|>")
# What an input takes, by a part of its name.
_PARTS = {"mask": "attention_mask", "type": "type_ids", "segment": "type_ids", "position": "positions"}


def read(path: Path, tokenizer_file: Path, inputs: list[Tensor]) -> Labelled:
    lines, labels = _lines(_text(path))
    batch, length = (1, *inputs[0].shape)[-2:]
    count = in_whole_batches(len(lines), batch, "lines of text", inputs, 8 * length * len(inputs))
    encoded = _tokenizer(tokenizer_file, length).encode_batch(lines[:count])

    def column(part: str, tensor: Tensor) -> NDArray[Any]:
        rows = [range(length) if part == "positions" else getattr(each, part) for each in encoded]
        return np.array(rows, np.int64).astype(tensor.dtype if tensor.dtype.startswith("float") else np.int64)

    return Labelled(list(map(column, _parts(inputs), inputs)), np.array(labels[:count]) if labels else None)


def _lines(text: str) -> tuple[list[str], list[int]]:
    """If most have two cells, it is a table: the sentences, and their labels before or after them."""
    lines = {number: line.strip() for number, line in enumerate(re.split(r"\r\n?|\n", text), 1) if line.strip()}
    for mark in "\t,;":
        rows = {number: _cells(line, mark) for number, line in lines.items()}
        if sum(len(row) > 1 for row in rows.values()) > len(rows) / 2:
            break
    else:
        return list(lines.values()), []
    place = max((-1, 0), key=lambda place: sum(bool(_LABEL.fullmatch(row[place])) for row in rows.values()))
    # The first line may be its heading.
    if len(rows) > 1 and mark in lines[first := min(rows)] and not _LABEL.fullmatch(rows[first][place]):
        del rows[first]
    for number, row in rows.items():
        if len(row) != 2 or not _LABEL.fullmatch(row[place]):
            summary = f"The samples are a table, but line {number} is not a sentence and the number of its class."
            raise TaskError("bad_samples", summary, "Give every line just those two, or only its sentence.")
    return [row[~place] for row in rows.values()], [int(float(row[place])) for row in rows.values()]


def _cells(line: str, mark: str) -> list[str]:
    """Sentences hold commas and stray quotes, which few files escape. So a comma only ever parts off a label."""
    if mark == "\t":
        return [_unquoted(cell) for cell in line.split(mark) if cell.strip()]
    for parts, place in (line.rsplit(mark, 1), -1), (line.split(mark, 1), 0):
        if _LABEL.fullmatch(_unquoted(parts[place])):
            return list(map(_unquoted, parts))
    return [line]


def _unquoted(cell: str) -> str:
    quoted = _QUOTED.fullmatch(cell.strip())
    return quoted[1].replace('""', '"') if quoted else cell.strip()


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
