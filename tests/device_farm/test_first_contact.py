"""From a device that nobody has seen to a validated, profiled run, with `hexforge up` and `hexforge kit`.

The devices only claim to have an Arm. So once a kit is made, a script takes the runner's place in it, and starts the
x86-64 build of the same source on Qualcomm's emulator. The outputs are real, and the times are this host's.
"""

import shutil
import signal
import subprocess

import numpy as np
import pytest
import torch

from tests.device_farm.driven_farm import BUILD
from tests.rig.board import Board
from tests.rig.rig import Rig
from tests.support import mirror, models, onnx_models
from tests.support.service import BIN, Client, wait_for


class Crossed(torch.nn.Module):
    """Its inputs and its outputs are alike in shape, and are used in the other order."""

    def forward(self, a, unused, b):
        doubled = b * 2
        return doubled - a, torch.sigmoid(doubled)


class User(Client):
    def __init__(self, rig, folder):
        super().__init__(folder / "home/data", rig.prefix)
        self.rig, self.folder = rig, folder
        self.environment |= {"HEXFORGE_HOME": str(folder / "home"), "no_proxy": "127.0.0.1"}
        self.board = Board(rig, folder / "board", "QCS6490").start()
        self.phone = rig.start_phone("SM8650", abi="arm64-v8a")

    def device(self, serial):
        return next((each for each in self.json("devices")["devices"] if each["serial"] == serial), {})

    def await_state(self, serial, state, reason=""):
        def matches():
            device = self.device(serial)
            return device.get("state") == f"DEVICE_STATE_{state}" and reason in device["reason"]

        wait_for(matches, f"{serial} to be {state}", pause=0.3)

    def stand_in_for_the_arm(self, kit, storage, seen_as):
        toolchain = BUILD / "share/hexforge/toolchain"
        libraries = [toolchain / f"qnn/lib/x86_64-linux-clang/libQnn{name}.so" for name in ("Htp", "System")]
        libraries += [*toolchain.glob("onnxruntime/*"), *toolchain.glob("executorch/../onnxruntime_qnn.libs/*")]
        storage.mkdir()
        for file in BUILD / "libexec/hexforge/x86_64/hexforge_runner", *libraries:
            shutil.copy(file, storage)
        script = f'#!/bin/sh\nLD_LIBRARY_PATH={seen_as} exec {seen_as}/hexforge_runner "$@"\n'
        (self.folder / "home/kits" / kit / "hexforge_runner").write_text(script)


@pytest.fixture(scope="module")
def user(tmp_path_factory):
    folder = tmp_path_factory.mktemp("contact")
    with Rig(folder / "rig") as rig, (folder / "up.log").open("w") as log:
        user = User(rig, folder)
        flags = ["--port=0", "--http-port=0", "--board", user.board.serial, "--ssh-config", user.board.ssh_config]
        up = subprocess.Popen(
            [*rig.prefix, BIN / "hexforge", "up", *flags], env=user.environment, stdout=log, stderr=log
        )
        try:
            wait_for((user.data / "client.toml").exists, "hexforge up")
            equip(user)
            yield user
        finally:
            up.send_signal(signal.SIGINT)
            up.wait(60)


def equip(user):
    for serial in user.phone.serial, user.board.serial:
        user.await_state(serial, "UNENROLLED")
    assert "has the SoC SM8650, and is not enrolled" in (user.folder / "up.log").read_text()
    user.cli("device", "enroll", user.board.serial)
    user.await_state(user.board.serial, "UNAVAILABLE", "make it with hexforge kit")

    with mirror.served(mirror.write_packages(user.folder / "mirror"), user.prefix) as url:
        said = user.cli("kit", "--accept-licence", "--mirror", url).stdout
    assert said.endswith(f"hexforge device enroll {user.phone.serial}\n")
    user.stand_in_for_the_arm("arm64-v8a-htp-v75", user.phone.storage / "x86", "/data/local/tmp/x86")
    user.stand_in_for_the_arm("aarch64-linux-htp-v68", user.folder / "x86", user.folder / "x86")
    user.cli("device", "enroll", user.phone.serial)
    for serial in user.phone.serial, user.board.serial:
        user.await_state(serial, "IDLE")


def profiled(user, model, soc, *flags):
    (target,) = user.json("compile", model, "--soc", soc, "--profile", "--iterations", 4, *flags)["targets"]
    (profile,) = target["profiles"]
    assert target["validation"]["passed"] and not target["validation"]["emulated"]
    assert (profile["runtime"], target["validation"]["runtime"]) == ("ONNX Runtime",) * 2
    assert len(profile["latency"]["samplesMs"]) == 4 and profile["latency"]["loadMs"] > 0
    assert profile["performanceMode"] == "burst" and int(profile["peakMemoryBytes"]) > 1 << 20
    return target


def test_a_phone_runs_the_context_of_a_pte_and_its_times_refine_the_estimate(user, tmp_path):
    model = models.save(tmp_path / "crossed.pt2", Crossed(), tuple(torch.randn(3, 1, 64)))
    first = profiled(user, model, "SM8650")
    assert first["validation"]["device"] == user.phone.serial
    assert "aten_sigmoid_default" in [cost["node"] for cost in first["profiles"][0]["operators"]]

    before = first["report"]["estimate"]
    after = user.json("compile", model, "--soc", "SM8650")["targets"][0]["report"]["estimate"]
    # One model has a third of the weight.
    ratio = first["profiles"][0]["latency"]["medianMs"] / before["latencyMs"]
    assert after["latencyMs"] == pytest.approx(before["latencyMs"] * ratio ** (1 / 3))


def test_a_phone_runs_onnx_with_cpu_nodes_but_no_such_pte(user, tmp_path):
    assert profiled(user, onnx_models.save_fallback_net(tmp_path / "a.onnx"), "SM8650")["report"]["fallbacks"]
    job = user.json("compile", models.save_fallback_net(tmp_path / "b.pt2"), "--soc", "SM8650", "--validate", status=2)
    assert job["targets"][0]["diagnosis"]["cause"] == "needs_executorch"
    assert "needs ExecuTorch's own runner" in user.cli("bundle", job["id"], "--failed", "-o", tmp_path).stderr


@pytest.mark.parametrize("save", [models.save_conv_net, onnx_models.save_conv_net])
def test_a_board_runs_a_quantized_model(user, tmp_path, save):
    model = save(tmp_path / ("net.pt2" if save is models.save_conv_net else "net.onnx"))
    samples = models.save_conv_net_samples(tmp_path / "samples.npz", 12)
    target = profiled(user, model, "QCS6490", "--precision", "8a8w", "--calibration", samples)
    assert target["validation"]["device"] == user.board.serial
    assert target["profiles"][0]["before"]["celsius"] == {"nspss0-thermal": 41.5}


def test_a_bundle_needs_no_other_kit(user, tmp_path):
    module, a, b = Crossed(), torch.randn(1, 32), torch.randn(1, 32)
    np.savez(tmp_path / "in.npz", a=a, unused=a, b=b)
    model = models.save(tmp_path / "crossed.pt2", module, tuple(torch.randn(3, 1, 32)))
    job = user.json("compile", model, "--soc", "SM8650", "--inputs", tmp_path / "in.npz", "--on", "emulator")
    user.cli("bundle", job["id"], "-o", tmp_path, "--kits", user.folder / "home/kits")
    subprocess.run([*user.prefix, tmp_path / "SM8650/run.sh"], check=True, timeout=300)
    for index, golden in enumerate(module(a, a, b)):
        found = np.fromfile(tmp_path / f"SM8650/outputs/output_0_{index}.raw", np.float32)
        np.testing.assert_allclose(found, golden[0], atol=0.02)
