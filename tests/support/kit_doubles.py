"""Doubles of Qualcomm's SDK and of ExecuTorch's Android build: the right names and ELF headers, and no code."""

import struct

AARCH64, HEXAGON, X86_64 = 183, 164, 62


def write_elf(path, machine, qnn_version=None, flags=0):
    header = b"\x7fELF\x02\x01\x01".ljust(16, b"\0") + struct.pack("<HH16xI", 3, machine, flags)
    build = f"v{qnn_version}.260929181845\0" if qnn_version else ""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(header.ljust(64, b"\0") + f"A double of {path.name}\0{build}".encode())
    return path


def write_script(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    path.chmod(0o755)
    return path


def write_sdk(folder, version="2.51.0"):
    """For Hexagon v75 and v81, and LPAI v6."""
    (folder / "include/QNN").mkdir(parents=True)
    for name in "System", "Htp", "HtpPrepare", "HtpV75Stub", "HtpV81Stub", "Gpu", "Lpai", "LpaiStub":
        write_elf(folder / f"lib/aarch64-android/libQnn{name}.so", AARCH64, version)
    for htp in 75, 81:
        for name in "System", f"HtpV{htp}", f"HtpV{htp}Skel":
            write_elf(folder / f"lib/hexagon-v{htp}/unsigned/libQnn{name}.so", HEXAGON, version)
    for name in "Lpai", "LpaiSkel":
        write_elf(folder / f"lib/lpai-v6/unsigned/libQnn{name}.so", HEXAGON, version)
    write_elf(folder / "bin/aarch64-android/qnn-net-run", AARCH64)
    return folder


def write_hexagon_tools(folder):
    for name in "libc++.so.1", "libc++abi.so.1":
        write_elf(folder / "Tools/target/hexagon/lib/v81/G0/pic" / name, HEXAGON)
    return folder


def write_runners(folder):
    """As a lab keeps prebuilt ones: in one folder."""
    for name in "qnn_executor_runner", "libqnn_executorch_backend.so":
        write_elf(folder / name, AARCH64)
    return folder


def write_built_checkout(folder):
    """What ExecuTorch's build script leaves after a build with direct mode."""
    for name in (
        "backends/qualcomm/libqnn_executorch_backend.so",
        "examples/qualcomm/executor_runner/qnn_executor_runner",
        "examples/qualcomm/oss_scripts/llama/qnn_llama_runner",
        "examples/qualcomm/direct_executor_runner/qnn_executor_direct_runner",
        "examples/qualcomm/direct_executor_runner/libqnn_executorch_stub.so",
    ):
        write_elf(folder / "build-android" / name, AARCH64)
    for name in "libqnn_executorch_backend.so", "qnn_executorch/direct_mode/libqnn_executorch_skel.so":
        write_elf(folder / "build-direct/backends/qualcomm" / name, HEXAGON)
    return folder
