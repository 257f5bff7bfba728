"""`hexforge-farm kit`, on doubles of the SDK, the runners, the build script and the signer."""

import os
import subprocess
import zipfile

import pytest

from tests.support import kit_doubles as doubles
from tests.support.service import BIN

HTP = "arm64-v8a-htp-v75"
QUALCOMMS = {"libQnnSystem.so", "libQnnHtp.so", "libQnnHtpPrepare.so", "libQnnHtpV75Stub.so", "libQnnHtpV75Skel.so"}
RUNNER = {"qnn_executor_runner", "libqnn_executorch_backend.so"}

ELFSIGNER_DOUBLE = """
import pathlib, sys
assert input() == "y" and sys.argv[1::2] == ["-i", "-o"]
library = pathlib.Path(sys.argv[2])
(pathlib.Path(sys.argv[4]) / library.name).write_bytes(library.read_bytes() + b"signed")
"""

UNRELIABLE_SIGNER = """#!/bin/sh
case $2 in
  */libQnnLpai.so) exit 7 ;;
  */libQnnSystem.so) ;;
  */libc++.so.1) cp "$2" "$4" ;;
  *) cp "$2" "$4" && echo signed >>"$4/${2##*/}" ;;
esac
"""


class Lab:
    def __init__(self, folder):
        self.folder = folder
        self.kits = folder / "the lab's kits"
        self.sdk = doubles.write_sdk(folder / "qairt")
        self.runners = doubles.write_runners(folder / "my runners")
        self.sources = ["--qnn", self.sdk, "--prebuilt", self.runners]

    def kit(self, *flags, soc="SM8650", status=0):
        command = [BIN / "hexforge-farm", "kit", "--kits", self.kits, "--soc", soc, *flags]
        environment = {name: value for name, value in os.environ.items() if not name.endswith("_ROOT")}
        result = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=60)
        assert result.returncode == status, result.stderr
        return result.stderr if status else result.stdout

    def files(self):
        """By their paths in the folder of kits."""
        return {str(path.relative_to(self.kits)): path.read_bytes() for path in self.kits.glob("*/*")}

    def names(self, kit):
        return {path.name for path in (self.kits / kit).iterdir()}

    def direct_sources(self):
        checkout, tools = doubles.write_built_checkout(self.folder / "built"), self.folder / "tools"
        return [
            "--direct",
            "--qnn",
            self.sdk,
            "--prebuilt",
            checkout,
            "--hexagon-tools",
            doubles.write_hexagon_tools(tools),
        ]

    def hexagon_sdk(self):
        (self.folder / "hexagon/incs").mkdir(parents=True)
        doubles.write_script(self.folder / "hexagon/tools/elfsigner/elfsigner.py", ELFSIGNER_DOUBLE)
        return ["--hexagon-sdk", self.folder / "hexagon"]

    def cross_build(self, script, checkout="executorch"):
        doubles.write_script(self.folder / checkout / "backends/qualcomm/scripts/build.sh", script)
        doubles.write_script(self.folder / "ndk/build/cmake/android.toolchain.cmake", "A double")
        return ["--qnn", self.sdk, "--executorch", self.folder / checkout, "--ndk", self.folder / "ndk"]


@pytest.fixture
def lab(tmp_path):
    return Lab(tmp_path)


def test_a_kit_is_made_from_an_sdk_and_says_what_it_left_out(lab):
    extra = doubles.write_elf(lab.folder / "libc++_shared.so", doubles.AARCH64)
    said = lab.kit(*lab.sources, "--add", extra, soc="snapdragon 8 gen 3")
    assert lab.names(HTP) == QUALCOMMS | RUNNER | {"qnn-net-run", extra.name}
    assert os.listdir(lab.kits) == [HTP]
    assert "QNN 2.51.0" in said and "left out: qnn_llama_runner" in said
    assert "9 files" in lab.kit("--check")


def test_the_gpus_kit_is_for_no_hexagon_version(lab):
    lab.kit(*lab.sources, "--backend", "GPU")
    assert lab.names("arm64-v8a-gpu") == RUNNER | {"libQnnSystem.so", "libQnnGpu.so"}


def test_an_sdk_alone_makes_a_kit_for_context_binaries(lab):
    doubles.write_elf(lab.sdk / "bin/aarch64-android/qnn-profile-viewer", doubles.AARCH64)
    lab.kit("--qnn", lab.sdk, "--runner", "qnn-net-run")
    assert lab.names(HTP) == QUALCOMMS | {"qnn-net-run", "qnn-profile-viewer"}


def test_a_kit_is_made_from_the_android_package(lab):
    package = lab.folder / "qnn-runtime.aar"
    with zipfile.ZipFile(package, "w", zipfile.ZIP_DEFLATED) as archive:
        for library in [*lab.sdk.glob("lib/aarch64-android/libQnn[HS]*"), *lab.sdk.glob("lib/hexagon*/*/*Skel.so")]:
            archive.write(library, f"jni/arm64-v8a/{library.name}")
    sources = ["--qnn", package, "--prebuilt", lab.runners]
    lab.kit(*sources)
    assert lab.names(HTP) == QUALCOMMS | RUNNER
    skel = "libQnnHtpV75Skel.so"
    assert lab.files()[f"{HTP}/{skel}"] == (lab.sdk / "lib/hexagon-v75/unsigned" / skel).read_bytes()
    assert "libQnnGpu.so: the .aar lacks it" in lab.kit(*sources, "--backend", "gpu", status=2)
    package.write_bytes(package.read_bytes()[:-30])
    assert "nor a whole .aar" in lab.kit(*sources, "--replace", status=2)


def test_all_that_is_missing_is_named_at_once(lab):
    (lab.sdk / "lib/aarch64-android/libQnnLpaiStub.so").unlink()
    (lab.sdk / "lib/lpai-v6/unsigned/libQnnLpaiSkel.so").write_text("")
    said = lab.kit("--qnn", lab.sdk, "--backend", "lpai", soc="SM8850", status=2)
    for missing in "libQnnLpaiStub.so", "libQnnLpaiSkel.so", "qnn_executor_runner: give --prebuilt", "--signer":
        assert missing in said
    assert not lab.kits.exists()


def test_a_kit_that_fails_its_check_does_not_replace_a_sound_one(lab):
    lab.kit(*lab.sources)
    before = lab.files()
    assert "exists: add --replace" in lab.kit(*lab.sources, status=2)
    doubles.write_elf(lab.runners / "qnn_executor_runner", doubles.X86_64)
    doubles.write_elf(lab.sdk / "lib/hexagon-v75/unsigned/libQnnHtpV75Skel.so", doubles.HEXAGON, "2.37.0")
    (lab.sdk / "lib/aarch64-android/libQnnSystem.so").write_text("version https://git-lfs")
    said = lab.kit(*lab.sources, "--replace", status=2)
    assert "qnn_executor_runner is for x86_64, but must be for aarch64" in said
    assert "libQnnSystem.so is no ELF file" in said
    assert "2.37.0 (libQnnHtpV75Skel.so) and 2.51.0 (libQnnHtp.so," in said
    assert (lab.files(), os.listdir(lab.kits)) == (before, [HTP])


def test_a_kit_is_replaced_whole_and_can_be_checked_later(lab):
    lab.kit(*lab.sources)
    (lab.kits / HTP / "libQnnHtpV75Skel.so").unlink()
    (lab.kits / HTP / "stale.so").write_text("stale")
    assert "libQnnHtpV75Skel.so is missing" in lab.kit("--check", status=2)
    newer = doubles.write_sdk(lab.folder / "newer", "2.100.1")
    assert "QNN 2.100.1" in lab.kit("--qnn", newer, "--prebuilt", lab.runners, "--replace")
    assert lab.names(HTP) == QUALCOMMS | RUNNER | {"qnn-net-run"}


def test_a_version_is_read_across_the_pieces_of_a_large_library(lab):
    skel = doubles.write_elf(lab.sdk / "lib/hexagon-v75/unsigned/libQnnHtpV75Skel.so", doubles.HEXAGON)
    label = b"AISW_VERSION: 2.48.40"
    skel.write_bytes(skel.read_bytes().ljust((1 << 20) - len(label) + 1, b"\0") + label + b"\0")
    assert "2.48.40 (libQnnHtpV75Skel.so)" in lab.kit(*lab.sources, status=2)


@pytest.mark.parametrize(
    ("flags", "reason"),
    [
        (["--backend", "lpai"], "SM8650 has no LPAI"),
        (["--backend", "npu"], "--backend is htp, gpu or lpai"),
        (["--backend", "gpu", "--direct"], "can run qnn_executor_direct_runner with the backend gpu"),
        (["--runner", "qnn_llama_runner"], "qnn_llama_runner: there is no"),
        (["--add", "absent"], "--add: absent is no file"),
    ],
)
def test_a_kit_that_cannot_be_is_refused(lab, flags, reason):
    assert reason in lab.kit(*lab.sources, *flags, status=2)


def test_runners_are_built_with_executorchs_script(lab):
    built = doubles.write_built_checkout(lab.folder / "built")
    sources = lab.cross_build(
        f'echo "$* $QNN_SDK_ROOT $ANDROID_NDK_ROOT $HEXAGON_TOOLS_ROOT" >asked; cp -r {built}/* .'
    )
    lab.kit(*sources)
    assert lab.names(HTP) == QUALCOMMS | RUNNER | {"qnn_llama_runner", "qnn-net-run"}
    asked = lab.folder / "executorch/asked"
    assert asked.read_text().startswith("--skip_x86_64 --release --job_number ")
    tools = doubles.write_hexagon_tools(lab.folder / "tools")
    lab.kit(*sources, "--direct", *lab.hexagon_sdk(), "--hexagon-tools", tools, soc="sm8850")
    assert asked.read_text().endswith(f"--build_direct_mode 3 --soc_model SM8850 {lab.sdk} {lab.folder}/ndk {tools}\n")
    assert "libQnnHtpV81.so" in lab.names("arm64-v8a-htp-v81-direct")


@pytest.mark.parametrize(
    ("script", "status", "reason"),
    [("echo no compiler; exit 4", 3, "script failed: it exited with status 4"), ("true", 2, "did not make all")],
)
def test_a_failed_build_leaves_nothing(lab, script, status, reason):
    assert reason in lab.kit(*lab.cross_build(script), status=status)
    assert os.listdir(lab.kits) == []


def test_no_build_starts_while_something_is_missing(lab):
    sources = lab.cross_build("touch started", checkout="my checkout")
    said = lab.kit(*sources[:-2], "--direct", soc="SM8850", status=2)
    for missing in "--ndk DIR", "--hexagon-sdk DIR", "libc++.so.1: give --hexagon-tools", "a path with a space":
        assert missing in said
    assert not list(lab.folder.rglob("started"))


def test_runners_of_an_older_executorch_are_refused_before_a_build_and_in_a_check(lab):
    sources = lab.cross_build("touch started")
    (lab.folder / "executorch/version.txt").write_text("1.4.0a0\r\n")
    assert "of ExecuTorch 1.4.0a0, which may not load" in lab.kit(*sources, status=2)
    assert not list(lab.folder.rglob("started"))

    assert "not checked: whether the runners are as new" in lab.kit(*lab.sources)
    (lab.runners / "version.txt").write_text("99.0.0\n")
    assert "not checked" not in lab.kit(*lab.sources, "--replace")
    (lab.kits / HTP / "executorch.version").write_text("1.0.1\n")
    assert "of ExecuTorch 1.0.1" in lab.kit("--check", status=2)


def test_a_direct_kit_for_another_dsp_is_refused(lab):
    sources, built = lab.direct_sources(), lab.folder / "built"
    runner, skel = (next(built.rglob(name)) for name in ("qnn_executor_direct_runner", "libqnn_executorch_skel.so"))
    runner.write_bytes(runner.read_bytes() + b"\0libadsprpc.so\0")
    doubles.write_elf(skel, doubles.HEXAGON, flags=0x85)
    said = lab.kit(*sources, soc="SM8850", status=2)
    assert "built for another DSP: it calls libadsprpc.so" in said and "is for Hexagon v85, not v81" in said

    runner.write_bytes(runner.read_bytes().replace(b"libadsp", b"libcdsp"))
    doubles.write_elf(skel, doubles.HEXAGON, flags=0x81)
    lab.kit(*sources, soc="SM8850")
    assert lab.files()["arm64-v8a-htp-v81-direct/qnn_executor_direct_runner.farf"] == b"0x0C\n"


def signed(lab):
    return {path.partition("/")[2] for path, content in lab.files().items() if content.endswith(b"signed")}


def test_the_lpais_skel_is_signed_and_the_sdk_is_left_alone(lab):
    before = {path: path.read_bytes() for path in lab.sdk.rglob("*.so")}
    said = lab.kit(*lab.sources, "--backend", "lpai", *lab.hexagon_sdk(), soc="SM8850")
    assert "a retail phone refuses" in said
    assert signed(lab) == {"libQnnLpaiSkel.so"}
    assert {path: path.read_bytes() for path in lab.sdk.rglob("*.so")} == before


def test_all_that_runs_on_the_hexagon_is_signed_for_direct_mode(lab):
    signer = doubles.write_script(lab.folder / "sign.py", ELFSIGNER_DOUBLE)
    lab.kit(*lab.direct_sources(), "--backend", "lpai", "--signer", f"echo y | python3 {signer}", soc="SM8850")
    on_android = {"qnn_executor_direct_runner", "libqnn_executorch_stub.so", "qnn_executor_direct_runner.farf"}
    assert len(signed(lab)) == 6
    assert lab.names("arm64-v8a-lpai-v81-direct") - signed(lab) == on_android


def test_every_failure_of_the_signer_is_named(lab):
    signer = doubles.write_script(lab.folder / "the signer", UNRELIABLE_SIGNER)
    said = lab.kit(*lab.direct_sources(), "--backend", "lpai", "--signer", signer, soc="SM8850", status=3)
    assert "libQnnLpai.so: it exited with status 7" in said
    assert "libQnnSystem.so: it exited with status 0, but wrote no such file" in said
    assert "libc++.so.1: it gave the file back unchanged" in said
    assert os.listdir(lab.kits) == []
