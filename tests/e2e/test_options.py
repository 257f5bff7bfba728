"""Each way to shape a binary, from the command line to the emulator."""

import pytest

from tests.support import models, onnx_models
from tests.support.service import BIN

EMULATED = ["--soc", "SM8650", "--on", "emulator"]


def sqnrs(job):
    return {output["graph"]: output["sqnrDb"] for output in job["targets"][0]["validation"]["outputs"]}


def test_one_binary_serves_several_socs_and_the_emulator_runs_twins(service, conv_net, tmp_path):
    command = ["compile", conv_net, "--soc", "SM8650,SM8550", "--one-binary"]
    job = service.json(*command, "--no-validate", "-o", tmp_path)
    first, second = job["targets"]
    assert (len(job["steps"]), first["artifacts"]) == (2, second["artifacts"])
    assert sorted(service.json("inspect", tmp_path / "SM8550/net.pte")["socs"]) == ["SM8550", "SM8650"]
    twins = [target["validation"]["twin"] for target in service.json(*command, "--on", "emulator")["targets"]]
    assert twins == ["for SM8650 alone", "for SM8550 alone"]
    refused = service.json(*command, "--on", "emulator", "--profile", status=2)
    assert refused["targets"][0]["diagnosis"]["cause"] == "emulator_unsupported"


def test_an_online_prepare_graph_is_finished_and_validated_on_the_device(service, conv_net, tmp_path):
    assert sqnrs(service.json("compile", conv_net, *EMULATED, "--online-prepare", "-o", tmp_path))["forward"] > 50
    (payload,) = service.json("inspect", tmp_path / "SM8650/net.pte")["payloads"]
    assert payload["kind"] == "PAYLOAD_KIND_ONLINE_PREPARE"


def test_a_gpu_binary_says_what_was_not_checked(service, conv_net, tmp_path):
    (target,) = service.json("compile", conv_net, "--soc", "SM8650", "--backend", "gpu", "-o", tmp_path)["targets"]
    assert "gpu_operators_unchecked" in [notice["id"] for notice in target["notices"]]
    assert target["validation"]["twin"] == "for the HTP of SM8650 instead of the GPU"
    (payload,) = service.json("inspect", tmp_path / "SM8650/net.pte")["payloads"]
    assert (payload["kind"], payload["backend"].lower()) == ("PAYLOAD_KIND_ONLINE_PREPARE", "gpu")


def test_each_graph_of_a_binary_is_validated_against_its_own_model(service, tmp_path):
    # ExecuTorch sorts methods by name, so `decode` comes before `forward`.
    first, second = (models.save_linear(tmp_path / f"{rows}.pt2", rows, seed=rows) for rows in (4, 2))
    found = sqnrs(service.json("compile", first, "--graph", f"decode={second}", "--no-htp-weight-sharing", *EMULATED))
    assert sorted(found) == ["decode", "forward"]
    assert all(50 < sqnr < 100 for sqnr in found.values())


def test_shared_weights_are_refused_for_the_emulator_before_it_is_taken(service, tmp_path):
    first, second = (models.save_linear(tmp_path / f"{rows}.pt2", rows, seed=9) for rows in (4, 2))
    service.cli("compile", first, "--graph", f"decode={second}", "--soc", "SM8650", "-o", tmp_path)
    job = service.json("run", tmp_path / "SM8650/4.pte", "--on", "emulator", status=2)
    assert (job["targets"][0]["diagnosis"]["cause"], job["steps"]) == ("emulator_unsupported", [])


def test_all_that_a_soc_lacks_is_named_at_once(service, conv_net):
    job = service.json("compile", conv_net, "--soc", "SM7675", "--precision", "fp16", "--htp-vtcm-mb", 64, status=2)
    summary = job["targets"][0]["diagnosis"]["summary"]
    assert "fp16" in summary
    assert "VTCM" in summary


@pytest.mark.parametrize(
    ("flags", "reason"),
    [
        ("--soc SM8650 --backend gpu", "Adreno"),
        ("--soc SM8650 --precision 16a4w_block --calibration random", "block scales"),
        ("--soc SM8650,SM8550 --one-binary --online-prepare", "holds finished HTP contexts"),
        ("--soc SM8650 --htp-shared-spill-fill --online-prepare", "sized from finished contexts"),
        ("--soc SM8850 --backend lpai --precision fp16", "runs only quantized models"),
        ("--soc SM8850 --backend lpai --online-prepare", "runs only quantized models that are prepared ahead"),
        ("--soc SM8650 --backend gpu --debug-accuracy", "compared on the HTP's emulator"),
    ],
)
def test_what_cannot_be_compiled_is_refused_before_any_step(service, tmp_path, flags, reason):
    model = onnx_models.save_conv_net(tmp_path / "net.onnx", seed=17)
    job = service.json("compile", model, *flags.split(), status=2)
    assert job["steps"] == []
    assert any(reason in problem["summary"] + problem["fix"] for problem in job["problems"])


def test_a_quantized_model_keeps_its_own_precision(service, tmp_path, monkeypatch):
    monkeypatch.setenv("QNN_SDK_ROOT", str(BIN.parent / "share/hexforge/toolchain/qnn"))
    job = service.json("compile", models.save_trained_quantized(tmp_path / "qat.pt2"), *EMULATED)
    assert job["targets"][0]["report"]["precision"] == "prequantized"
    assert "STEP_KIND_QUANTIZE" not in [step["kind"] for step in job["steps"]]
    assert sqnrs(job)["forward"] > 35


def test_a_precision_for_one_layer_changes_the_accuracy(service, tmp_path):
    model = onnx_models.save_conv_net(tmp_path / "net.onnx", seed=16)
    samples = models.save_conv_net_samples(tmp_path / "samples.npz", count=64)
    command = ["compile", model, *EMULATED, "--precision", "16a8w", "--calibration", samples, "--min-sqnr", 0]
    whole, coarse = (service.json(*command, *more) for more in ([], ["--layer-precision", "head=16a4w"]))
    assert sqnrs(whole)["forward"] > sqnrs(coarse)["forward"] + 4
    misspelt = service.json(*command, "--layer-precision", "haed=16a4w", status=2)
    assert "head" in misspelt["targets"][0]["diagnosis"]["fix"]
