"""Runs a worker's two steps on a model of Llama 3.2 1B's shape, with random weights, and prints what each stage needs.

tests/bench/llm.py starts it in the toolchain's setting, as `llm_large.py STEP FOLDER [--short-search]`, once for each
step.
"""

import resource
import sys
import time
from pathlib import Path

LLAMA_1B = {
    "vocab_size": 128256,
    "hidden_size": 2048,
    "intermediate_size": 8192,
    "num_hidden_layers": 16,
    "num_attention_heads": 32,
    "num_key_value_heads": 8,
    "tie_word_embeddings": True,
}
BUILD = {"recipe": "llama3_2-1b_instruct", "cacheBits": 8, "prefillLen": 32, "contextLen": 128}
SM8650 = {"name": "SM8650", "id": 57, "htpVersion": 75, "vtcmMb": 8}
# By the folder that each fills.
TASKS = {
    "calibrated": {"llmCalibrate": {"build": BUILD, "text": "text.txt"}},
    "compiled": {"llmCompile": {"build": BUILD, "soc": SM8650, "shards": 1, "weightSharing": True}},
}


def save_model(folder):
    import safetensors.torch
    import torch
    import transformers

    from tests.support import language_models

    config = transformers.LlamaConfig(**LLAMA_1B)
    with torch.device("meta"):
        shapes = {name: value.shape for name, value in transformers.LlamaForCausalLM(config).named_parameters()}
    # Drawing every weight would take a minute.
    noise = (0.02 * torch.randn(1_000_003, generator=torch.manual_seed(0))).bfloat16()
    weights = {
        name: noise.roll(index).repeat(shape.numel() // len(noise) + 1)[: shape.numel()].view(shape) + (len(shape) == 1)
        for index, (name, shape) in enumerate(shapes.items())
    }
    config.save_pretrained(folder / "model")
    safetensors.torch.save_file(weights, folder / "model/model.safetensors")
    language_models.save_tokenizer(folder / "model")
    (folder / "text.txt").write_text("One short text.")


def run_step(name, folder):
    from hexforge_toolchain import tasks

    start = time.monotonic()

    def show(stage):
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
        print(
            f"{time.process_time():5.0f} s of CPU{time.monotonic() - start:6.0f} s{peak:6.1f} GiB  {stage}", flush=True
        )

    tasks.warm()
    if "--short-search" in sys.argv:
        from hexforge_toolchain.llm import upstream

        # Three tries for each matrix take the same memory as the recipe's hundred.
        object.__setattr__(upstream.SUPPORTED_LLM_MODELS[BUILD["recipe"]], "seq_mse_candidates", 1)
    (folder / name).mkdir(exist_ok=True)
    failure = tasks.run(TASKS[name], folder, folder / name, show).get("failure")
    show(name)
    sys.exit(failure)


if __name__ == "__main__":
    if sys.argv[1] == "model":
        save_model(Path(sys.argv[2]))
    else:
        run_step(sys.argv[1], Path(sys.argv[2]))
