"""A tiny random Llama through the real service, compiler and emulator, and on a virtual phone with a doubled runner."""

import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
import torch
import transformers

from tests.device_farm.driven_farm import write_kit_double
from tests.device_farm.lab import Lab
from tests.llm import runner_double
from tests.rig.rig import Rig
from tests.support import language_models, python_client
from tests.support.service import Service

LENGTHS = ("--prefill-len", 8, "--context-len", 48)
PROMPT = "It's $(late)\né"
TOKENS = 6
ASK = ("--prompt", PROMPT, "--max-new-tokens", TOKENS)


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    """Its SXR2230P stands for a SoC without weight sharing or block quantization."""
    folder = tmp_path_factory.mktemp("lab")
    (write_kit_double(folder / "kits") / "qnn_llama_runner").write_text(runner_double.LLAMA_RUNNER)
    (folder / "socs.toml").write_text('[SXR2230P]\ncapabilities = ["fp16"]')
    flags = {"worker": ["--slots", 2, "--step-memory", "3G"], "farm": ["--kits", folder / "kits"]}
    with (
        Rig(folder / "rig") as rig,
        Service(folder, rig.prefix, server=["--soc-file", folder / "socs.toml"], **flags) as service,
    ):
        yield Lab(rig, service, folder / "kits", None)


@pytest.fixture(scope="module")
def float_answer(tiny_llama):
    """By transformers: the tokens of the prompt, and those of the answer."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(tiny_llama)
    prompt = tokenizer.encode(f"<s>{PROMPT}</s><s>", add_special_tokens=False)
    model = transformers.AutoModelForCausalLM.from_pretrained(tiny_llama)
    answer = model.generate(torch.tensor([prompt]), max_new_tokens=TOKENS, do_sample=False)[0, len(prompt) :].tolist()
    return prompt, answer


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    return tmp_path_factory.mktemp("out")


@pytest.fixture(scope="module")
def exported(lab, tiny_llama, out):
    flags = ["--validate", *ASK, "--on", "emulator", "-o", out]
    return lab.service.json("llm", tiny_llama, "--soc", "SM8650,SXR2230P", *LENGTHS, *flags)


@pytest.fixture(scope="module")
def enrolled(lab):
    return lab.enroll("SM8650")[0]


@pytest.fixture
def phone(enrolled):
    for name in "calls", "before":
        (enrolled.storage / name).unlink(missing_ok=True)
    (enrolled.storage / "answer").write_bytes(b"Paris.\n\x1b[2JOr \xff")
    return enrolled


def notices(target):
    return {notice["id"]: notice["text"] for notice in target["notices"]}


def steps(job, kind):
    return [step for step in job["steps"] if step["kind"] == f"STEP_KIND_{kind}"]


def leave_logits(phone, prompt, predictions):
    logits = np.full((len(prompt) - 1 + len(predictions), language_models.TINY["vocab_size"]), 255, np.uint16)
    logits[range(len(prompt) - 1, len(logits)), predictions] = 40000
    logits.tofile(phone.storage / "logits")


def test_each_soc_gets_both_graphs_from_one_calibration(lab, exported, out, tiny_llama):
    assert len(steps(exported, "QUANTIZE")) == 1
    for target in exported["targets"]:
        folder = out / target["soc"]
        info = lab.service.json("inspect", folder / "model.pte")
        graphs = {method["name"]: method for method in info["methods"] if method["delegates"]}
        assert {name: graph["inputs"][0]["shape"][1] for name, graph in graphs.items()} == {
            "kv_forward": "1",
            "prefill_forward": "8",
        }
        assert (info["socs"], target["report"]["fallbacks"]) == ([target["soc"]], [])
        assert target["artifacts"][0]["name"] == "model.pte"
        assert {payload["sha256"] for payload in info["payloads"]} < {file["sha256"] for file in target["artifacts"]}
        assert (folder / "tokenizer.json").read_bytes() == (tiny_llama / "tokenizer.json").read_bytes()


def test_weights_are_shared_where_the_soc_can_and_the_result_says_what_differs(exported):
    sharing, other = exported["targets"]
    assert int(sharing["report"]["sizeBytes"]) < int(other["report"]["sizeBytes"])
    assert set(notices(sharing)) == {"default_calibration", "emulator_twin"}
    assert set(notices(other)) == {"default_calibration", "weight_sharing_off"}
    assert notices(other)["weight_sharing_off"].count("That costs about") == 1
    assert set(notices(exported)) == {"cache_narrowed"}


def test_the_emulator_gives_the_float_models_tokens_and_no_speed(lab, exported, float_answer):
    """The padding token's weights are all zero, which HTP v69 would by itself take for the likeliest token."""
    for target in exported["targets"]:
        generation = target["generation"]
        assert (generation["promptTokens"], generation["comparedTokens"]) == tuple(map(len, float_answer))
        assert generation["emulated"] and generation["agreement"] > 0.8
        assert not {"timeToFirstToken", "tokensPerSecond"} & set(generation)
    text = lab.service.cli("job", exported["id"]).stdout
    assert all(words in text for words in ("prefill_forward (8 tokens)", "not a real NPU", f"of {TOKENS} tokens"))


def test_the_same_build_in_other_words_is_a_cache_hit(lab, exported, tiny_llama, tmp_path):
    copy = shutil.copytree(tiny_llama, tmp_path / "copy")
    job = lab.service.json(
        "llm", copy, "--soc", "sm8650", *LENGTHS, "--precision", "W8A16", "--mode", "HYBRID", "--no-validate"
    )
    assert job["targets"][0]["cacheHit"] and len(job["steps"]) == 1
    assert job["targets"][0]["artifacts"] == exported["targets"][0]["artifacts"]
    assert "generation" not in job["targets"][0] and "not checked" in notices(job["targets"][0])["not_checked"]


def test_by_default_a_worker_checks_each_binary_once_though_a_phone_is_there(lab, phone, exported, tiny_llama):
    command = ["llm", tiny_llama, "--soc", "SM8650,SXR2230P", *LENGTHS]
    job = lab.service.json(*command)
    assert (len(steps(job, "CHECK")), steps(job, "RUN")) == (2, [])
    assert [target["generation"]["twin"] for target in job["targets"]] == ["without shared weights or buffers", ""]
    for target in job["targets"]:
        generation = target["generation"]
        assert (generation["device"], generation["comparedTokens"], generation["minAgreement"]) == ("emulator", 8, 0.5)
        assert generation["passed"] and generation["emulated"]
    again = lab.service.json(*command)
    assert [step["cacheHit"] for step in again["steps"]] == [True] * 4
    assert "twin" in lab.service.cli("job", again["id"]).stdout


def test_a_workers_check_finds_what_a_farms_emulator_does(lab, exported, tiny_llama):
    job = lab.service.json("llm", tiny_llama, "--soc", "SXR2230P", *LENGTHS, *ASK)
    assert (len(steps(job, "CHECK")), steps(job, "RUN")) == (1, [])
    assert job["targets"][0]["generation"] == exported["targets"][1]["generation"] | {"device": "emulator"}


def test_another_soc_reuses_the_calibration_and_other_text_does_not(lab, exported, tiny_llama, tmp_path):
    (tmp_path / "text.txt").write_text("Other words")
    for flags, hit in ((), True), (("--calibration", tmp_path / "text.txt"), False):
        job = lab.service.json("llm", tiny_llama, "--soc", "SM8750", *LENGTHS, *flags, "--no-wait")
        lab.service.cli("cancel", job["id"])
        assert [step["cacheHit"] for step in steps(job, "QUANTIZE")] == [hit]


def test_a_prompt_that_does_not_fit_fails_the_job(lab, exported, tiny_llama):
    job = lab.service.json("llm", tiny_llama, "--soc", "SM8650", *LENGTHS, "--prompt", "x" * 40, status=2)
    assert job["targets"][0]["diagnosis"]["cause"] == "prompt_too_long"


@pytest.mark.parametrize(
    ("change", "flags", "cause"),
    [
        ({"hidden_size": 4096, "intermediate_size": 65536}, ("--soc", "SM8650"), "worker_too_small"),
        ({}, ("--soc", "SXR2230P", "--precision", "16a4w_block"), "precision_unsupported"),
        (
            {"hidden_size": 2**18, "intermediate_size": 2**20},
            ("--soc", "SM8650", "--on", "hardware"),
            "device_too_small",
        ),
    ],
)
def test_what_the_fleet_cannot_hold_fails_at_once(lab, phone, tiny_llama, tmp_path, change, flags, cause):
    config = shutil.copytree(tiny_llama, tmp_path / "model") / "config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | change))
    job = lab.service.json("llm", config.parent, *flags, status=2)
    assert (job["targets"][0]["diagnosis"]["cause"], job["steps"]) == (cause, [])


def test_run_compares_a_binary_from_elsewhere_with_a_model_that_is_not_its_own(lab, exported, out, tmp_path):
    language_models.save_model(tmp_path, num_hidden_layers=2)
    flags = ["--model", tmp_path, *ASK, "--on", "emulator"]
    (target,) = lab.service.json("run", out / "SXR2230P/model.pte", *flags, status=1)["targets"]
    assert target["diagnosis"]["cause"] == "agreement_below_gate"
    assert target["generation"]["text"] == exported["targets"][1]["generation"]["text"]
    (waived,) = lab.service.json("run", out / "SXR2230P/model.pte", *flags, "--min-agreement", 0)["targets"]
    assert "poor_agreement" in notices(waived)


def test_run_refuses_what_cannot_answer(lab, exported, out):
    binary, tokenizer = out / "SM8650/model.pte", ("--tokenizer", out / "SM8650/tokenizer.json")
    context = next((out / "SM8650").glob("*.bin"))
    for arguments, words in (
        ((binary, *tokenizer, "--on", "emulator"), "emulator_unsupported"),
        ((context, *tokenizer), "not_a_language_model"),
        ((binary, "--prompt", "Hi"), "--tokenizer"),
        ((binary, *tokenizer, "--profile"), "profile"),
        ((binary, *tokenizer, "--min-agreement", 0.5), "--model"),
    ):
        done = lab.service.cli("run", *arguments, status=2)
        assert words in done.stdout + done.stderr


def test_a_phone_gives_text_speed_and_agreement(lab, phone, exported, tiny_llama, float_answer):
    prompt, answer = float_answer
    leave_logits(phone, prompt, [answer[0] ^ 1, *answer[1:]])
    job = lab.service.json("llm", tiny_llama, "--soc", "SM8650", *LENGTHS, *ASK)
    (target,) = job["targets"]
    generation = target["generation"]
    assert target["cacheHit"] and "emulator_twin" not in notices(target)
    assert (generation["device"], generation["emulated"]) == (phone.serial, False)
    assert generation["text"] == "Paris.\n[2JOr \ufffd"
    assert generation["agreement"] == pytest.approx(5 / 6)
    assert generation["timeToFirstToken"] == f"{runner_double.FIRST_TOKEN_MS / 1000:.3f}s"
    assert generation["tokensPerSecond"] == runner_double.TOKENS_PER_SECOND
    assert np.fromfile(phone.storage / "tokens", np.uint64).tolist() == prompt + answer[:-1]
    free, forced = (phone.storage / "calls").read_text().splitlines()
    assert f"--seq_len {len(prompt) + TOKENS} --eval_mode 1" in free and "--eval_mode 0" in forced
    assert "25.0 tokens a second" in lab.service.cli("job", job["id"]).stdout


def test_run_needs_only_a_tokenizer_and_a_runner_that_writes_nothing_has_failed(
    lab, phone, exported, out, float_answer
):
    command = ["run", out / "SM8650/model.pte", "--tokenizer", out / "SM8650/tokenizer.json", *ASK]
    (target,) = lab.service.json(*command)["targets"]
    assert target["generation"]["comparedTokens"] == 0 and "no_float_model" in notices(target)
    assert not target["generation"]["passed"]
    assert np.fromfile(phone.storage / "tokens", np.uint64).tolist() == float_answer[0]
    (phone.storage / "before").write_text("exit 0")
    assert lab.service.json(*command, status=1)["targets"][0]["diagnosis"]["cause"] == "runner_failed"


def test_python_runs_a_prompt_on_a_phone(lab, phone, exported, out, float_answer):
    python_client.write_descriptors()
    code = """import sys, hexforge
asked = {"prompt": sys.argv[1], "max_new_tokens": int(sys.argv[2])}
job = hexforge.Client().run("model.pte", tokenizer="tokenizer.json", **asked)
print(job.wait()["SM8650"].generation.text[:6], end="")"""
    variables = lab.service.environment | {"PYTHONPATH": str(python_client.FOLDER)}
    command = [*lab.rig.prefix, "env", "-C", out / "SM8650", sys.executable, "-c", code, PROMPT, str(TOKENS)]
    assert subprocess.check_output(command, env=variables, text=True, timeout=300) == "Paris."
    assert np.fromfile(phone.storage / "tokens", np.uint64).tolist() == float_answer[0]


def test_a_bundle_starts_the_llama_runner_with_any_prompt(lab, phone, tiny_llama, exported, tmp_path):
    job = lab.service.json("llm", tiny_llama, "--soc", "SM8650", *LENGTHS, "--no-validate")
    lab.service.cli("bundle", job["id"], "-o", tmp_path, "--kits", lab.kits)
    assert not list((tmp_path / "SM8650/phone").glob("*.bin"))
    subprocess.run([*lab.rig.prefix, tmp_path / "SM8650/run.sh", "-s", phone.serial, PROMPT], check=True, timeout=300)
    assert (tmp_path / "SM8650/outputs/outputs.txt").read_bytes().startswith(f"<s>{PROMPT}</s><s>Paris.".encode())
    assert "--eval_mode 1 --seq_len 48" in (phone.storage / "calls").read_text()


def test_kv_mode_in_two_shards_at_four_bits_answers_with_the_binary_itself(lab, tmp_path):
    language_models.save_model(tmp_path / "model", num_hidden_layers=2)
    flags = ["--mode", "kv", "--context-len", 256, "--shards", 2, "--precision", "16a4w_block", "--on", "emulator"]
    job = lab.service.json(
        "llm", tmp_path / "model", "--soc", "SM8750", *flags, "--prompt", "Hi", "--min-agreement", 0.2
    )
    (target,) = job["targets"]
    assert [file["name"] for file in target["artifacts"] if file["name"].endswith(".bin")] == [
        "kv_forward_0.bin",
        "kv_forward_1.bin",
    ]
    assert (target["report"]["precision"], target["report"]["fallbacks"]) == ("16a4w_block", [])
    assert len(steps(job, "COMPILE")) == 1
    # Chance is 1 in 320, and four bits cost a random model much.
    assert target["generation"]["agreement"] > 0.2
