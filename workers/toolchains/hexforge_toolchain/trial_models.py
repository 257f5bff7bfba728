"""A convolution, a ReLU and a linear layer in each format, for trying a toolchain."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from ai_edge_litert import schema_py_generated as schema
from onnx import helper, numpy_helper

from hexforge_toolchain.formats.tflite.flatbuffer import File
from hexforge_toolchain.messages import Json

# As many channels as pixels on a side, so that one shape serves both layouts.
_SHAPE, _CLASSES = (1, 8, 8, 8), 16
_SHAPES = ((8, 8, 1, 1), (_CLASSES, 512))
_WEIGHT_STEP, _VALUE_STEP = 0.004, 0.03
_ZERO_POINTS = {"x": 3, "filtered": -5, "positive": -128, "y": 7}


def write(folder: Path) -> Iterator[tuple[str, Json, Json | None]]:
    """Yields each v1.ModelFormat with a v1.TaskGraph, and one that comes quantized if that is its only way."""
    generator = np.random.default_rng(0)
    weights = [generator.normal(0, shape[1] ** -0.5, shape).astype(np.float32) for shape in _SHAPES]

    def graph(key: str, name: str) -> Json:
        return {
            "model": str(folder / name),
            "format": key,
            "inputs": [{"name": "x", "dtype": "float32", "shape": _SHAPE}],
        }

    torch.export.save(torch.export.export(_Module(weights), (torch.randn(_SHAPE),)), folder / "model.pt2")
    yield "MODEL_FORMAT_PT2", graph("MODEL_FORMAT_PT2", "model.pt2"), None
    onnx.save(_onnx(weights), folder / "model.onnx")
    yield "MODEL_FORMAT_ONNX", graph("MODEL_FORMAT_ONNX", "model.onnx"), None
    for name in "float32", "int8":
        (folder / f"{name}.tflite").write_bytes(_tflite(weights, name).write())
    key = "MODEL_FORMAT_TFLITE"
    yield key, graph(key, "float32.tflite"), graph(key, "int8.tflite")


class _Module(torch.nn.Module):  # type: ignore[misc]
    def __init__(self, weights: list[Any]) -> None:
        super().__init__()
        self.filters, self.matrix = (torch.nn.Parameter(torch.from_numpy(each)) for each in weights)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return torch.nn.functional.linear(torch.conv2d(x, self.filters).relu().flatten(1), self.matrix)


def _onnx(weights: list[Any]) -> Any:
    nodes = [
        helper.make_node("Conv", ["x", "filters"], ["filtered"]),
        helper.make_node("Relu", ["filtered"], ["positive"]),
        helper.make_node("Flatten", ["positive"], ["flat"]),
        helper.make_node("Gemm", ["flat", "matrix"], ["y"], transB=1),
    ]
    ends = (
        [helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape)]
        for name, shape in (("x", _SHAPE), ("y", (1, _CLASSES)))
    )
    graph = helper.make_graph(nodes, "trial", *ends, list(map(numpy_helper.from_array, weights, ("filters", "matrix"))))
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 21)], ir_version=10)


def _tflite(weights: list[Any], dtype: str) -> File:
    tensors, buffers, is_quantized = list[Any](), [schema.BufferT()], dtype == "int8"

    def tensor(name: str, shape: tuple[int, ...], step: float, values: Any = None, kind: str = dtype) -> int:
        tensors.append(schema.TensorT(shape, getattr(schema.TensorType, kind.upper()), name=name))
        if is_quantized:
            tensors[-1].quantization = schema.QuantizationParametersT(
                scale=[step], zeroPoint=[_ZERO_POINTS.get(name, 0)]
            )
        if values is not None:
            stored = (np.rint(values / step).clip(-127, 127) if is_quantized else values).astype(kind)
            tensors[-1].buffer = len(buffers)
            buffers.append(schema.BufferT(np.frombuffer(stored.tobytes(), np.uint8)))
        return len(tensors) - 1

    def layer(name: str, values: Any) -> list[int]:
        bias = np.zeros(len(values)), "int32" if is_quantized else dtype
        step = max(_WEIGHT_STEP, float(abs(values).max()) / 127)
        return [
            tensor(name, values.shape, step, values),
            tensor(f"{name}_bias", (len(values),), step * _VALUE_STEP, *bias),
        ]

    x, filtered, positive = (tensor(name, _SHAPE, _VALUE_STEP) for name in ("x", "filtered", "positive"))
    y, kinds = tensor("y", (1, _CLASSES), _VALUE_STEP), schema.BuiltinOptions
    filters, strides = layer("filters", weights[0].transpose(0, 2, 3, 1)), schema.Conv2DOptionsT(strideW=1, strideH=1)
    operators = [
        schema.OperatorT(0, [x, *filters], [filtered], kinds.Conv2DOptions, strides),
        schema.OperatorT(1, [filtered], [positive]),
        schema.OperatorT(
            2,
            [positive, *layer("matrix", weights[1])],
            [y],
            kinds.FullyConnectedOptions,
            schema.FullyConnectedOptionsT(),
        ),
    ]
    codes = [getattr(schema.BuiltinOperator, name) for name in ("CONV_2D", "RELU", "FULLY_CONNECTED")]
    model = schema.ModelT(3, [schema.OperatorCodeT(code, builtinCode=code) for code in codes], buffers=buffers)
    model.subgraphs = [schema.SubGraphT(tensors, [x], [y], operators)]
    return File(model)
