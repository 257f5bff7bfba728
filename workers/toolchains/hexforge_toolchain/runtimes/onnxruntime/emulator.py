"""Runs an EPContext `.onnx` on the x86 HTP emulator."""

from pathlib import Path
from typing import Any

from hexforge_toolchain import check, samples
from hexforge_toolchain.native_log import recorded
from hexforge_toolchain.runtimes.onnxruntime import provider


def session(model: bytes | Path) -> Any:
    try:
        return provider.htp_session(model, provider.session_options(), {})
    except Exception:
        # Only now is QNN's log worth its length.
        with recorded(), provider.qnn_log_shown(options := provider.session_options()):
            return provider.htp_session(model, options, {})


def load(method: check.Method) -> check.Emulated:
    """The result needs the file no more."""
    loaded = session(method.binary)
    taken = [tensor.name for tensor in loaded.get_inputs()]

    def run(sample: samples.Sample) -> list[samples.Array]:
        given = dict(zip(method.input_names, sample, strict=True))
        outputs: list[samples.Array] = loaded.run(None, {name: given[name] for name in taken})
        return outputs

    return run
