"""x * rsqrt(mean(x * x) + eps), or x / sqrt(...)  ->  rms_norm(x, ones, eps)"""

from typing import Any

import torch
from torch.nn import functional

from hexforge_toolchain.formats.pt2 import nodes
from hexforge_toolchain.rewrites.driver import Context
from hexforge_toolchain.rewrites.fx import editing

REASON = "A norm's squares overflow fp16 once a value passes 255. The NPU's own RMS norm has room for them."


def _operator(argument: Any) -> str:
    return nodes.short_operator(argument) if isinstance(argument, torch.fx.Node) else ""


def _is_square(node: Any, x: Any) -> bool:
    return (_operator(node), node.args) in (("pow", (x, 2)), ("mul", (x, x)), ("square", (x,)))


def _epsilon(root: Any, x: Any) -> float | None:
    """None unless `root` is taken of the mean of x's squares along the last axis, plus that."""
    mean, epsilon = root.args[0], 0.0
    if _operator(mean) == "add" and isinstance(mean.args[1], int | float) and not mean.kwargs:
        mean, epsilon = mean.args
    if mean.target is not torch.ops.aten.mean.dim or not _is_square(mean.args[0], x):
        return None
    given = nodes.arguments(mean)
    return float(epsilon) if given["keepdim"] and given["dim"] in ([-1], [len(nodes.shape(x)) - 1]) else None


def _parts(node: Any) -> tuple[Any, float] | None:
    """The tensor that the node normalizes, and epsilon."""
    if node.target is torch.ops.aten.div.Tensor:
        pairs, wanted = [node.args], "sqrt"
    elif node.target is torch.ops.aten.mul.Tensor:
        pairs, wanted = [node.args, node.args[::-1]], "rsqrt"
    else:
        return None
    found = [(x, _epsilon(root, x)) for x, root in pairs if _operator(root) == wanted]
    return next(((x, epsilon) for x, epsilon in found if epsilon is not None), None)


def _is_weighted(node: Any) -> bool:
    """ExecuTorch finds the usual form itself, and fuses its weight too."""
    readers = nodes.readers(node)
    if [nodes.short_operator(reader) for reader in readers] in (["to"], ["type_as"]):
        return _is_weighted(readers[0])
    weights = [arg for reader in readers if _operator(reader) == "mul" for arg in reader.all_input_nodes]
    return any(weight.op != "call_function" and nodes.shape(weight) == nodes.shape(node)[-1:] for weight in weights)


def _matches(node: Any, context: Context) -> bool:
    if context.settings.precision != "fp16" or not (parts := _parts(node)):
        return False
    is_usual = nodes.short_operator(node) == "mul" and parts[1] > 0 and _is_weighted(node)
    return not is_usual and parts[0] not in nodes.written(node.graph)


def _norm(x: Any, epsilon: float) -> Any:
    return functional.rms_norm(x, x.shape[-1:], torch.ones(x.shape[-1], dtype=x.dtype), epsilon)


applies, apply = editing.each_node(_matches, lambda node: editing.replace(node, _norm, *_parts(node) or ()))
