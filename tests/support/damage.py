"""Making an ONNX model worse for an NPU."""

from pathlib import Path

import onnx
from onnx import numpy_helper


def unbalance(path: Path, factor: float) -> None:
    """Scales one channel up before the first Conv-Relu-Conv's Relu, and down after it.

    The float model computes the same, but that channel now takes up the whole of a quantized tensor's range.
    Equalizing takes back a factor of up to 64.
    """
    model = onnx.load(path)
    makers = {output: node for node in model.graph.node for output in node.output}
    weights = {tensor.name: tensor for tensor in model.graph.initializer}

    def scale(name: str, axis: int, by: float) -> None:
        array = numpy_helper.to_array(weights[name]).copy()
        array.swapaxes(0, axis)[0] *= by
        weights[name].CopyFrom(numpy_helper.from_array(array, name))

    for second in model.graph.node:
        relu = makers.get(second.input[0]) if second.op_type == "Conv" else None
        if relu is not None and relu.op_type == "Relu" and makers[relu.input[0]].op_type == "Conv":
            for name in makers[relu.input[0]].input[1:]:
                scale(name, 0, factor)
            scale(second.input[1], 1, 1 / factor)
            onnx.save(model, path)
            return
    raise ValueError(f"{path} has no Conv, Relu and Conv in a row")
