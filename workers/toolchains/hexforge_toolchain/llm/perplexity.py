"""Measures how well a binary, on the emulator, and its float model predict a text."""

import math
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch

from hexforge_toolchain.llm import calibration_text, decoder, reference, runner, tokenizer, upstream
from hexforge_toolchain.llm.build import Build
from hexforge_toolchain.llm.session import Session
from hexforge_toolchain.messages import Json, TaskError
from hexforge_toolchain.samples import Array
from hexforge_toolchain.step import Step

# The emulator takes minutes for these.
_MOST_TOKENS = 2048
_FEWEST_TOKENS = 8
# Of a normal distribution, for 95%.
_DEVIATIONS = 1.96


def measure(message: Json, inputs: Path, build: Build, step: Step) -> Json:
    """Does a v1.LlmPerplexityTask, and returns its v1.Perplexity."""
    windows = _windows(inputs / message["text"], tokenizer.load(inputs / "model"), build.context_len, step)
    golden = _float_losses(inputs / "model", build, windows, step)
    binary = runner.open_session(inputs / "binary/model.pte", hybrid=build.prefill_len > 0)
    found = _losses(binary, windows, lambda text: step.set_stage(f"reading {text} on the emulator"))
    if not np.isfinite(golden).all():
        summary = "The float model's scores for the text of --inputs are not finite."
        raise TaskError("bad_samples", summary, "Check its weights, or give another text.")
    excess = found - golden
    reach = _DEVIATIONS * excess.std(ddof=1) / math.sqrt(len(excess))
    low, increase, high = (100 * np.expm1(excess.mean() + offset) for offset in (-reach, 0, reach))
    return {
        "floatPerplexity": np.exp(golden.mean()),
        "perplexity": np.exp(found.mean()),
        "increasePercent": increase,
        "interval": {"low": low, "high": high, "count": len(excess)},
    }


def _windows(text: Path, words: tokenizer.Tokenizer, length: int, step: Step) -> list[list[int]]:
    """Each fits the context, and starts as real input does."""
    tokens, opening = words.encode(calibration_text.read(text, "--inputs")), words.start("")
    if len(tokens) < _FEWEST_TOKENS:
        summary = f"The text of --inputs has {len(tokens)} tokens, too few for a perplexity."
        raise TaskError("bad_samples", summary, "Give a few paragraphs.")
    if len(tokens) > _MOST_TOKENS:
        step.notice("text_cut", f"The perplexity is that of the text's first {_MOST_TOKENS} tokens.")
        del tokens[_MOST_TOKENS:]
    room = length - len(opening)
    return [opening + tokens[first : first + room] for first in range(0, len(tokens), room)]


def _float_losses(model: Path, build: Build, windows: list[list[int]], step: Step) -> Array:
    with decoder.opened(model, build) as source:
        loaded = decoder.load(source, build, upstream.Mode.DECODE)
        for window in windows:
            decoder.check_tokens(loaded, window)
        return _losses(
            reference.float_session(loaded), windows, lambda text: step.set_stage(f"reading {text} in float")
        )


def _losses(session: Session, windows: list[list[int]], show: Callable[[str], None]) -> Array:
    """The negative logarithm of the chance that it gives each token but a window's first."""
    losses: list[float] = []
    for window in windows:
        session.restart()
        for logits, following in zip(session.read(window[:-1]), window[1:], strict=True):
            if len(losses) % 32 == 0:
                show(f"token {len(losses) + 1} of {sum(map(len, windows)) - len(windows)}")
            scores = torch.from_numpy(logits.astype(np.float64) * session.logit_scale)
            losses.append(-float(scores.log_softmax(0)[following]))
    return np.array(losses)
