"""ONNX as a source format."""

from hexforge_toolchain.formats.onnx import dissection, model, quantize
from hexforge_toolchain.interfaces import SourceFormat

FORMAT = SourceFormat(
    load=model.Model,
    quantize=quantize.quantize,
    simulate=quantize.simulate,
    dissect=dissection.Dissection,
)
