"""Lets the float model answer a prompt."""

import json
from pathlib import Path
from typing import Any

import torch

from hexforge_toolchain.llm import checkpoint, decoder, params, tokenizer, upstream
from hexforge_toolchain.llm.build import Build
from hexforge_toolchain.llm.session import Graph, Session, Shape
from hexforge_toolchain.messages import TaskError
from hexforge_toolchain.samples import Array
from hexforge_toolchain.step import Step

# It is no part of the built-in calibration text, which would flatter the binary.
BUILT_IN_PROMPT = "What is the capital of France?"


def write(model: Path, build: Build, prompt: str, max_new_tokens: int, step: Step) -> None:
    """Writes `reference.json` and the tokenizer. Where `model` has only a tokenizer, the answer is empty."""
    words = tokenizer.load(model)
    tokens = words.prompt(prompt or BUILT_IN_PROMPT)
    # qnn_llama_runner keeps the end of the context free for one pass of the graph that reads the prompt.
    room = build.context_len - max(build.prefill_len, 1)
    if not prompt:
        tokens = _cut(tokens, min(room, max(build.context_len - max_new_tokens, build.context_len // 2)), step)
    if not 0 < len(tokens) <= room:
        summary = f"The prompt has {len(tokens)} tokens in the model's chat format, and this build takes 1 to {room}."
        raise TaskError("prompt_too_long", summary, "Shorten it, or raise --context-len.")
    answer = []
    if checkpoint.exists(model):
        most = min(max_new_tokens, build.context_len - len(tokens))
        answer = _answer(model, build, tokens, most, words.stops, step)
    reference = {
        "promptTokens": tokens,
        "answerTokens": answer,
        "text": words.decode(answer),
        "vocabularySize": params.derive(model, build.context_len).get("vocab_size", 0),
        "tokenizer": words.name,
        "runnerVersion": decoder.runner_version(build, words),
    }
    (step.outputs / "reference.json").write_text(json.dumps(reference))
    tokenizer.copy(model, step.outputs)


def _cut(tokens: list[int], room: int, step: Step) -> list[int]:
    """Keeps the first token, which a model's attention leans on, and the end, which asks for the answer."""
    if len(tokens) <= room:
        return tokens
    step.notice("prompt_cut", f"The built-in prompt is cut from {len(tokens)} tokens to {room}, to fit the context.")
    return tokens[:1] + tokens[len(tokens) - room + 1 :]


def _answer(model: Path, build: Build, prompt: list[int], most: int, stops: set[int], step: Step) -> list[int]:
    step.set_stage("loading the float model")
    with decoder.opened(model, build) as source:
        loaded = decoder.load(source, build, upstream.Mode.DECODE)
        decoder.check_tokens(loaded, prompt)
        step.set_stage("answering the prompt")
        session = float_session(loaded)
        for logits in session.read(prompt):
            last = logits
        return list(session.answer(last, most, stops))


def float_session(loaded: Any) -> Session:
    """`loaded` is a TextDecoder that holds the float decode graph."""

    def run(inputs: list[Array]) -> list[Array]:
        with torch.no_grad():
            logits, keys, values = loaded.decoder(*map(torch.from_numpy, inputs))
        return [tensor.numpy() for tensor in (logits, *keys, *values)]

    return Session(Shape.read(loaded.meta.get, "float32", "float32"), Graph(run, width=1))
