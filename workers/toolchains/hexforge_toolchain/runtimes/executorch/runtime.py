"""ExecuTorch as a runtime."""

import importlib

from executorch.backends.qualcomm.utils.qnn_sdk_setup import disable_mkldnn_on_amd

from hexforge_toolchain.interfaces import Runtime
from hexforge_toolchain.messages import Compiled, Graph, Options, Soc
from hexforge_toolchain.runtimes.executorch import emulator, lower, probe
from hexforge_toolchain.step import Step

# What ExecuTorch imports only when it first needs it.
_LATE_IMPORTS = (
    "executorch.backends.qualcomm._passes.backends.gpu.qnn_gpu_pass_manager",
    "executorch.backends.qualcomm._passes.backends.htp.qnn_htp_pass_manager",
    "executorch.backends.qualcomm._passes.backends.lpai.qnn_lpai_pass_manager",
    "executorch.backends.qualcomm.quantizer.annotators.htp_rules",
    "executorch.data.bin",
    "executorch.extension.flat_tensor.serialize.serialize",
)


def _warm() -> None:
    for module in _LATE_IMPORTS:
        importlib.import_module(module)
    # Its first call takes a second to ask which CPU this is.
    disable_mkldnn_on_amd()


def _compile(graphs: list[Graph], socs: list[Soc], options: Options, step: Step) -> Compiled:
    if not (step.tuned and step.lowering):
        return lower.compile_graphs(graphs, socs, options, step)
    # Other versions may lack what it imports.
    from hexforge_toolchain.tuned import kept_lowering

    return kept_lowering.compile_graphs(graphs, socs, options, step)


RUNTIME = Runtime(
    warm=_warm,
    compile=_compile,
    emulate=emulator.load,
    probe=probe.build,
)
