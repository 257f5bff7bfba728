"""`hexforge bundle --failed`, for jobs that have no binary and no kit."""

import json
import re
import subprocess

import numpy as np

from tests.support import onnx_models
from tests.support.service import BIN


def files_in(folder):
    return {str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file()}


def repeated(service, report):
    """The job that the report's own command submits."""
    command = re.search(r"^  (hexforge (?:compile|tune|run) .*)", (report / "README.txt").read_text(), re.MULTILINE)[1]
    shell = [*service.prefix, "sh", "-c", f'cd "$0" && {BIN}/{command} --json --no-wait', report / "inputs"]
    job = json.loads(subprocess.run(shell, env=service.environment, capture_output=True, timeout=60).stdout)
    service.cli("cancel", job["id"])
    return job


def test_a_job_that_fails_in_a_step_is_packed_without_the_users_files_unless_asked(service, tmp_path):
    model = onnx_models.save_conv_net(tmp_path / "it's mine.onnx", seed=1601, batch="n")
    np.savez(tmp_path / "c.npz", x=np.ones((2, 3, 16, 16), np.float32))
    flags = ["--shape", "x=1x3x16x16", "--precision", "8a8w", "--calibration", tmp_path / "c.npz", "--require-npu"]
    flags += ["--layer-precision", "a=b=16a8w", "--htp-optimization-level", 0, "--min-sqnr", 12.5, "--no-repair"]
    job = service.json("compile", model, "--soc", "SM8650", *flags, status=2)
    assert "'a=b'" in job["targets"][0]["diagnosis"]["summary"]

    bundle, report = ["bundle", job["id"], "-o", tmp_path / "out", "--failed"], tmp_path / "out/SM8650.failed/report"
    assert "without your model" in service.cli(*bundle).stdout
    assert files_in(report.parent) == {"report/README.txt", "report/job.json", "report/logs.txt"}
    assert "[layer_not_found]" in (text := (report / "README.txt").read_text()) and re.search(r"qnn +2\.", text)
    assert "no module or node" in (report / "logs.txt").read_text()
    assert service.json("explain", report / "job.json")["cause"] == "layer_not_found"

    service.cli(*bundle, "--with-inputs")
    assert (report / "inputs" / model.name).read_bytes() == model.read_bytes()
    assert repeated(service, report)["compile"] == job["compile"]
    service.cli(*bundle)
    assert not (report / "inputs").exists()


def test_a_binary_that_failed_is_in_the_report_under_no_usual_name(service, tmp_path):
    model = onnx_models.save_fallback_net(tmp_path / "net.onnx", seed=1602)
    job = service.json("compile", model, "--soc", "SM8650", "--require-npu", "--no-validate", status=1)
    service.cli("bundle", job["id"], "-o", tmp_path, "--failed")
    assert {"net_ctx.onnx.failed", "layers.json"} <= files_in(tmp_path / "SM8650.failed/report/artifacts")


def test_a_job_that_fails_before_it_has_a_target_is_packed_too(service, tmp_path):
    (tmp_path / "net.pte").write_text("no program")
    job = service.json("run", tmp_path / "net.pte", "--profile", "--rounds", 2, status=2)
    service.cli("bundle", job["id"], "-o", tmp_path, "--failed", "--with-inputs")
    (report,) = tmp_path.glob("*.failed/report")
    assert repeated(service, report)["run"] == job["run"]


def test_the_shape_that_is_offered_for_a_further_graph_is_taken(service, tmp_path):
    fixed = onnx_models.save_conv_net(tmp_path / "a.onnx", seed=1603)
    dynamic = onnx_models.save_conv_net(tmp_path / "b.onnx", seed=1603, batch="n")
    command = ["compile", fixed, "--graph", f"decode={dynamic}", "--soc", "SM8650"]
    offered = re.search(r"--shape \S+", service.json(*command, status=2)["problems"][0]["fix"])[0]
    (target,) = service.json(*command, *offered.split(), "--no-estimate")["targets"]
    assert {output["graph"] for output in target["validation"]["outputs"]} == {"forward", "decode"}
