"""Runs a `.pte` on the x86 HTP emulator."""

from hexforge_toolchain import check, samples
from hexforge_toolchain.formats.pt2.model import to_torch
from hexforge_toolchain.runtimes.executorch import soc_setting


def load(method: check.Method) -> check.Emulated:
    """The result needs the file no more."""
    # It starts threads, so the fork server must not import it.
    from executorch.runtime import Runtime

    soc_setting.fit_this_qnn()
    program = Runtime.get().load_program(method.binary.read_bytes())
    program.load_method(method.name)

    def run(sample: samples.Sample) -> list[samples.Array]:
        # The program holds the method that it loaded, and the bytes that the method reads.
        return [output.numpy() for output in program.load_method(method.name).execute(to_torch(sample))]

    return run
