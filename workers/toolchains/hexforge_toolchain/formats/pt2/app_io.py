"""Puts between a `.pt2` and its binary's ends the layers that give them an app's forms.

A quantized end is still a float here. Lowering leaves its conversion out.
"""

from typing import Any

import numpy as np
import torch

from hexforge_toolchain import app_io
from hexforge_toolchain.formats.pt2 import float_layers, nodes
from hexforge_toolchain.messages import Signature, Tensor

aten, _quantized = torch.ops.aten, torch.ops.quantized_decomposed
_PIXELS = (1.0, 0, 0, 255, torch.uint8)
# ExecuTorch holds 16 bits in an int32.
_WIDE_PIXELS = (1 / 256, 0, 0, 65535, torch.int32)


def outputs_of(program: Any, names: list[str]) -> list[Tensor]:
    results = program.graph.output_node().args[0]
    values = [node.meta["val"] for node in results[len(results) - len(names) :]]
    shapes = [tuple(size if isinstance(size, int) else -1 for size in value.shape) for value in values]
    dtypes = [str(value.dtype).removeprefix("torch.") for value in values]
    return list(map(Tensor, names, dtypes, shapes))


def adapt(module: Any, signature: Signature) -> tuple[Any, ...]:
    """Gives inputs with which to export the module."""
    graph = module.graph
    placeholders = graph.find_nodes(op="placeholder")
    first = placeholders[-1].next
    for node, tensor in zip(placeholders, signature.inputs, strict=True):
        readers = list(node.users)
        encoding = next((each.args[1:] for each in readers if nodes.short_operator(each) == "quantize_per_tensor"), ())
        with graph.inserting_before(first):
            adapted = _from_pixels(module, node, tensor, encoding) if tensor.mean else _from_app(node, tensor, encoding)
        for reader in readers:
            reader.replace_input_with(node, adapted)
    output = graph.output_node()
    with graph.inserting_before(output):
        output.args = (tuple(map(_to_app, output.args[0], signature.outputs)),)
    module.recompile()
    # It would insist on the model's own shapes.
    module.validate_inputs = False
    dtypes = [getattr(torch, each.model_dtype if each.mean else each.dtype) for each in signature.inputs]
    return tuple(torch.zeros(each.shape, dtype=dtype) for each, dtype in zip(signature.inputs, dtypes, strict=True))


def _call(target: Any, value: Any, *more: Any, **named: Any) -> Any:
    return value.graph.call_function(target, (value, *more), named)


def _rounded(value: Any, encoding: tuple[Any, ...]) -> Any:
    if not encoding:
        return value
    stored = _call(_quantized.quantize_per_tensor.default, value, *encoding)
    return _call(_quantized.dequantize_per_tensor.default, stored, *encoding)


def _permuted(value: Any, axes: list[int]) -> Any:
    # The model's views count on its strides.
    return _call(aten.permute_copy.default, value, axes)


def _from_app(value: Any, tensor: Tensor, encoding: tuple[Any, ...]) -> Any:
    if tensor.channels_last:
        value = _permuted(_rounded(value, encoding), app_io.to_first(tensor))
    return _call(aten._to_copy.default, value, dtype=torch.int64) if tensor.model_dtype == "int64" else value


def _to_app(value: Any, tensor: Tensor) -> Any:
    if tensor.model_dtype == "int64":
        value = _call(aten._to_copy.default, value, dtype=torch.int32)
    if not tensor.channels_last:
        return value
    encoding = value.args[1:] if nodes.short_operator(value) == "dequantize_per_tensor" else ()
    return _rounded(_permuted(value, app_io.to_last(tensor)), encoding)


def _from_pixels(module: Any, placeholder: Any, tensor: Tensor, encoding: tuple[Any, ...]) -> Any:
    def stored(name: str, values: Any) -> Any:
        module.register_buffer(name := f"{placeholder.name}_pixel_{name}", torch.as_tensor(values))
        return module.graph.get_attr(name)

    def by_channel(name: str, integers: Any, scales: Any) -> Any:
        values, limits = torch.from_numpy(integers), np.iinfo(integers.dtype)
        parts = stored(name, values), stored(f"{name}_scale", scales), stored(f"{name}_zero", [0] * len(scales))
        return _call(_quantized.dequantize_per_channel.default, *parts, 0, -limits.max, limits.max, values.dtype)

    value, channels = _rounded(placeholder, _PIXELS), len(tensor.mean)
    if app_io.has_channels_at_end(tensor):
        value = _rounded(_permuted(value, app_io.to_first(tensor)), _PIXELS)
    if encoding:
        own = _WIDE_PIXELS if encoding[3] > 255 else _PIXELS
        value = _rounded(value, own) if own is _WIDE_PIXELS else value
        scales, steps, bias_scales = app_io.normalizing(tensor, own[0])
        weight = by_channel("weight", np.full((channels, 1, 1, 1), app_io.WEIGHT_STEPS, np.int8), scales)
        bias = by_channel("bias", steps, bias_scales)
    else:
        value, dtype = float_layers.as_float(value), getattr(torch, tensor.model_dtype)
        value = value if dtype == torch.float32 else _call(aten._to_copy.default, value, dtype=dtype)
        mean, std = (torch.tensor(each, dtype=dtype) for each in (tensor.mean, tensor.std))
        weight, bias = stored("weight", 1 / std.view(-1, 1, 1, 1)), stored("bias", -mean / std)
    value = _call(aten.conv2d.default, value, weight, bias, [1, 1], [0, 0], [1, 1], channels)
    if app_io.has_channels_at_end(tensor) and not tensor.channels_last:
        return _permuted(_rounded(value, encoding), app_io.to_last(tensor))
    return value
