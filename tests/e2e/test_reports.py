"""Three failures that users of Qualcomm's backend have reported in public, and what becomes of each here."""

import re
from pathlib import Path

from tests.support import models
from tests.support.service import Service

LOGS = Path(__file__).parents[1] / "common/qnn/diagnosis/logs"
WEIGHT_BYTES = 256 * 512 * 2


def two_graphs(folder):
    prefill, decode = (models.save_linear(folder / f"rows{rows}.pt2", rows, seed=69) for rows in (8, 1))
    return ["compile", prefill, "--graph", f"decode={decode}", "--soc", "SXR2230P"]


def test_a_dynamic_tensor_is_the_cause_above_its_echoes_and_below_the_noise(service):
    diagnosis = service.json("explain", LOGS / "dynamic_shape.1.log")
    assert diagnosis["cause"] == "dynamic_shape"
    assert "Dynamic tensor is not supported" in diagnosis["evidence"][0]["text"]
    assert [line["text"].startswith("[WARNING]") for line in diagnosis["noise"]] == [True] * 3
    assert [code["code"] for code in diagnosis["codes"]] == ["7005", "6005"]
    assert "--shape" in diagnosis["fix"]


def test_a_dynamic_model_is_refused_before_compiling_with_the_flag_that_fixes_it(service, tmp_path):
    command = ["compile", models.save_dynamic_conv_net(tmp_path / "net.pt2", seed=7005), "--soc", "SM8650"]
    refused = service.json(*command, status=2)
    (problem,) = refused["problems"]
    assert (problem["cause"], refused["steps"]) == ("dynamic_shape", [])
    flag = re.search(r"--shape \w+=\w+", problem["fix"])[0]
    assert service.json(*command, *flag.split())["targets"][0]["report"]["partitions"] == 1


def test_an_older_qnn_that_cannot_share_weights_on_v69_is_explained(service):
    diagnosis = service.json("explain", LOGS / "weight_sharing_unsupported.1.log")
    assert diagnosis["cause"] == "weight_sharing_unsupported"
    assert "Weight Sharing is not supported on v69" in diagnosis["evidence"][0]["text"]


def about_sharing(target):
    return [notice["id"] for notice in target["notices"] if notice["id"].startswith("weight_sharing")]


def test_weights_are_shared_from_v73_on_and_before_that_only_if_asked(service, tmp_path):
    command = [*two_graphs(tmp_path), "--no-validate"]
    (shared,) = service.json(*command, "--htp-weight-sharing")["targets"]
    apart, v73 = service.json(*command, "--soc", "SM8550")["targets"]
    assert about_sharing(shared) == ["weight_sharing_unsupported"]
    assert (about_sharing(apart), about_sharing(v73)) == (["weight_sharing_off"], [])
    assert int(v73["report"]["sizeBytes"]) < 2 * WEIGHT_BYTES
    (declined,) = service.json(*command, "--no-htp-weight-sharing")["targets"]
    assert declined["cacheHit"] and about_sharing(declined) == []
    assert int(shared["report"]["sizeBytes"]) < 2 * WEIGHT_BYTES
    assert int(apart["report"]["sizeBytes"]) - int(shared["report"]["sizeBytes"]) > 0.9 * WEIGHT_BYTES


def test_weight_sharing_is_turned_off_with_a_notice_where_the_operator_says_it_is_lacking(tmp_path):
    (tmp_path / "socs.toml").write_text('[SXR2230P]\ncapabilities = ["fp16"]\n')
    with Service(tmp_path, server=["--soc-file", tmp_path / "socs.toml"], farm=None) as service:
        (target,) = service.json(*two_graphs(tmp_path), "--htp-weight-sharing")["targets"]
    assert about_sharing(target) == ["weight_sharing_off"]
    assert int(target["report"]["sizeBytes"]) > 2 * WEIGHT_BYTES


def test_the_context_binary_comes_with_the_result_and_out_of_the_pte(service, conv_net, tmp_path):
    service.cli("compile", conv_net, "--soc", "SM8650", "-o", tmp_path)
    service.cli("dump", tmp_path / "SM8650/net.pte", "-o", tmp_path / "dumped")
    context = (tmp_path / "SM8650/forward_0.bin").read_bytes()
    assert (tmp_path / "dumped/forward_0.bin").read_bytes() == context
    assert service.json("inspect", tmp_path / "SM8650/forward_0.bin")["socs"] == ["SM8650"]
