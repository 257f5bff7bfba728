"""hexforge_runner itself: on Qualcomm's emulator, and its Arm builds under qemu with ONNX Runtime's own for Arm."""

import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

from tests.device_farm.driven_farm import BUILD
from tests.support import onnx_models

TOOLCHAIN = BUILD / "share/hexforge/toolchain"
GLIBC = Path("/usr/aarch64-linux-gnu/lib")
ARM = ["clang-19", "--target=aarch64-linux-gnu", "-fuse-ld=lld", "-nostdlib", "-shared", "-fPIC", "-xc", "-"]
CORTEX_A55 = (
    "processor: {}\nFeatures: fp asimd\nCPU implementer: 0x41\nCPU architecture: 8\nCPU variant: 0x0\n"
    "CPU part: 0xd05\nCPU revision: 0\n\n"
)
# What the runner needs of Android's C library beyond glibc's. It takes the kernel's own arguments, as Android's does.
ANDROIDS_START = """
int __libc_start_main(void* main, int count, char** words, void* a, void* b, void* c, void* stack);
void __libc_init(long* arguments, void* unused, void* main, void* constructors) {
  __libc_start_main(main, arguments[0], (char**)(arguments + 1), 0, 0, 0, arguments);
}
"""


def run(folder, *flags, status=0, prefix=()):
    environment = {**os.environ, "LD_LIBRARY_PATH": str(folder)}
    command = [*prefix, folder / "hexforge_runner", *flags]
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, timeout=300)
    assert done.returncode == status, done.stderr
    return done.stderr


@pytest.fixture
def on_emulator(tmp_path):
    libraries = [*TOOLCHAIN.glob("onnxruntime/*"), *TOOLCHAIN.glob("qnn/lib/x86_64-linux-clang/libQnn*.so")]
    libraries += TOOLCHAIN.glob("executorch/../onnxruntime_qnn.libs/*")
    for file in BUILD / "libexec/hexforge/x86_64/hexforge_runner", *libraries:
        (tmp_path / file.name).symlink_to(file)
    return tmp_path


def test_it_gives_the_float_models_outputs_and_its_times(on_emulator, binaries):
    (on_emulator / "list").write_text(f"\r\n{binaries}/onnx/input_0_0.raw \r\n" * 2)
    flags = ["--model_path", binaries / "model_ctx.onnx", "--input_list_path", "list", "--output_folder_path", "."]
    said = run(on_emulator, *flags, "--print_times", "--performance_mode", "burst")
    golden = np.fromfile(binaries / "onnx/golden_0_0.raw", np.float32)
    np.testing.assert_allclose(np.fromfile(on_emulator / "output_1_0.raw", np.float32), golden, atol=0.01)
    assert (said.count("1 inference took"), said.count("loading took"), said.count("Max RSS")) == (2, 1, 1)


def test_it_tells_a_wrong_sample_from_a_kit_that_cannot_start(on_emulator, binaries):
    flags = ["--model_path", binaries / "model_ctx.onnx", "--input_list_path", "list"]
    for listed, reason in [
        (f"{binaries}/onnx/golden_0_0.raw", "size mismatch. file bytes: 40, tensor bytes: 3072"),
        (f"{binaries}/onnx/input_0_0.raw second", "has 2, expected 1"),
        ("absent", "cannot read absent"),
        ("", "lists no sample"),
    ]:
        (on_emulator / "list").write_text(listed)
        assert reason in run(on_emulator, *flags, status=1)
    assert "unknown flag" in run(on_emulator, *flags, "--iteration", "3", status=126)
    (on_emulator / "libonnxruntime_providers_qnn.so").unlink()
    assert "libonnxruntime_providers_qnn.so" in run(on_emulator, *flags, status=126)


@pytest.mark.parametrize("abi", ["aarch64-linux", "arm64-v8a"])
def test_an_arm_build_starts_and_calls_onnx_runtime(abi, tmp_path):
    """For Android that is on glibc's loader, so it tests our code and not Android's."""
    root, kit = tmp_path / "root", tmp_path / "kit"
    shutil.copytree(GLIBC, root / "lib", ignore=shutil.ignore_patterns("libc.so", "*.a", "lib*san.*"))
    (root / "system/bin").mkdir(parents=True)
    shutil.copy(GLIBC / "ld-linux-aarch64.so.1", root / "system/bin/linker64")
    for name, source in ("libc.so", ANDROIDS_START), ("libdl.so", ""):
        command = [*ARM, "-xnone", GLIBC / "libc.so.6", "-o", root / "lib" / name]
        subprocess.run(command, input=source, text=True, check=True)
    # ONNX Runtime crashes on a list of processors that are not Arm's.
    (root / "proc").mkdir()
    (root / "proc/cpuinfo").write_text("".join(CORTEX_A55.format(core) for core in range(os.cpu_count())))
    kit.mkdir()
    shutil.copy(BUILD / "libexec/hexforge" / abi / "hexforge_runner", kit)
    qemu = ["qemu-aarch64", "-L", root]
    onnx_models.save_conv_net(kit / "m.onnx")
    (kit / "list").write_text("absent")
    flags = ["--model_path", "m.onnx", "--input_list_path", "list"]
    assert "Usage: hexforge_runner" in run(kit, status=126, prefix=qemu)
    assert "libonnxruntime.so: cannot open" in run(kit, *flags, status=126, prefix=qemu)

    runtime = subprocess.check_output([Path(__file__).with_name("install")], text=True).strip()
    (kit / "libonnxruntime.so").symlink_to(runtime)
    # Only ONNX Runtime, once it has started, looks for the provider.
    assert "libonnxruntime_providers_qnn.so" in run(kit, *flags, status=126, prefix=qemu)
