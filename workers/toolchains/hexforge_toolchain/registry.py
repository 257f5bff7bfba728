"""Every source format by its v1.ModelFormat, with the runtime that it is compiled for, or what converts it."""

from typing import Any

from hexforge_toolchain.converters import hub, torchscript
from hexforge_toolchain.formats.onnx import source_format as onnx
from hexforge_toolchain.formats.pt2 import source_format as pt2
from hexforge_toolchain.formats.tflite import model as tflite
from hexforge_toolchain.interfaces import Compiler, Part
from hexforge_toolchain.runtimes.executorch import runtime as executorch
from hexforge_toolchain.runtimes.litert import runtime as litert
from hexforge_toolchain.runtimes.onnxruntime import runtime as onnxruntime

COMPILERS: dict[str, Compiler[Any]] = {
    "MODEL_FORMAT_PT2": Compiler(pt2.FORMAT, executorch.RUNTIME),
    "MODEL_FORMAT_ONNX": Compiler(onnx.FORMAT, onnxruntime.RUNTIME),
    "MODEL_FORMAT_TFLITE": Compiler(tflite.FORMAT, litert.RUNTIME),
}
# Each writes `model.pt2`, which takes the graph's inputs, into the step's outputs.
CONVERTERS = {"MODEL_FORMAT_TORCHSCRIPT": torchscript.convert, "MODEL_FORMAT_HUB": hub.convert}
PARTS: list[Part] = [part for compiler in COMPILERS.values() for part in (compiler.source, compiler.runtime)]
