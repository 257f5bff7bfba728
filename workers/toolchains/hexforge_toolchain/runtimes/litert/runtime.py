"""LiteRT as a runtime."""

from hexforge_toolchain.formats.tflite.model import Model
from hexforge_toolchain.interfaces import Runtime
from hexforge_toolchain.runtimes.litert import emulator, lower

RUNTIME: Runtime[Model] = Runtime(compile=lower.compile_graphs, emulate=emulator.load)
