"""ONNX, for ONNX Runtime."""

from hexforge_toolchain.interfaces import Runtime, SourceFormat
from hexforge_toolchain.ort import emulator, lower, model, probe, quantize

FORMAT = SourceFormat(model.Model, quantize.quantize, Runtime(lower.compile_graphs, emulator.load, probe.build))
