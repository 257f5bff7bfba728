"""Runs the calibrate, compile, reference and perplexity tasks of llm.proto. Importing it takes seconds."""

import shlex
import sys
from pathlib import Path

from hexforge_toolchain import compile_report
from hexforge_toolchain.llm import calibrate, decoder, lower, reference, tokenizer, weight_copies
from hexforge_toolchain.llm.build import Build
from hexforge_toolchain.messages import Json, Soc
from hexforge_toolchain.step import Step

# qnn_llama_runner gives these models a prompt as it is.
_WITHOUT_CHAT_FORMAT = ("llama2", "qwen2_5")
_PROMPT = "HEXFORGE_PROMPT"
_RUN_SCRIPT = """\
#!/system/bin/sh
# Usage, on the phone: sh run.sh PROMPT [more flags of qnn_llama_runner]
# This folder also needs qnn_llama_runner, libqnn_executorch_backend.so and QNN's libraries for HTP v{htp}.
set -e
cd "$(dirname "$0")"
prompt={before}${{1:?give a prompt}}{after}
shift
export LD_LIBRARY_PATH=. ADSP_LIBRARY_PATH=.
./qnn_llama_runner --model_path model.pte --tokenizer_path {tokenizer} --decoder_model_version {version} \\
  --eval_mode {mode} --seq_len {context_len} --shared_buffer --prompt "$prompt" "$@"
cat outputs.txt
"""


def run(kind: str, message: Json, inputs: Path, step: Step) -> Json:
    """`kind` is the task's field in v1.Task. Returns the v1.TaskResult's report."""
    # ExecuTorch's passes recurse along the graph.
    sys.setrecursionlimit(max(sys.getrecursionlimit(), 4096))
    build = Build.from_json(message["build"])
    with weight_copies.spared():
        if kind == "llmCompile":
            return {"compile": _compile(message, inputs / "calibrated", build, step)}
        if kind == "llmPerplexity":
            # It starts threads, which no other of these needs.
            from hexforge_toolchain.llm import perplexity

            return {"perplexity": perplexity.measure(message, inputs, build, step)}
        if kind == "llmCalibrate":
            text = inputs / message["text"] if message.get("text") else None
            calibrate.calibrate(inputs / "model", text, build, step)
        else:
            reference.write(inputs / "model", build, message.get("prompt", ""), message["maxNewTokens"], step)
    return {}


def _compile(message: Json, calibrated: Path, build: Build, step: Step) -> Json:
    soc = Soc.from_json(message["soc"])
    layout = lower.Layout(message["shards"], message.get("weightSharing", False), not message.get("forEmulator"))
    compiled = lower.compile_graphs(calibrated, build, soc, layout, step)
    tokenizer.copy(calibrated, step.outputs)
    words = tokenizer.load(calibrated)
    (step.outputs / "run.sh").write_text(run_script(build, words, soc), encoding="utf-8")
    return compile_report.write(compiled, decoder.precision(build), step)


def run_script(build: Build, words: tokenizer.Tokenizer, soc: Soc) -> str:
    version = decoder.runner_version(build, words)
    before, _, after = (words.turn(_PROMPT) if version in _WITHOUT_CHAT_FORMAT else _PROMPT).partition(_PROMPT)
    return _RUN_SCRIPT.format(
        before=before and shlex.quote(before),
        after=after and shlex.quote(after),
        htp=soc.htp_version,
        tokenizer=words.name,
        version=version,
        mode=int(build.prefill_len > 0),
        context_len=build.context_len,
    )
