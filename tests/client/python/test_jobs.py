"""Compiling and running from Python, with the real compiler and emulator."""

import hashlib
import pickle
import tempfile

import hexforge
import numpy as np
import onnx
import onnxruntime
import pytest
import torch

from tests.support import models, onnx_models
from tests.support.service import wait_for

IMAGES = np.random.default_rng(0).standard_normal((6, 3, 16, 16), np.float32)


def test_a_module_is_compiled_validated_saved_and_run(client, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    module = torch.nn.Sequential(models.seeded(models.ConvNet, 801), torch.nn.Dropout())
    job = client.compile(module, (torch.tensor(IMAGES[:1]),), socs=["Snapdragon 8 Gen 3"], validate=True, name="net")
    assert (module.training, module[0].training) == (True, False), "each part keeps its mode"
    target = job.wait()["8 gen 3"]
    assert (job.state, target.soc, target.cache_hit, target.latency_ms) == ("succeeded", "SM8650", False, None)
    assert target.sqnr_db > 50 and target.validation.emulated and "emulated" in str(job)
    assert job.end_time > job.create_time and "sm8650" in job and "SM8550" not in job
    assert not list(tmp_path.glob("hexforge-*")), "the export is removed once the job has ended"

    assert job.download(tmp_path) == {"SM8650": tmp_path / "SM8650/net.pte"}
    assert hashlib.sha256((tmp_path / "SM8650/net.pte").read_bytes()).hexdigest() == target.binary.sha256
    assert any(line.startswith("[compile SM8650] ") for line in job.logs())

    (scores,) = client.run(job, IMAGES[:2]).outputs().values()
    assert (scores.shape, scores.dtype) == ((2, 1, 10), np.float32)
    np.testing.assert_allclose(scores[:, 0], module.eval()(torch.tensor(IMAGES[:2])).detach(), atol=2e-3)

    program = torch.export.export(module, (torch.zeros(1, 3, 16, 16),))
    assert client.compile(program, socs="sm8650").wait().targets[0].cache_hit


def test_an_onnx_model_takes_its_shape_from_the_example_and_its_ranges_from_a_loader(client, service, tmp_path):
    path = onnx_models.save_conv_net(tmp_path / "net.onnx", seed=802, batch="n")
    labelled = torch.utils.data.TensorDataset(torch.tensor(IMAGES), torch.arange(6))
    loader = torch.utils.data.DataLoader(labelled, batch_size=4)
    job = client.compile(onnx.load(path), IMAGES[:1], socs="SM8650", precision="8A8W", calibration=loader).wait()

    np.savez(tmp_path / "images.npz", x=IMAGES, labels=np.arange(6))
    flags = ["--shape", "x=1x3x16x16", "--precision", "8a8w", "--calibration", tmp_path / "images.npz"]
    assert service.json("compile", path, "--soc", "SM8650", *flags)["targets"][0]["cacheHit"], "the same samples"

    run = client.run(job.download(tmp_path)["SM8650"], [IMAGES[:1]], against=[job])
    (golden,) = onnxruntime.InferenceSession(path).run(None, {"x": IMAGES[:1]})
    np.testing.assert_allclose(run.outputs()["scores"][0], golden, atol=0.05)
    np.testing.assert_array_equal(run.outputs(1)["scores"], run.outputs(0)["scores"])


def test_keywords_a_dynamic_program_and_a_second_graph_share_one_binary(client):
    class Scaled(torch.nn.Linear):
        def forward(self, x, factor, Extra):
            return super().forward(x) * factor + Extra["bias"]

    def example(rows):
        return {"x": torch.randn(rows, 8), "factor": 2, "Extra": {"bias": np.ones(4, np.float32)}}

    module = models.seeded(lambda: Scaled(8, 4), 805)
    arguments = (torch.randn(2, 8), 2, {"bias": torch.ones(4)})
    rows = ({0: torch.export.Dim("rows", max=16)}, None, {"bias": None})
    wide = hexforge.Graph(torch.export.export(module, arguments, dynamic_shapes=rows), example(5))
    options = {"inputs": [example(1), example(1)], "graphs": {"wide": wide}, "htp": {"weight_sharing": False}}
    job = client.compile(module, example(1), socs="SM8650", **options)
    accuracy = {output.graph: output.sqnr_db for output in job.wait()["SM8650"].validation.outputs}
    assert accuracy.keys() == {"forward", "wide"} and min(accuracy.values()) > 40
    (output,) = client.run(job, method="wide", profile={"iterations": 1}).outputs().values()
    assert (job["SM8650"].binary.name, output.shape) == ("Scaled.pte", (1, 5, 4))


def test_a_missed_gate_raises_its_diagnosis_and_the_binary_is_saved_as_failed(client, tmp_path, caplog):
    options = {"save_as_external_data": True, "size_threshold": 0, "location": "net.data"}
    path = onnx_models.save_conv_net(tmp_path / "net.onnx", seed=803, **options)
    job = client.compile(path, socs="SM8650", min_sqnr_db=150)
    with pytest.raises(hexforge.JobFailedError, match=r"(?s)SM8650: .* below the gate of 150 dB.*fix: ") as raised:
        job.download(tmp_path / "out")
    diagnosis = raised.value.diagnosis
    assert (diagnosis.cause, diagnosis.fault, raised.value.job) == ("accuracy_below_gate", "model", job)
    assert [path.name for path in tmp_path.glob("out/SM8650/net*")] == ["net_ctx.onnx.failed"]
    assert job.wait(check=False).targets[0].validation.input_source == "random"
    assert caplog.text.count("No held-out inputs") == 1

    copy = pickle.loads(pickle.dumps(raised.value))
    assert (str(copy), copy.diagnosis) == (str(raised.value), diagnosis)


def test_an_evicted_artifact_is_named_and_the_others_are_saved(client, service, tmp_path):
    job = client.compile(onnx_models.save_conv_net(tmp_path / "net.onnx", seed=804), socs="SM8650").wait()
    (blob,) = service.data.rglob(f"*{job.targets[0].binary.sha256[2:]}")
    blob.unlink()
    with pytest.raises(hexforge.EvictedError, match=r"SM8650/net_ctx\.onnx"):
        job.download(tmp_path / "out")
    others = {file.name for file in job.targets[0].artifacts} - {"net_ctx.onnx"}
    assert {path.name for path in (tmp_path / "out/SM8650").iterdir()} == others


def test_what_preflight_refuses_is_raised_once_for_all_socs(client, tmp_path):
    path = onnx_models.save_conv_net(tmp_path / "net.onnx", batch="n")
    with pytest.raises(hexforge.JobFailedError) as raised:
        client.compile(path, socs="SM8650, SM8550").wait()
    assert [(d.cause, d.fault) for d in raised.value.diagnoses] == [("dynamic_shape", "input")]


def test_a_waiting_job_times_out_is_found_again_and_is_cancelled(lone_server, tmp_path):
    client = hexforge.Client(config=lone_server.data / "client.toml")
    model = onnx_models.save_conv_net(tmp_path / "net.onnx")
    job = client.compile(model, socs="SM8650", labels={"build": 7}, priority=5, timeout=600, request_id="once")
    with pytest.raises(TimeoutError, match="no worker has connected"):
        job.wait(timeout=0.2)
    again = client.compile(model, socs="SM8650", labels={"build": 7}, priority=5, timeout=600, request_id="once")
    assert [found.id for found in client.jobs(labels={"build": 7}, state="queued")] == [job.id] == [again.id]
    assert not job.done()
    client.get_job(job.id).cancel()
    assert job.done()
    with pytest.raises(hexforge.CancelledError):
        job.wait()


@pytest.mark.parametrize(
    ("arguments", "error", "text"),
    [
        ({"socs": []}, hexforge.InputError, "needs a SoC"),
        ({"socs": "SM865O"}, hexforge.InputError, "SM8650"),
        ({"model": "ent.onnx"}, hexforge.InputError, "no file 'ent.onnx'; did you mean 'net.onnx'"),
        ({"model": "."}, hexforge.InputError, "is a folder"),
        ({"model": {"weight": IMAGES}}, hexforge.InputError, "nn.Module.*not dict"),
        ({"model": torch.nn.ReLU()}, hexforge.InputError, "needs example_inputs"),
        ({"model": torch.nn.Linear(2, 2), "example_inputs": IMAGES}, hexforge.InputError, "cannot export Linear"),
        ({"min_sqnr": 20}, TypeError, "did you mean 'min_sqnr_db'"),
        ({"htp": {"vtcm": 4}}, hexforge.InputError, "did you mean 'vtcm_mb'"),
        ({"backend": "npu"}, hexforge.InputError, "choose among htp, gpu, lpai"),
        ({"timeout": "10m"}, hexforge.InputError, "timeout takes a number of seconds"),
        ({"priority": "high"}, hexforge.InputError, "priority cannot be 'high'"),
        ({"shapes": {"x": "1x3x16x16"}}, hexforge.InputError, "cannot be '1x3x16x16'"),
        ({"calibration": {"y": IMAGES}}, hexforge.InputError, "calibration: there is no array for the input 'x'"),
        ({"validate": False, "min_sqnr_db": 0, "inputs": IMAGES}, hexforge.InputError, "rules out min_sqnr_db, inputs"),
        ({"min_agreement": 95}, hexforge.InputError, "a share from 0 to 1"),
        ({"inputs": iter([])}, hexforge.InputError, "inputs: there are no samples"),
    ],
)
def test_a_wrong_argument_is_named_and_submits_nothing(client, tmp_path, monkeypatch, arguments, error, text):
    monkeypatch.chdir(tmp_path)
    onnx_models.save_conv_net("net.onnx")
    with pytest.raises(error, match=text):
        client.compile(**{"model": "net.onnx", "socs": "SM8650", "labels": {"test": "wrong"}, **arguments})
    assert client.jobs(labels={"test": "wrong"}) == []


def test_the_fleet_is_listed(client):
    (device,) = wait_for(client.devices, "the farm")
    assert (device.serial, device.emulated, sorted(device.formats)) == ("emulator", True, ["onnx", "pt2", "tflite"])
    assert {soc.name: soc.htp_version for soc in client.socs()}["SM8650"] == 75
    assert "qnn" in client.toolchains()[0].versions
    with pytest.raises(hexforge.NotFoundError):
        client.get_job("0123456789ab")
