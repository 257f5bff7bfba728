import subprocess

import pytest

from tests.device_farm.driven_farm import BUILD, DrivenFarm, write_kit_double
from tests.rig.rig import wait_until


def test_a_phone_is_followed_as_it_comes_dies_and_goes(start_farm, rig):
    farm = start_farm(label="127.0.0.1:5601=nightly", step_memory="3GiB")
    emulator = farm.await_device("emulator")
    assert (emulator["soc"], int(emulator["memoryBytes"])) == ("", 3 << 30)
    phone = rig.start_phone("SM8750P")
    device = farm.await_device(phone.serial)
    assert (device["soc"], device["abi"], device["emulated"]) == ("SM8750", "x86_64", True)
    assert (device["product"], device["osBuild"], device["labels"]) == ("Virtual phone", "hexforge/rig", ["nightly"])
    phone.kill()
    farm.await_device(phone.serial, "UNAVAILABLE", "offline: plug it in again")
    phone.unplug()
    wait_until(lambda: phone.serial not in farm.devices(), "the phone to go")


def test_a_phone_that_cannot_serve_says_why(start_farm, rig):
    reasons = {
        rig.start_phone("Tensor G3"): "unknown SoC 'Tensor G3'",
        rig.start_phone(""): "no ro.soc.model",
        rig.start_phone("SM8650", abi="armeabi-v7a"): "no kit for the ABI 'armeabi-v7a'",
        rig.start_phone("SM8650", abi="arm64-v8a"): "--kits DIR; DIR/arm64-v8a-htp-v75 lacks hexforge_runner",
    }
    farm = start_farm()
    for phone, reason in reasons.items():
        assert farm.await_device(phone.serial, "UNAVAILABLE", reason)["formats"] == []


def test_a_kits_missing_files_are_named_until_they_are_there(start_farm, rig, tmp_path):
    kit = write_kit_double(tmp_path / "kits")
    (kit / "libQnnHtpV75Skel.so").unlink()
    (kit / "libQnnSystem.so").write_text("")
    phone = rig.start_phone("SM8650", abi="arm64-v8a")
    farm = start_farm(kits=kit.parent)
    farm.await_device(phone.serial, "UNAVAILABLE", "lacks libQnnSystem.so, libQnnHtpV75Skel.so:")
    for name in "libQnnSystem.so", "libQnnHtpV75Skel.so":
        (kit / name).write_text("A double")
    assert not farm.await_device(phone.serial)["emulated"]


def test_a_phone_that_does_not_answer_holds_up_no_other(start_farm, rig):
    silent, healthy = rig.start_phone("SM8650"), rig.start_phone("SM8550")
    silent.set_command("getprop", "sleep 600")
    farm = start_farm()
    farm.await_device(healthy.serial)
    assert "not answered" in farm.devices()[silent.serial]["reason"]


def test_no_adb_leaves_phones_alone(start_farm, rig):
    rig.start_phone("SM8650")
    farm = start_farm(no_adb="yes")
    farm.await_device("emulator")
    assert list(farm.devices()) == ["emulator"]


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        (["--no-emulator"], "leave no device"),
        (["--label", "nightly"], "is not SERIAL=LABEL"),
        (["--label", "R5=hardware"], "choose another label"),
        (["--kits", "absent"], "--kits: absent is not a folder"),
        (["--soc-file", "absent"], "--soc-file"),
        (["--step-memory", "8"], "--step-memory"),
        (["--step-timeout", "soon"], "--step-timeout"),
        (["--config", "absent"], "--config"),
    ],
)
def test_a_wrong_flag_is_named(tmp_path, flags, said):
    command = [BUILD / "bin/hexforge-farm", "--no-adb", *flags]
    done = subprocess.run(command, cwd=tmp_path, env={"HOME": tmp_path}, capture_output=True, text=True, timeout=60)
    assert done.returncode == 2
    assert said in done.stderr


def test_without_adb_the_emulator_serves_after_a_warning(rig, tmp_path, capfd):
    farm = DrivenFarm(tmp_path, [*rig.prefix, "PATH=/absent"])
    farm.await_device("emulator")
    farm.process.terminate()
    assert farm.process.wait(timeout=60) == 0
    assert capfd.readouterr().err.count("adb is not installed") == 1
