"""Holds a language model's binary against the float model's answer, on the emulator."""

import copy
import json
from pathlib import Path

from hexforge_toolchain.llm import runner, tokenizer
from hexforge_toolchain.llm.build import Build
from hexforge_toolchain.messages import Json
from hexforge_toolchain.step import Step


def run(message: Json, inputs: Path, step: Step) -> Json:
    """Does a v1.LlmGenerateTask, and returns its v1.Generation."""
    build = Build.from_json(message["build"])
    reference = json.loads((inputs / "reference/reference.json").read_text())
    words = tokenizer.load(inputs / "reference")
    prompt, expected = reference["promptTokens"], reference["answerTokens"]
    most = min(message["maxNewTokens"], build.context_len - len(prompt))
    step.set_stage("reading the prompt on the emulator")
    session = runner.open_session(inputs / "binary/model.pte", hybrid=build.prefill_len > 0)
    for row in session.read(prompt):
        logits = row
    answer, same = expected, 0
    for index, token in enumerate(expected):
        step.set_stage(f"predicting token {index + 1} of {len(expected)} on the emulator")
        if index:
            (logits,) = session.read([expected[index - 1]])
        if logits.argmax() == token:
            same += 1
        elif same == index:
            # Up to its first miss, the binary's own answer is the float model's.
            answer = [*expected[:index], *copy.deepcopy(session).answer(logits, most - index, words.stops)]
    return {
        "device": "emulator",
        "emulated": True,
        "text": words.decode(answer),
        "floatText": reference["text"],
        "promptTokens": len(prompt),
        "comparedTokens": len(expected),
        "agreement": same / max(len(expected), 1),
    }
