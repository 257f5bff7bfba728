"""Cuts the text on which a model is calibrated into sequences that fill its context."""

import itertools
from pathlib import Path

from hexforge_toolchain import plain_text
from hexforge_toolchain.llm.tokenizer import Tokenizer
from hexforge_toolchain.messages import TaskError
from hexforge_toolchain.step import Step

MAX_TOKENS = 8192
_MAX_BYTES = 32 * MAX_TOKENS

# Prose, figures, code, lists and other languages, so that few real inputs leave the ranges that these give.
_CHATS = (
    (
        "Why does the sea have tides?",
        "The Moon pulls hardest on the water nearest to it and least on the water farthest away, so the oceans bulge "
        "on both sides of the Earth. As the planet turns, most coasts pass through two high tides a day.",
    ),
    (
        "A train covers 342 km in 2 hours 15 minutes. How fast is it?",
        "2 hours 15 minutes is 2.25 hours, and 342 / 2.25 = 152. So it averages 152 km/h, or about 94.4 mph.",
    ),
    (
        "Write a Python function that counts words.",
        "```python\ndef count_words(text: str) -> dict[str, int]:\n    counts = {}\n    for word in text.lower()"
        ".split():\n        counts[word] = counts.get(word, 0) + 1\n    return counts\n```",
    ),
    (
        "What should I pack for a rainy weekend in the hills?",
        "Here is a short list:\n\n1. **A waterproof jacket** and trousers\n2. Boots, with spare socks\n3. A map, a "
        "torch and a charged phone\n\nTell someone where you're going, and enjoy the trip!",
    ),
    (
        'Translate "The library opens at nine" into Spanish, German and Japanese.',
        "Spanish: La biblioteca abre a las nueve.\nGerman: Die Bibliothek öffnet um neun.\n"
        "Japanese: 図書館は九時に開きます。",
    ),
    (
        "Tell me the start of a story.",
        'Nobody had lit the lighthouse since 1987, yet on Tuesday night it shone. "Stay here," the ferryman told his '
        "dog, and he pushed the boat into the black water. The dog, who had never once stayed, jumped in after him.",
    ),
)


def sequences(text_file: Path | None, tokenizer: Tokenizer, length: int, step: Step) -> list[list[int]]:
    """Each has `length` tokens, and starts as real input does: a model's first token has by far its largest values."""
    end = sorted(tokenizer.stops)[-1:]
    chats = [tokenizer.prompt(question) + tokenizer.encode(answer) + end for question, answer in _CHATS]
    if text_file is None:
        step.notice(
            "default_calibration",
            "The model was calibrated on a short built-in text. For better accuracy, give text like your users': "
            "--calibration FILE.",
        )
        return _pack(chats, length)
    tokens = tokenizer.encode(read(text_file, "--calibration"))
    if len(tokens) > MAX_TOKENS or text_file.stat().st_size > _MAX_BYTES:
        step.notice("calibration_cut", f"Only the first {MAX_TOKENS} tokens of the calibration text were used.")
        del tokens[MAX_TOKENS:]
    opening = tokenizer.start("")
    room = length - len(opening)
    pieces = [opening + tokens[first : first + room] for first in range(0, len(tokens), room)]
    # One chat brings in the tokens of the chat format.
    return _pack([*pieces, chats[0]], length)


def read(path: Path, flag: str) -> str:
    """As much of its start as can be used."""
    with path.open("rb") as file:
        text = plain_text.decode(file.read(_MAX_BYTES))
    if not text:
        raise TaskError("bad_calibration_data", f"The file of {flag} holds no text.", "Save it as UTF-8 text.")
    return text


def _pack(samples: list[list[int]], length: int) -> list[list[int]]:
    """Samples follow each other until a sequence is full. The last is filled from the first, and never padded."""
    packed: list[list[int]] = [[]]
    for index, sample in enumerate(itertools.cycle(samples)):
        packed[-1] += sample[: length - len(packed[-1])]
        if len(packed[-1]) == length:
            if index >= len(samples) - 1:
                break
            packed.append([])
    return packed
