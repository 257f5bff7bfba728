import hashlib
import json
import os
import subprocess
import sys

import numpy as np
import torch

from tests.support import models, onnx_models
from tests.support.service import BIN, wait_for

STOCK_EXECUTORCH = """
import sys, numpy, torch
from executorch.runtime import Runtime
method = Runtime.get().load_program(sys.argv[1]).load_method("forward")
numpy.save(sys.argv[2], method.execute([torch.ones(1, 3, 16, 16)])[0].numpy())
"""


def run_on_stock_executorch(pte):
    qnn = (BIN.parent / "share/hexforge/toolchain/qnn").resolve()
    environment = {**os.environ, "QNN_SDK_ROOT": str(qnn), "LD_LIBRARY_PATH": str(qnn / "lib/x86_64-linux-clang")}
    output = pte.with_suffix(".npy")
    subprocess.run([sys.executable, "-c", STOCK_EXECUTORCH, pte, output], env=environment, check=True, cwd=pte.parent)
    return np.load(output)


def steps_run(job):
    return sorted(step["kind"].removeprefix("STEP_KIND_") for step in job["steps"] if not step["cacheHit"])


def test_a_model_is_compiled_and_validated_on_a_phone_and_stock_executorch_loads_it(service, phone, tmp_path):
    model = models.save_conv_net(tmp_path / "net.pt2", seed=1)
    job = service.json("compile", model, "--soc", "SM8650", "--validate", "--on", phone.serial, "-o", tmp_path / "out")

    (target,) = job["targets"]
    assert (job["state"], target["soc"], target["cacheHit"]) == ("STATE_SUCCEEDED", "SM8650", False)
    validation = target["validation"]
    assert (validation["device"], validation["emulated"]) == (phone.serial, True)
    assert validation["inputSource"] == "INPUT_SOURCE_EXAMPLE_AND_RANDOM"
    assert 50 < validation["outputs"][0]["sqnrDb"] < 100
    assert validation["outputs"][0]["cosine"] > 0.9999
    assert any(phone.storage.rglob("*.pte"))
    for artifact in target["artifacts"]:
        saved = (tmp_path / "out/SM8650" / artifact["name"]).read_bytes()
        assert (hashlib.sha256(saved).hexdigest(), len(saved)) == (artifact["sha256"], int(artifact["sizeBytes"]))
    expected = models.seeded(models.ConvNet, 1)(torch.ones(models.CONV_NET_INPUT)).detach().numpy()
    np.testing.assert_allclose(run_on_stock_executorch(tmp_path / "out/SM8650/net.pte"), expected, atol=2e-3)


def test_resnet18_is_quantized_and_validated_on_a_phone(service, phone, tmp_path):
    export = [sys.executable, BIN.parents[1] / "deploy/export_example.py", tmp_path]
    model = subprocess.check_output(export, text=True).strip()
    flags = ["--precision", "8a8w", "--calibration", "random", "--validate", "--on", phone.serial]
    job = service.json("compile", model, "--soc", "SM8650", *flags)
    validation = job["targets"][0]["validation"]
    assert validation["device"] == phone.serial
    assert 25 < validation["outputs"][0]["sqnrDb"] < 60


def test_quantizing_is_shared_and_only_the_run_is_repeated(service, conv_net, tmp_path):
    calibration = models.save_conv_net_samples(tmp_path / "calibration.npz", count=8)
    held_out = models.save_conv_net_samples(tmp_path / "held_out.npz", count=3, seed=1)
    command = ["compile", conv_net, "--precision", "8a8w", "--calibration", calibration, "--inputs", held_out]
    command += ["--validate"]

    first = service.json(*command, "--soc", "SM8650,SM8550")
    assert steps_run(first) == ["COMPILE", "COMPILE", "ESTIMATE", "QUANTIZE", "REFERENCE", "RUN", "RUN"]
    for target in first["targets"]:
        assert (target["validation"]["inputSource"], target["validation"]["samples"]) == ("INPUT_SOURCE_HELD_OUT", 3)
        assert 25 < target["validation"]["outputs"][0]["sqnrDb"] < 60
        assert target["validation"]["outputs"][0]["top1Agreement"] == 1

    strict = service.json(*command, "--soc", "SM8550", "--min-sqnr", 60, status=1)
    assert steps_run(strict) == ["RUN"]
    assert strict["targets"][0]["cacheHit"]
    assert strict["targets"][0]["diagnosis"]["cause"] == "accuracy_below_gate"


def test_a_binary_with_altered_weights_is_replaced_on_the_phone_or_fails_the_gate(service, phone, conv_net, tmp_path):
    """The phone damages its copy, as bad flash would."""
    command = ["compile", conv_net, "--soc", "SM8650", "--on", phone.serial]
    good = service.json(*command, "-o", tmp_path / "good")["targets"][0]
    other = models.save_conv_net(tmp_path / "other.pt2", seed=2)
    service.cli("compile", other, "--soc", "SM8650", "-o", tmp_path / "other")
    binary = (tmp_path / "good/SM8650/net.pte").read_bytes()
    (pushed,) = [path for path in phone.storage.rglob("*.pte") if path.read_bytes() == binary]
    pushed.chmod(0o644)
    pushed.write_bytes((tmp_path / "other/SM8650/other.pte").read_bytes())

    assert service.json(*command)["targets"][0]["validation"]["outputs"] == good["validation"]["outputs"]
    wrong = ["run", tmp_path / "other/SM8650/other.pte", "--model", conv_net, "--on", phone.serial]
    bad = service.json(*wrong, status=1)["targets"][0]
    assert bad["validation"]["minSqnrDb"] == 25
    assert good["validation"]["passed"]
    assert bad["diagnosis"]["cause"] == "accuracy_below_gate"
    assert bad["validation"]["outputs"][0]["sqnrDb"] < 10


def test_twenty_clients_cause_one_compile_which_outlives_a_cancel(service, slow_net):
    # Without a worker, nothing can finish before all twenty are in.
    service.stop("worker")
    command = ["compile", slow_net, "--soc", "SM8650", "--no-validate", "--no-estimate", "--label", "crowd=1", "--json"]
    clients = [service.start_cli(*command) for _ in range(20)]

    def all_accepted():
        jobs = service.json("jobs", "--label", "crowd=1")["jobs"]
        return jobs if len(jobs) == 20 else None

    first = wait_for(all_accepted, "twenty jobs")[-1]
    service.start("worker")
    service.wait_for_step(first["id"], "COMPILE")
    service.cli("cancel", first["id"], status=None)

    jobs = [json.loads(service.finish_cli(client, status=None).stdout) for client in clients]
    assert {job["state"] for job in jobs if job["id"] != first["id"]} == {"STATE_SUCCEEDED"}
    assert {job["state"] for job in jobs if job["id"] == first["id"]} == {"STATE_CANCELLED"}
    assert len({(step["id"], step["attempts"]) for job in jobs for step in job["steps"]}) == 1
    assert jobs[0]["steps"][0]["attempts"] == 1


def test_another_export_hits_but_a_changed_weight_option_or_soc_misses(service, tmp_path):
    def hits(model, *flags):
        return service.json("compile", model, "--no-validate", *flags)["targets"][0]["cacheHit"]

    model = models.save_conv_net(tmp_path / "net.pt2", seed=3)
    # As in a CI run: the same weights under another name, with another random example.
    again = models.save(tmp_path / "again.pt2", models.seeded(models.ConvNet, 3), (2 * torch.randn(1, 3, 16, 16),))
    assert not hits(model, "--soc", "SM8650")
    assert hits(again, "--soc", "Snapdragon 8 Gen 3")
    assert not hits(models.save_conv_net(tmp_path / "changed.pt2", seed=4), "--soc", "SM8650")
    assert not hits(model, "--soc", "SM8650", "--htp-dlbc")
    assert not hits(model, "--soc", "SM8750")
    assert not hits(model, "--soc", "SM8650", "--precision", "8a8w", "--calibration", "example")
    assert not hits(again, "--soc", "SM8650", "--precision", "8a8w", "--calibration", "example")


def test_an_onnx_model_with_external_data_is_validated_like_a_pte(service, tmp_path):
    model = onnx_models.save_conv_net(
        tmp_path / "net.onnx", batch="n", save_as_external_data=True, location="weights.bin", size_threshold=0
    )
    job = service.json("compile", model, "--soc", "SM8650", "--shape", "x=2x3x16x16", "--validate", "-o", tmp_path)
    (target,) = job["targets"]
    assert target["validation"]["inputSource"] == "INPUT_SOURCE_RANDOM"
    assert 50 < target["validation"]["outputs"][0]["sqnrDb"] < 100
    assert service.json("inspect", tmp_path / "SM8650/net_ctx.onnx")["socs"] == ["SM8650"]
    (manifest,) = (tmp_path / "SM8650").glob("forward_*.json")
    assert json.loads(manifest.read_text())["graphs"][0]["inputs"][0]["shape"] == ["2", "3", "16", "16"]


def test_a_fallback_is_reported_and_fails_only_when_the_npu_is_required(service, tmp_path):
    model = models.save_fallback_net(tmp_path / "net.pt2")
    (target,) = service.json("compile", model, "--soc", "SM8650", "--validate")["targets"]
    assert target["report"]["partitions"] == 2
    assert "fmod" in target["report"]["fallbacks"][0]["operator"]
    (strict,) = service.json("compile", model, "--soc", "SM8650", "--require-npu", status=1)["targets"]
    assert strict["diagnosis"]["cause"] == "cpu_fallback"
    assert "models.py" in strict["diagnosis"]["source"]


def test_a_job_can_be_left_and_its_log_and_artifacts_fetched_later(service, phone, conv_net, tmp_path):
    job_id = service.json("compile", conv_net, "--soc", "SM8650", "--no-wait")["id"]
    assert "attempt 1 on" in service.cli("logs", job_id, "--follow").stdout
    service.cli("fetch", job_id, "-o", tmp_path / "out")
    assert (tmp_path / "out/SM8650/net.pte").read_bytes()[4:8] == b"ET12"
    assert job_id in service.cli("jobs", "--state", "succeeded").stdout
    assert phone.serial in service.cli("devices").stdout
    assert "SM8650" in service.cli("pools").stdout
