"""Runs a compiled `.tflite` piece by piece, since LiteRT itself cannot call the x86 emulator.

Each context binary runs there inside an ONNX model, and each stretch of other operators in LiteRT's interpreter.
"""

import copy
import functools
import itertools
from collections.abc import Callable
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from onnx import helper

from hexforge_toolchain import check, context_binary, samples
from hexforge_toolchain.formats.tflite.flatbuffer import DISPATCH, File, interpreter, invoke, listed
from hexforge_toolchain.messages import Tensor
from hexforge_toolchain.runtimes.litert.lower import context_of
from hexforge_toolchain.runtimes.onnxruntime import emulator

# From the tensors that are known, by number, to more of them.
Piece = Callable[[dict[int, samples.Array]], dict[int, samples.Array]]


def load(method: check.Method) -> check.Emulated:
    """The result needs the file no more."""
    content = method.binary.read_bytes()
    file = File.read(content)
    main, pieces = file.main, list[Piece]()
    computed = set(listed(main.inputs))
    for on_npu, group in itertools.groupby(main.operators or [], lambda each: file.operator_name(each) == DISPATCH):
        operators = list(group)
        if on_npu:
            pieces += map(functools.partial(_on_npu, content, main), operators)
        else:
            pieces.append(_on_cpu(file, operators, computed))
        computed.update(index for each in operators for index in listed(each.outputs))

    def run(sample: samples.Sample) -> list[samples.Array]:
        values = dict(zip(listed(main.inputs), sample, strict=True))
        for piece in pieces:
            values |= piece(values)
        return [values[index] for index in listed(main.outputs)]

    return run


def _on_npu(content: bytes, main: Any, operator: Any) -> Piece:
    """The operator's inputs and outputs are the graph's, in the same order."""
    context, name = context_of(content, operator)
    graph = next(each for each in (context_binary.manifest("", context) or {})["graphs"] if each["name"] == name)
    inputs, outputs = (list(map(Tensor.from_json, graph[side])) for side in ("inputs", "outputs"))
    names = [[tensor.name for tensor in side] for side in (inputs, outputs)]
    attributes = {"embed_mode": 1, "main_context": 1, "ep_cache_context": context, "source": "QNN"}
    node = helper.make_node("EPContext", *names, name, domain="com.microsoft", **attributes)
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid("com.microsoft", 1)]
    wrapper = helper.make_graph([node], name, list(map(_value, inputs)), list(map(_value, outputs)))
    session = emulator.session(helper.make_model(wrapper, opset_imports=opsets, ir_version=10).SerializeToString())

    def run(values: dict[int, samples.Array]) -> dict[int, samples.Array]:
        # QNN has no scalars.
        pairs = zip(inputs, listed(operator.inputs), strict=True)
        results = session.run(None, {tensor.name: values[index].reshape(tensor.shape) for tensor, index in pairs})
        given = zip(listed(operator.outputs), results, strict=True)
        return {index: array.reshape(listed(main.tensors[index].shape)) for index, array in given}

    return run


def _value(tensor: Tensor) -> Any:
    return helper.make_tensor_value_info(
        tensor.name, helper.np_dtype_to_tensor_dtype(np.dtype(tensor.dtype)), tensor.shape
    )


def _on_cpu(file: File, operators: list[Any], computed: set[int]) -> Piece:
    read = {index for each in operators for index in listed(each.inputs)}
    inputs, outputs = sorted(read & computed), [index for each in operators for index in listed(each.outputs)]
    used = read.union(outputs, *(listed(each.intermediates) for each in operators))
    tensors = [each if index in used else schema.TensorT() for index, each in enumerate(file.main.tensors)]
    model = copy.copy(file.model)
    # Control flow calls the other subgraphs by their numbers.
    model.subgraphs = [schema.SubGraphT(tensors, inputs, outputs, operators), *model.subgraphs[1:]]
    held = {tensor.buffer for graph in model.subgraphs for tensor in graph.tensors or []}
    model.buffers = [each if index in held else schema.BufferT() for index, each in enumerate(model.buffers)]
    model.signatureDefs = model.metadata = None
    runner = interpreter(File(model).write())
    runner.allocate_tensors()
    return lambda values: dict(zip(outputs, invoke(runner, {n: values[n] for n in inputs}, outputs), strict=True))
