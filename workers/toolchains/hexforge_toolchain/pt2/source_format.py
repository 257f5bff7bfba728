"""`.pt2`, for ExecuTorch."""

from hexforge_toolchain.interfaces import Runtime, SourceFormat
from hexforge_toolchain.pt2 import emulator, lower, model, probe, quantize

FORMAT = SourceFormat(model.Model, quantize.quantize, Runtime(lower.compile_graphs, emulator.load, probe.build))
