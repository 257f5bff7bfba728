"""What `hexforge llm` makes of tiny random Llamas when it is asked for nothing, on a service without a farm."""

import pytest
import safetensors.torch
import transformers

from tests.support import language_models
from tests.support.service import Service

# The built-in question has 33 tokens of one byte.
SHORT = ("--soc", "SM8650", "--mode", "kv", "--context-len", 24)


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    with Service(tmp_path_factory.mktemp("no-farm"), worker=["--step-memory", "3G"], farm=None) as started:
        yield started


def test_a_context_too_short_for_the_built_in_question_is_still_checked_on_eight_tokens(service, tiny_llama):
    (target,) = service.json("llm", tiny_llama, *SHORT)["targets"]
    generation = target["generation"]
    assert (generation["promptTokens"], generation["comparedTokens"], generation["passed"]) == (16, 8, True)
    assert "prompt_cut" in [notice["id"] for notice in target["notices"]]


@pytest.fixture
def ruined(tmp_path):
    """One channel of the values is a million times the rest, and its reader undoes that: 8 bits lose all the others."""
    language_models.save_model(tmp_path)
    weights = safetensors.torch.load_file(tmp_path / "model.safetensors")
    weights["model.layers.0.self_attn.v_proj.weight"][0] *= 1e6
    weights["model.layers.0.self_attn.o_proj.weight"][:, ::64] /= 1e6
    safetensors.torch.save_file(weights, tmp_path / "model.safetensors")
    return tmp_path


def test_a_model_that_quantizing_ruins_fails_and_another_gate_needs_no_new_step(service, ruined):
    (target,) = service.json("llm", ruined, *SHORT, status=1)["targets"]
    assert target["diagnosis"]["cause"] == "agreement_below_gate"
    assert target["generation"]["text"] != target["generation"]["floatText"]
    waived = service.json("llm", ruined, *SHORT, "--min-agreement", 0)
    assert all(step["cacheHit"] for step in waived["steps"])


def test_a_failed_check_of_a_twin_says_that_the_binary_itself_has_not_run(service, ruined):
    hybrid = ("--soc", "SM8650", "--prefill-len", 8, "--context-len", 24)
    (target,) = service.json("llm", ruined, *hybrid, status=1)["targets"]
    assert "its twin, compiled without shared weights or buffers" in target["diagnosis"]["summary"]
    assert "The binary itself has not run" in target["diagnosis"]["fix"]


def test_no_validate_rules_out_a_prompt(service, tiny_llama):
    done = service.cli("llm", tiny_llama, *SHORT, "--no-validate", "--prompt", "Hi", status=2)
    assert "--no-validate rules out" in done.stderr


def test_perplexity_is_that_of_transformers_in_float_and_gates_the_binary(service, tiny_llama, ruined, tmp_path):
    text = "The cat sat on the mat."
    (path := tmp_path / "held_out.txt").write_text(text)
    perplexity = service.json("llm", tiny_llama, *SHORT, "--inputs", path)["targets"][0]["perplexity"]
    tokens = transformers.AutoTokenizer.from_pretrained(tiny_llama)(text, return_tensors="pt").input_ids
    loss = transformers.AutoModelForCausalLM.from_pretrained(tiny_llama)(tokens, labels=tokens).loss
    assert perplexity["floatPerplexity"] == pytest.approx(loss.exp().item(), rel=1e-3)
    assert perplexity["perplexity"] == pytest.approx(loss.exp().item(), rel=0.1)
    assert int(perplexity["interval"]["count"]) == tokens.numel() - 1
    flags = ["--inputs", path, "--min-agreement", 0, "--max-perplexity-increase", "0%"]
    (target,) = service.json("llm", ruined, *SHORT, *flags, status=None)["targets"]
    is_worse = target["perplexity"]["increasePercent"] > 0
    assert target.get("diagnosis", {}).get("cause") == ("perplexity_above_gate" if is_worse else None)
