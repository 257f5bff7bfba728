"""The script that starts qnn_llama_runner beside a language model's binary."""

import json
import subprocess
from types import SimpleNamespace

import pytest
import tokenizers
from hexforge_toolchain.messages import Soc

TEMPLATE = "<|im_start|>system\nYou're $HELPFUL.<|im_end|>\n<|im_start|>user\n{{ messages[0].content }}<|im_end|>\n"
PROMPT = 'Why `is` the "sky" $blue?'


# ExecuTorch's runner has a chat format for Qwen 3, and passes a prompt for Qwen 2.5 on as it is.
@pytest.mark.parametrize(
    ("recipe", "given"),
    [("qwen2_5-0_5b", TEMPLATE.replace("{{ messages[0].content }}", PROMPT)), ("qwen3-0_6b", PROMPT)],
)
def test_a_prompt_gets_the_chat_format_exactly_once(warm_tasks, tmp_path, recipe, given):
    from hexforge_toolchain.llm import tasks, tokenizer

    tokenizers.Tokenizer(tokenizers.models.BPE()).save(str(tmp_path / "tokenizer.json"))
    (tmp_path / "tokenizer_config.json").write_text(json.dumps({"chat_template": TEMPLATE + "{{ '' }}"}))
    build = SimpleNamespace(recipe=recipe, prefill_len=0, context_len=64)
    (tmp_path / "run.sh").write_text(tasks.run_script(build, tokenizer.load(tmp_path), Soc("SM8650", 57, 75, 8)))
    (runner := tmp_path / "qnn_llama_runner").write_text(
        '#!/bin/sh\nfor last; do :; done\nprintf %s "$last" >outputs.txt\n'
    )
    runner.chmod(0o755)
    assert subprocess.run(["sh", tmp_path / "run.sh", PROMPT], capture_output=True, text=True).stdout == given
