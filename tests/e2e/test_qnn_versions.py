"""QNN 2.49 beside 2.51, from Qualcomm's own wheel."""

import json
import os
import subprocess
from pathlib import Path

import pytest

from tests.support import models, onnx_models, tflite_models
from tests.support.qnn_versions import add_qnn_version
from tests.support.service import BIN, Service

SOC = ["--soc", "SM8650", "--no-estimate"]


@pytest.fixture(scope="module")
def both(tmp_path_factory):
    service = Service(tmp_path_factory.mktemp("versions"), farm=None)
    service.added = add_qnn_version(service, "2.49")
    with service:
        yield service


def test_the_added_toolchain_has_no_pytorch_of_its_own_and_is_added_once(both):
    assert [path.name for path in both.added.glob("lib/*/site-packages/*.dist-info")] == [
        "onnxruntime_qnn-2.5.0.dist-info"
    ]
    again = both.cli("setup", "--qnn", "2.49.40")
    assert (again.stdout, again.stderr) == (f"{both.added}\n", "")
    listed = both.json("toolchains")
    assert [each["versions"]["qnn"] for each in listed["toolchains"]] == ["2.49.40", "2.51.0"]
    assert "qnn-2.51.0" in listed["defaultToolchain"]


@pytest.mark.parametrize(("name", "binary"), [("net.pt2", "net.pte"), ("net.onnx", "net_ctx.onnx")])
def test_each_version_runs_its_own_binary_and_the_older_refuses_the_newer_one(both, tmp_path, name, binary):
    model = (models if name.endswith(".pt2") else onnx_models).save_conv_net(tmp_path / name)
    for asked, build in ("2.50", "2.49.40"), ("2.51", "2.51.0"):
        (target,) = both.json("compile", model, *SOC, "--qnn-version", asked, "-o", tmp_path / build)["targets"]
        assert 50 < target["validation"]["outputs"][0]["sqnrDb"] < 100
        info = both.json("inspect", tmp_path / build / "SM8650" / binary)
        assert (info["qnnVersion"], info["socs"]) == (build, ["SM8650"])
    old, new = (tmp_path / build / "SM8650" / binary for build in ("2.49.40", "2.51.0"))
    for version in "2.49", "2.51":
        both.cli("run", old, "--model", model, "--qnn-version", version)
    job = both.json("run", new, "--model", model, "--qnn-version", "2.49", status=2)
    diagnosis = job["targets"][0]["diagnosis"]
    assert (diagnosis["cause"], "--qnn-version" in diagnosis["fix"]) == ("context_binary_sdk_mismatch", True)
    assert "QNN 2.51.0, and the older QNN 2.49.40" in diagnosis["summary"]
    said = "Using newer context binary on old SDK" if binary.endswith(".pte") else "Failed to create context"
    assert said in both.cli("logs", job["id"], status=None).stdout


def test_a_runtime_that_is_older_than_every_toolchain_is_told_how_to_get_one(both, conv_net):
    for version in "2.48", "2.49.0":
        refusal = both.cli("compile", conv_net, *SOC, "--qnn-version", version, status=2).stderr
        assert f"hexforge setup --qnn {version}" in refusal
    job = both.json("compile", conv_net, *SOC, "--qnn-version", "2.49", "--no-validate")
    assert [notice["id"] for notice in job["notices"]] == ["qnn_patch_release"]


def test_what_failed_in_a_versions_trials_is_refused_with_the_reason(both, tmp_path):
    model = tflite_models.save_conv_net(tmp_path / "net.tflite")
    job = both.json("compile", model, *SOC, "--qnn-version", "2.49", status=2)
    assert ("QNN 2.49.40 was tried" in job["problems"][0]["fix"], job["steps"]) == (True, [])


def test_a_suite_shows_what_an_upgrade_changes(both, conv_net, tmp_path):
    (tmp_path / "suite.yaml").write_text(
        f"socs: [SM8650]\ntoolchains: [2.49, 2.51]\nestimate: false\nmodels: [{conv_net}]\n"
    )
    report = both.json("batch", tmp_path / "suite.yaml")
    (old, new), (compared,) = report["cells"], report["acrossToolchains"]
    sqnr = next(change for change in compared["changes"] if change["metric"] == "sqnr_db")
    assert (sqnr["before"], sqnr["after"]) == (old["measurements"]["sqnrDb"], new["measurements"]["sqnrDb"])
    assert ("qnn-2.49.40" in compared["summary"], compared["toolchain"]) == (True, new["toolchain"])
    assert "across toolchains: " in both.cli("batch", tmp_path / "suite.yaml").stdout


def test_an_sdk_folder_becomes_a_toolchain_and_the_trials_find_nothing_wrong_with_the_default_qnn(both, tmp_path):
    sdk = tmp_path / "an sdk"
    sdk.symlink_to(Path(os.environ["HEXFORGE_TOOLCHAIN_DIR"]) / "qnn")
    folder = Path(both.cli("setup", "--qnn", sdk).stdout.strip())
    assert (folder.name, (folder / "qnn").resolve()) == ("executorch-1.6.0-qnn-2.51.0-sdk", sdk.resolve())
    assert list(json.loads((folder / "lacks.json").read_text()).values()) == [{}, {}, {}]


@pytest.mark.parametrize(
    ("typed", "words"), [("2.30", "AI Runtime SDK"), ("newest", "neither a version"), ("/usr", "not Qualcomm's SDK")]
)
def test_a_version_that_has_no_wheel_is_refused_before_anything_is_installed(tmp_path, typed, words):
    variables = {"PATH": os.environ["PATH"], "HEXFORGE_HOME": str(tmp_path / "home")}
    done = subprocess.run([BIN / "hexforge", "setup", "--qnn", typed], env=variables, capture_output=True, text=True)
    assert (done.returncode, words in done.stderr, (tmp_path / "home").exists()) == (2, True, False)
