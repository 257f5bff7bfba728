"""Every source format, by its v1.ModelFormat."""

from hexforge_toolchain import capabilities
from hexforge_toolchain.ort import source_format as onnx
from hexforge_toolchain.pt2 import source_format as pt2

FORMATS = {capabilities.PT2: pt2.FORMAT, capabilities.ONNX: onnx.FORMAT}
