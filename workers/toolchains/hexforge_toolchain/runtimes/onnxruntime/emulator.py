"""Runs an EPContext `.onnx` on the x86 HTP emulator."""

from hexforge_toolchain import check, samples
from hexforge_toolchain.runtimes.onnxruntime import provider


def load(method: check.Method) -> check.Emulated:
    """The result needs the file no more."""
    session = provider.htp_session(method.binary, provider.session_options(), {})
    taken = [tensor.name for tensor in session.get_inputs()]

    def run(sample: samples.Sample) -> list[samples.Array]:
        given = dict(zip(method.input_names, sample, strict=True))
        outputs: list[samples.Array] = session.run(None, {name: given[name] for name in taken})
        return outputs

    return run
