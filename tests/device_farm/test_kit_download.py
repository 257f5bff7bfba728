"""`hexforge kit`, against a mirror on the loopback."""

import os
import pty
import subprocess

import pytest

from tests.support import kit_doubles, mirror
from tests.support.service import BIN

HTP = "arm64-v8a-htp-v75"
SMALL_KIT = {"hexforge_runner", "libonnxruntime.so", "libonnxruntime_providers_qnn.so", "libQnnSystem.so"}
SMALL_KIT |= {f"libQnnHtp{part}.so" for part in ("", "Prepare", "V75Stub", "V75Skel")}


class User:
    def __init__(self, folder):
        self.home, self.packages = folder / "a home", mirror.write_packages(folder / "mirror")

    def kit(self, source, *flags, status=0, stdin=subprocess.DEVNULL):
        command = [BIN / "hexforge", "kit", "--soc", "SM8650", "--mirror", source, *flags]
        environment = {**os.environ, "HEXFORGE_HOME": str(self.home), "no_proxy": "127.0.0.1"}
        done = subprocess.run(command, env=environment, stdin=stdin, capture_output=True, text=True, timeout=300)
        assert done.returncode == status, done.stderr
        return done.stdout + done.stderr

    def names(self, kit=HTP):
        return {path.name for path in (self.home / "kits").glob(f"{kit}/*")}

    def requests(self):
        file = self.packages / "requests"
        return [line.split() for line in file.read_text().splitlines()] if file.exists() else []


@pytest.fixture
def user(tmp_path):
    return User(tmp_path)


def test_nothing_is_downloaded_until_the_licence_is_accepted(user):
    keyboard, terminal = pty.openpty()
    with mirror.served(user.packages) as url:
        said = user.kit(url, status=2)
        assert "AI Stack License" in said and "add --accept-licence" in said
        os.write(keyboard, b"\n")
        assert "not accepted" in user.kit(url, status=2, stdin=terminal)
        assert not user.requests()
        os.write(keyboard, b"Yes\n")
        user.kit(url, stdin=terminal)
    assert user.names() == SMALL_KIT


@pytest.mark.parametrize(("abi", "packages"), [("arm64-v8a", 3), ("aarch64-linux", 2)])
def test_a_download_that_is_cut_off_goes_on_and_is_kept(user, abi, packages):
    (user.packages / "cut").touch()
    with mirror.served(user.packages) as url:
        user.kit(url, "--accept-licence", "--abi", abi)
    assert len([name for name, start in user.requests() if int(start) > 0]) == packages
    assert user.names(f"{abi}-htp-v75") == SMALL_KIT
    built = BIN.parent / "libexec/hexforge" / abi / "hexforge_runner"
    assert (user.home / f"kits/{abi}-htp-v75/hexforge_runner").read_bytes() == built.read_bytes()
    # The mirror is gone.
    user.kit(url, "--accept-licence", "--abi", abi, "--soc", "QCM6490")
    assert "libQnnHtpV68Skel.so" in user.names(f"{abi}-htp-v68")


def test_a_damaged_or_absent_download_makes_no_kit(user):
    package = next(user.packages.rglob("qnn-runtime*.aar"))
    whole = package.read_bytes()
    with mirror.served(user.packages) as url:
        package.write_bytes(whole[::-1])
        assert "wrong checksum" in user.kit(url, "--accept-licence", status=3)
        package.unlink()
        assert "404" in user.kit(url, "--accept-licence", status=3)
        assert not user.names()
        package.write_bytes(whole)
        user.kit(url, "--accept-licence")


def test_local_files_must_be_there_and_of_the_toolchains_build(user, tmp_path):
    assert "has no onnxruntime-android" in user.kit(tmp_path / "empty", "--accept-licence", status=2)
    said = user.kit(mirror.write_packages(tmp_path / "old", qnn="2.37.0"), "--accept-licence", status=2)
    assert f"v2.37.0.260929181845, but all must be one build of QNN {mirror.QNN}" in said
    assert not user.names()


@pytest.mark.parametrize(("built_with", "stays"), [("2.100.0", "2.100.0"), ("2.9.0", mirror.QNN)])
def test_a_built_kit_keeps_its_runners_and_a_newer_qnn(user, tmp_path, built_with, stays):
    sdk, runners = kit_doubles.write_sdk(tmp_path / "sdk", built_with), kit_doubles.write_runners(tmp_path / "runners")
    flags = ["--kits", user.home / "kits", "--soc", "SM8650", "--qnn", sdk, "--prebuilt", runners]
    subprocess.run([BIN / "hexforge-farm", "kit", *flags], check=True)
    before = user.names()
    assert f"QNN {stays}" in user.kit(user.packages, "--accept-licence")
    assert user.names() == (before | SMALL_KIT) - ({"qnn-net-run"} if stays != built_with else set())


def test_a_file_can_be_added_to_a_downloaded_kit(user, tmp_path):
    user.kit(user.packages, "--accept-licence")
    extra = kit_doubles.write_elf(tmp_path / "libc++_shared.so", kit_doubles.AARCH64)
    flags = ["--kits", user.home / "kits", "--soc", "SM8650", "--update", "--add", extra]
    subprocess.run([BIN / "hexforge-farm", "kit", *flags], check=True)
    assert user.names() == SMALL_KIT | {extra.name}
