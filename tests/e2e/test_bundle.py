"""`hexforge bundle`, and its run.sh on phones of a rig that no farm sees."""

import shutil
import subprocess

import numpy as np
import pytest
import torch

from tests.rig.rig import Rig
from tests.support import kit_doubles as doubles
from tests.support import models, onnx_models
from tests.support.runner_flags import read_flags
from tests.support.service import BIN, wait_for

NAME = "-it's $(touch owned) `é`"

NET_RUN_DOUBLE = f"""#!/system/bin/sh
if [ -e ../before ]; then . ../before; fi
{read_flags("qnn-net-run")}
[ -s "$retrieve_context" ] && [ -s $LD_LIBRARY_PATH/$backend ] || exit 9
[ -s $ADSP_LIBRARY_PATH/libQnnHtpV75Skel.so ] || exit 9
sample=0
while read -r input; do
  mkdir $output_dir/Result_$sample
  head -c 40 $input >$output_dir/Result_$sample/scores.raw
  sample=$((sample + 1))
done <$input_list
"""


class TwoInputs(torch.nn.Module):
    def forward(self, left, right):
        return torch.relu(left - 2 * right)


@pytest.fixture
def own_rig(tmp_path):
    with Rig(tmp_path / "rig") as rig:
        yield rig


def run(rig, bundle, *arguments, status=0):
    result = subprocess.run([*rig.prefix, bundle / "run.sh", *arguments], capture_output=True, text=True, timeout=300)
    assert result.returncode == status, result.stdout + result.stderr
    return result.stderr


def make_kits(folder, version="2.51.0"):
    sdk = doubles.write_sdk(folder / "qairt", version)
    doubles.write_script(sdk / "bin/aarch64-android/qnn-net-run", NET_RUN_DOUBLE)
    sources = ["--qnn", sdk, "--prebuilt", doubles.write_runners(folder / "runners")]
    subprocess.run([BIN / "hexforge-farm", "kit", "--kits", folder / "kits", "--soc", "SM8650", *sources], check=True)
    return folder / "kits"


def compile_onnx(service, folder):
    model = onnx_models.save_conv_net(folder / f"{NAME}.onnx", seed=4711)
    return service.json("compile", model, "--soc", "SM8650")["id"]


def test_a_bundle_gives_the_models_outputs_on_the_emulator(service, own_rig, tmp_path):
    model = models.save(tmp_path / f"{NAME}.pt2", TwoInputs(), (torch.ones(1, 4, 6), torch.zeros(1, 4, 6)))
    left, right = np.random.default_rng(0).standard_normal((2, 3, 4, 6))
    np.savez_compressed(tmp_path / "in.npz", right=np.asfortranarray(right), labels=[1, 2, 3], left=left.astype(">f4"))
    job = service.json("compile", model, "--soc", "SM8650", "--inputs", tmp_path / "in.npz", "--on", "emulator")
    said = service.cli("bundle", job["id"], "-o", tmp_path / "my out", "--abi", "x86_64").stdout
    assert "the inputs are 3 samples of in.npz" in said

    bundle = tmp_path / "my out/SM8650"
    phone = own_rig.start_phone("sm8650-ab")
    run(own_rig, bundle)
    outputs = [np.fromfile(bundle / f"outputs/output_{sample}_0.raw", np.float32) for sample in range(3)]
    np.testing.assert_allclose(np.reshape(outputs, left.shape), np.maximum(left - 2 * right, 0), atol=0.02)
    assert not list(tmp_path.rglob("owned")) and any(phone.storage.rglob("*.pte"))


def test_a_context_binarys_run_is_checked_on_a_phone(service, own_rig, tmp_path):
    job, kits = compile_onnx(service, tmp_path), make_kits(tmp_path)
    assert "zero-filled" in service.cli("bundle", job, "-o", tmp_path / "out", "--kits", kits).stdout
    bundle = tmp_path / "out/SM8650"
    assert (bundle / "phone/inputs/input_0_0.raw").read_bytes() == bytes(4 * 3 * 16 * 16)
    assert not (bundle / "phone/qnn_executor_runner").exists()

    assert "attach a phone" in run(own_rig, bundle, status=2)
    phone = own_rig.start_phone("SM8550", abi="arm64-v8a")
    assert "for SM8650, but the phone's SoC is SM8550" in run(own_rig, bundle, status=2)
    assert not list(phone.storage.iterdir())
    assert "zero-filled" in run(own_rig, bundle, "--any-soc", "-s", phone.serial)
    assert (bundle / "outputs/Result_0/scores.raw").read_bytes() == bytes(40)

    phone.set_properties({"ro.soc.model": "SM8650", "ro.product.cpu.abi": "arm64-v8a"})
    for fault, reason in [
        ("exit 0", "wrote 0 of 1 outputs"),
        ("echo 1 >outputs/short.raw; exit 0", "have 2 bytes, not 40"),
        ("exit 5", "exited with status 5"),
    ]:
        (phone.storage / "before").write_text(fault)
        assert reason in run(own_rig, bundle, status=1)
    phone.set_properties({"ro.soc.model": "SM8650", "ro.product.cpu.abi": "x86_64"})
    assert "for arm64-v8a, but the phone is x86_64" in run(own_rig, bundle, status=2)


def test_a_farms_kit_reaches_the_bundle_through_the_server(service, tmp_path):
    bundle = ["bundle", compile_onnx(service, tmp_path), "-o", tmp_path / "out"]
    refusal = service.cli(*bundle, status=2).stderr
    assert "arm64-v8a-htp-v75 with hexforge_runner: make it with hexforge kit --soc SM8650" in refusal
    assert not list((tmp_path / "out").iterdir())

    kits = make_kits(tmp_path)
    flags = ["--config", service.data / "worker.toml", "--work", tmp_path / "farm", "--name", "lab", "--no-adb"]
    with subprocess.Popen([*service.prefix, BIN / "hexforge-farm", *flags, "--kits", kits]) as farm:
        try:
            wait_for(lambda: service.cli(*bundle, status=None).returncode == 0, "the farm's kit", 60)
        finally:
            farm.terminate()
    skel = "libQnnHtpV75Skel.so"
    assert (tmp_path / "out/SM8650/phone" / skel).read_bytes() == (kits / "arm64-v8a-htp-v75" / skel).read_bytes()


def test_what_could_not_run_is_not_bundled(service, tmp_path):
    kits = make_kits(tmp_path, version="2.9.0")
    flags = ["-o", tmp_path / "out", "--kits", kits]
    job = compile_onnx(service, tmp_path)
    assert "but the kit has 2.9.0" in service.cli("bundle", job, *flags, status=2).stderr
    shutil.rmtree(kits / "arm64-v8a-htp-v75")
    assert "lacks hexforge_runner, libonnxruntime.so" in service.cli("bundle", job, *flags, status=2).stderr
    make_kits(tmp_path / "again").joinpath("arm64-v8a-htp-v75").rename(kits / "arm64-v8a-htp-v75")
    split = service.json("compile", onnx_models.save_fallback_net(tmp_path / "split.onnx", 4711), "--soc", "SM8650")
    assert "CPU partitions" in service.cli("bundle", split["id"], *flags, status=2).stderr
    assert not list((tmp_path / "out").iterdir())
