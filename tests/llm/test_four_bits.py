"""Llama 3.2's own configuration, on a tiny random Llama: two graphs that share 4-bit weights, on HTP v73."""

import pytest

from tests.support.service import Service


@pytest.fixture(scope="module")
def exported(tiny_llama, tmp_path_factory):
    folder = tmp_path_factory.mktemp("four-bits")
    flags = ["--soc", "SM8550", "--prefill-len", 8, "--context-len", 48, "--precision", "16a4w_block"]
    with Service(folder, worker=["--step-memory", "3G"]) as service:
        said = service.cli(
            "llm", tiny_llama, *flags, "--prompt", "Hi", "--min-agreement", 0.2, "-o", folder / "out"
        ).stderr
        job = service.json("job", service.json("jobs")["jobs"][0]["id"])
        return said, job["targets"][0], service.json("inspect", folder / "out/SM8550/model.pte")


def test_both_graphs_are_in_one_context_binary_and_answer(exported):
    _, target, info = exported
    assert {method["name"] for method in info["methods"] if method["delegates"]} == {"kv_forward", "prefill_forward"}
    assert len(info["payloads"]) == 1
    assert (target["report"]["precision"], target["report"]["fallbacks"]) == ("16a4w_block", [])
    # Chance is 1 in 320, and four bits cost a random model much.
    assert target["generation"]["agreement"] > 0.2


def test_stages_reach_the_client_while_it_waits(exported):
    assert any(stage in exported[0] for stage in ("tracing the model", "calibrating on sequence", "quantizing kv"))
