"""ExecuTorch as a runtime."""

import importlib

from executorch.backends.qualcomm.utils.qnn_sdk_setup import disable_mkldnn_on_amd

from hexforge_toolchain import qnn_sdk
from hexforge_toolchain.interfaces import Runtime
from hexforge_toolchain.runtimes.executorch import emulator, lower, probe

# What ExecuTorch imports only when it first needs it.
_LATE_IMPORTS = (
    "executorch.backends.qualcomm._passes.backends.gpu.qnn_gpu_pass_manager",
    "executorch.backends.qualcomm._passes.backends.htp.qnn_htp_pass_manager",
    "executorch.backends.qualcomm._passes.backends.lpai.qnn_lpai_pass_manager",
    "executorch.backends.qualcomm.quantizer.annotators.htp_rules",
    "executorch.data.bin",
    "executorch.extension.flat_tensor.serialize.serialize",
)
_LACKS = {
    "optimization_level": "ExecuTorch's compile spec has no such field: it always compiles at level 3. "
    "Leave it unset, or compile the model from ONNX.",
}
_INSTALL_SDK = (
    "Install Qualcomm's full QAIRT SDK (2.39 or later), link it as the `qnn` folder of a toolchain, and start a "
    "worker with that --toolchain."
)
_LACKS_WITHOUT_LPAI = {
    **dict.fromkeys(("BACKEND_LPAI", "lpai"), f"This toolchain has no libQnnLpai.so. {_INSTALL_SDK}"),
    "direct": f"This toolchain has none of QNN's libraries for the Hexagon itself. {_INSTALL_SDK}",
}


def _warm() -> None:
    for module in _LATE_IMPORTS:
        importlib.import_module(module)
    # Its first call takes a second to ask which CPU this is.
    disable_mkldnn_on_amd()


RUNTIME = Runtime(
    packages=("executorch", "flatbuffers"),
    warm=_warm,
    lacks=lambda: _LACKS if qnn_sdk.has_lpai() else _LACKS | _LACKS_WITHOUT_LPAI,
    compile=lower.compile_graphs,
    emulate=emulator.load,
    probe=probe.build,
)
