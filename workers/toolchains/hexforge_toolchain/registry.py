"""Every source format by its v1.ModelFormat, with the runtime that it is compiled for."""

from typing import Any

from hexforge_toolchain.formats.onnx import source_format as onnx
from hexforge_toolchain.formats.pt2 import source_format as pt2
from hexforge_toolchain.interfaces import Compiler
from hexforge_toolchain.runtimes.executorch import runtime as executorch
from hexforge_toolchain.runtimes.onnxruntime import runtime as onnxruntime

COMPILERS: dict[str, Compiler[Any]] = {
    "MODEL_FORMAT_PT2": Compiler(pt2.FORMAT, executorch.RUNTIME),
    "MODEL_FORMAT_ONNX": Compiler(onnx.FORMAT, onnxruntime.RUNTIME),
}
PARTS = [part for compiler in COMPILERS.values() for part in (compiler.source, compiler.runtime)]
