"""ONNX Runtime as a runtime."""

from hexforge_toolchain.interfaces import Runtime
from hexforge_toolchain.runtimes.onnxruntime import emulator, lower, probe

RUNTIME = Runtime(
    compile=lower.compile_graphs,
    emulate=emulator.load,
    probe=probe.build,
)
