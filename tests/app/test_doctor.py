"""`hexforge doctor`, on APKs whose manifests aapt has compiled. The libraries are doubles that carry a build's id."""

import json
import subprocess

import pytest

from tests.app.building import build_apk
from tests.support import models, onnx_models
from tests.support.service import BIN

LIB = "lib/arm64-v8a/"
QNN_LIBRARIES = ["libQnnHtp.so", "libQnnHtpV75Skel.so", "libQnnHtpV75Stub.so"]


def library(version="2.51.0"):
    return b"\x7fELF\0v%b.260929181845\0" % version.encode()


@pytest.fixture(scope="module")
def integrated(service, tools, tmp_path_factory):
    folder = tmp_path_factory.mktemp("integrated")
    job = service.json("compile", models.save_conv_net(folder / "net.pt2"), "--soc", "SM8650", "--no-estimate")
    service.cli("integrate", job["id"], "-o", folder)
    return folder / "SM8650"


class App:
    """As the files of `hexforge integrate` make it."""

    def __init__(self, integrated, folder):
        self.folder, self.stored = folder, ()
        versions = ' package="com.example.app"><uses-sdk android:minSdkVersion="31" android:targetSdkVersion="35"/>'
        self.manifest = (integrated / "AndroidManifest.xml").read_text().replace(">", versions, 1)
        self.files = {str(path.relative_to(integrated)): path.read_bytes() for path in integrated.glob("assets/**/*.*")}
        self.files |= {LIB + name: library() for name in QNN_LIBRARIES}
        self.files |= {LIB + name: b"\x7fELF" for name in ("libQnnSystem.so", "libqnn_executorch_backend.so")}

    def keep_libraries_packed(self):
        self.manifest = self.manifest.replace("<application", '<application android:extractNativeLibs="false"')

    def examine(self, *flags):
        apk = build_apk(self.folder / "app.apk", self.manifest, self.files, self.stored)
        done = subprocess.run([BIN / "hexforge", "doctor", apk, *flags, "--json"], capture_output=True, text=True)
        report = json.loads(done.stdout)
        assert done.returncode == bool(report["problems"])
        return report

    def causes(self, *flags):
        return sorted(problem["cause"] for problem in self.examine(*flags)["problems"])


@pytest.fixture
def app(integrated, tmp_path):
    return App(integrated, tmp_path)


def test_an_app_that_follows_integrate_has_no_problem(app):
    report = app.examine("--soc", "Snapdragon 8 Gen 3")
    assert (report["problems"], report["notes"], report["runtimes"], report["htpVersions"]) == (
        [],
        [],
        {"qnn": "2.51.0"},
        [75],
    )
    assert list(report["binaries"]) == ["assets/net_npu/model.pte"]


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("libQnnHtp.so", "host_library_missing"),
        ("libQnnSystem.so", "host_library_missing"),
        ("libQnnHtpV75Skel.so", "skel_load_failed"),
        ("libQnnHtpV75Stub.so", "stub_library_missing"),
        ("libqnn_executorch_backend.so", "backend_not_registered"),
    ],
)
def test_a_missing_library_is_named(app, name, cause):
    app.files[f"lib/x86_64/{name}"] = app.files.pop(LIB + name)
    (problem,) = app.examine()["problems"]
    assert (problem["cause"], name in problem["summary"]) == (cause, True)


def test_a_runtime_that_is_linked_into_the_apps_own_library_will_do(app):
    app.files[f"{LIB}libmine.so"] = app.files.pop(f"{LIB}libqnn_executorch_backend.so") + b"\0QnnBackend\0"
    assert app.causes() == []


def test_one_runtimes_libraries_do_not_pass_for_anothers(app, service, tmp_path):
    provider = f"{LIB}libonnxruntime_providers_qnn.so"
    app.files[provider] = app.files.pop(f"{LIB}libqnn_executorch_backend.so") + b"\0QnnBackend\0"
    assert app.causes() == ["backend_not_registered"]

    model = onnx_models.save_conv_net(tmp_path / "net.onnx")
    service.cli("compile", model, "--soc", "SM8650", "--no-estimate", "--no-validate", "-o", tmp_path)
    del app.files["assets/net_npu/model.pte"]
    app.files["assets/net_ctx.onnx"] = (tmp_path / "SM8650/net_ctx.onnx").read_bytes()
    assert "no libonnxruntime.so" in app.examine()["problems"][0]["summary"]
    app.files[f"{LIB}libonnxruntime.so"] = b"\x7fELF"
    assert app.causes() == []
    app.files[f"{LIB}libmine.so"] = app.files.pop(provider) + b"htp_performance_mode"
    assert app.causes() == ["backend_not_registered"]


def test_an_older_qnn_than_the_binarys_is_found_and_so_are_mixed_builds(app):
    app.files[f"{LIB}libQnnHtp.so"] = library("2.37.0")
    assert app.causes() == ["context_binary_sdk_mismatch", "runtime_library_version_mismatch"]


def test_another_soc_lacks_its_binary_its_skel_and_its_stub(app):
    assert app.causes("--soc", "SM8750") == ["context_binary_wrong_soc", "skel_load_failed", "stub_library_missing"]


@pytest.mark.parametrize(("target", "causes"), [(35, ["libcdsprpc_missing"]), (30, [])])
def test_libcdsprpc_must_be_asked_for_inside_the_application_from_android_12_on(app, target, causes):
    app.manifest = app.manifest.replace("<application>", "").replace("</application>", "<application/>")
    app.manifest = app.manifest.replace('"35"', f'"{target}"')
    assert app.causes() == causes


def test_libraries_that_stay_in_the_apk_hide_the_skel_and_may_not_be_compressed(app):
    app.keep_libraries_packed()
    assert app.causes() == ["host_library_missing", "skel_load_failed"]
    app.stored = list(app.files)
    assert app.causes() == ["skel_load_failed"]
    app.files["assets/libQnnHtpV75Skel.so"] = app.files[f"{LIB}libQnnHtpV75Skel.so"]
    assert app.causes() == []
    del app.files[f"{LIB}libQnnHtpV75Skel.so"]
    assert app.causes() == []


def test_a_binary_that_is_cut_off_is_a_problem_and_an_uncompiled_model_is_none(app):
    app.files["assets/other.onnx"] = b"\x08\x08"
    app.files["assets/net_npu/model.pte"] = app.files["assets/net_npu/model.pte"][:-2000]
    assert app.causes() == ["not_runnable"]


def test_the_libraries_may_be_in_a_split(app, tmp_path):
    libraries = {name: app.files.pop(name) for name in list(app.files) if name.startswith(LIB)}
    split = build_apk(
        tmp_path / "split.apk", '<manifest package="com.example.app" split="config.arm64_v8a"/>', libraries
    )
    assert app.causes(split) == []


@pytest.mark.parametrize("damage", [lambda whole: whole[:-40], lambda whole: b"<html>", lambda whole: b""])
def test_a_file_that_is_no_whole_apk_is_wrong_input(app, tmp_path, damage):
    apk = build_apk(tmp_path / "app.apk", app.manifest, app.files)
    apk.write_bytes(damage(apk.read_bytes()))
    done = subprocess.run([BIN / "hexforge", "doctor", apk], capture_output=True, text=True)
    assert (done.returncode, "app.apk" in done.stderr) == (2, True)
