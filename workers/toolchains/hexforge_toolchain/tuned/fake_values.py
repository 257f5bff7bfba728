"""Remembers the shape and type that an operator gives, which every pass would work out anew for every node."""

import functools
from collections.abc import Iterator
from typing import Any, NamedTuple, Self

import torch
import torch.ao.quantization.fx._decomposed
from executorch.exir.dialects.edge._ops import EdgeOpOverload
from torch._subclasses.fake_tensor import FakeTensor, FakeTensorMode
from torch.utils import _pytree as pytree

from hexforge_toolchain.tuned.wrapping import Patch, around

PLAIN_TYPES = {int, float, bool, str, type(None), torch.dtype, torch.device, torch.layout, torch.memory_format}
# What these give depends only on their arguments' layouts. A user's own operator makes no such promise.
_NAMESPACES = ("aten", "quantized_decomposed", "dim_order_ops")
_UNPREDICTABLE = {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape, torch.Tag.inplace_view}
_QUANTIZED = torch.ops.quantized_decomposed
_PER_TENSOR = (_QUANTIZED.quantize_per_tensor.default, _QUANTIZED.dequantize_per_tensor.default)
_CPU = torch.device("cpu")


class Layout(NamedTuple):
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    offset: int
    dtype: Any
    requires_grad: bool

    @classmethod
    def of(cls, tensor: Any) -> Self:
        return cls(tensor.shape, tensor.stride(), tensor.storage_offset(), tensor.dtype, tensor.requires_grad)


class UnusualError(Exception):
    """A value has more to it than a shortcut knows of: data, a symbolic size, another device."""


_results: dict[Any, Any] = {}


def call(mode: Any, target: Any, arguments: Any, named: Any) -> Any:
    """`target(*arguments, **named)` under the active `mode`, for a graph that writes to none of its tensors.

    A remembered result has no autograd history, which only such a write would miss.
    """
    operator = target._op if type(target) is EdgeOpOverload else target
    if type(operator) is not torch._ops.OpOverload or not _gives_new_tensors(operator):
        return target(*arguments, **named)
    return _remembered(mode, operator, arguments, named, lambda: target(*arguments, **named), torch.is_grad_enabled())


def blank_like(mode: Any, tensor: Any) -> Any:
    """A fake tensor with the layout of a real one."""
    return blank(mode, Layout(tensor.shape, tensor.stride(), 0, tensor.dtype, requires_grad=False))


@functools.cache
def _gives_new_tensors(operator: Any) -> bool:
    schema = operator._schema
    aliases = any(value.alias_info for value in (*schema.arguments, *schema.returns))
    return operator.namespace in _NAMESPACES and not aliases and _UNPREDICTABLE.isdisjoint(operator.tags)


def _remembered(mode: Any, operator: Any, arguments: Any, named: Any, compute: Any, setting: Any) -> Any:
    try:
        key = (
            operator,
            setting,
            _describe(mode, _unscaled(operator, arguments)),
            _describe(mode, tuple(named.items())),
        )
    except UnusualError:
        return compute()
    if known := _results.get(key):
        return blank(mode, known) if type(known) is Layout else tuple(blank(mode, layout) for layout in known)
    result = compute()
    tensors = result if type(result) is tuple else (result,)
    try:
        layouts = tuple(layout_of(mode, tensor) for tensor in tensors)
    except UnusualError:
        return result
    # Some operators may give their argument back, though their schema does not say so.
    given = [value for value in pytree.tree_leaves((arguments, named)) if type(value) is FakeTensor]
    shared = any(torch._C._is_alias_of(tensor, value) for tensor in tensors for value in given)
    if not shared and not any(layout.offset for layout in layouts):
        _results[key] = layouts if type(result) is tuple else layouts[0]
    return result


def _unscaled(operator: Any, arguments: Any) -> Any:
    """With one scale and zero point for all, since they decide no layout."""
    return (arguments[0], 1.0, 0, *arguments[3:]) if operator in _PER_TENSOR else arguments


def _describe(mode: Any, value: Any) -> Any:
    """A key for an argument, with a Layout for each tensor."""
    kind = type(value)
    if kind in PLAIN_TYPES:
        # 1, 1.0 and True are equal, but promote differently.
        return kind, value
    if isinstance(value, (tuple, list)):
        return tuple([_describe(mode, item) for item in value])
    return layout_of(mode, value)


def layout_of(mode: Any, tensor: Any) -> Layout:
    if (
        type(tensor) is not FakeTensor
        or tensor.fake_mode is not mode
        or tensor.constant is not None
        or tensor._has_symbolic_sizes_strides
        or tensor.fake_device != _CPU
        or tensor.layout != torch.strided
        or tensor.dtype.is_complex
        or (not tensor.dim() and tensor.item_memo is not None)
    ):
        raise UnusualError
    return Layout.of(tensor)


def blank(mode: Any, layout: Layout) -> Any:
    with torch._C._DisableTorchDispatch(), torch._C._DisablePythonDispatcher():
        meta = torch.empty_strided(layout.shape, layout.strides, dtype=layout.dtype, device="meta")
        if layout.offset:
            meta = meta.new_empty(meta.untyped_storage().size() + layout.offset).as_strided(*layout[:3])
        return FakeTensor(mode, meta, _CPU, requires_grad=layout.requires_grad)


def _dispatch(original: Any, mode: Any, operator: Any, types: Any, arguments: Any, named: Any) -> Any:
    """PyTorch's own cache leaves out quantizing, and takes longer to make its key than this takes in all."""
    compute = functools.partial(original, mode, operator, types, arguments, named)
    if type(operator) is not torch._ops.OpOverload or not _gives_new_tensors(operator):
        return compute()
    return _remembered(mode, operator, arguments, named, compute, "below autograd")


def patches() -> Iterator[Patch]:
    _results.clear()
    yield around(FakeTensorMode, "_cached_dispatch_impl", _dispatch)
