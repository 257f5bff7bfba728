"""view_as_real(view_as_complex(x) * turns), or fft(x).real  ->  arithmetic on the real and the imaginary parts

The first is the rotary embedding of Meta's Llama and of DeepSeek-V2, and the second mixes FNet's tokens.
"""

import math
from typing import Any

import torch

from hexforge_toolchain.formats.pt2 import nodes
from hexforge_toolchain.rewrites.driver import Context
from hexforge_toolchain.rewrites.fx import constants, editing

REASON = "The NPU has no complex numbers, and a phone's CPU runtime lacks most operators on them."
aten = torch.ops.aten
_ENDS = (aten.view_as_real.default, aten.real.default, aten.imag.default)
_STARTS = ("view_as_complex", "complex", "polar")
_MOVES = ("view", "reshape", "flatten", "squeeze", "unsqueeze", "permute", "transpose", "slice", "select", "index")
_TRANSFORMS = ("fft_fft", "fft_rfft", "fft_fft2", "fft_fftn")
# A transform becomes a product with a matrix of this size squared.
_LONGEST = 1024

# The second is None for a real tensor.
Parts = tuple[Any, Any]


def _matches(node: Any, _context: Context) -> bool:
    return node.target in _ENDS and nodes.dtype(node.args[0]) == torch.complex64


def _axes(transform: Any) -> list[int]:
    axes = nodes.arguments(transform)["dim"]
    return [axes] if isinstance(axes, int) else list(axes or range(len(nodes.shape(transform))))


def _is_known(node: Any) -> bool:
    name, given = nodes.short_operator(node), nodes.arguments(node)
    if name in _TRANSFORMS:
        is_plain = not (given.get("n") or given.get("s")) and given["norm"] in (None, "backward", "ortho")
        return is_plain and all(nodes.shape(node.args[0])[axis] <= _LONGEST for axis in _axes(node))
    if node.target is aten.mul.Tensor:
        return all(isinstance(factor, torch.fx.Node) for factor in node.args)
    return name in (*_STARTS, *_MOVES)


def _leaves(node: Any, found: dict[Any, Any]) -> bool:
    """Adds the real nodes and the stored parts that the node is made of. False if some step is not known."""
    if not nodes.dtype(node).is_complex:
        found[node] = node
    elif (stored := constants.stored(node)) is not None:
        found[node] = (stored.real.clone(), stored.imag.clone())
    else:
        found[node] = None
        return _is_known(node) and all(_leaves(other, found) for other in node.all_input_nodes)
    return True


def _product(first: Parts, second: Parts, times: Any) -> Parts:
    (a, b), (c, d) = first, second
    if b is None or d is None:
        return times(a, c), times(a, d) if b is None else times(b, c)
    return times(a, c) - times(b, d), times(a, d) + times(b, c)


def _transform(node: Any, x: Parts) -> Parts:
    for axis in _axes(node):
        size = nodes.shape(node.args[0])[axis]
        steps = torch.arange(size)[:, None] * torch.arange(nodes.shape(node)[axis]) % size
        scale = size**-0.5 if nodes.arguments(node)["norm"] == "ortho" else 1
        angles = steps.double() * (-2 * math.pi / size)
        real, imaginary = (part if part is None else part.transpose(axis, -1) for part in x)
        turns = ((angles.cos() * scale).float(), (angles.sin() * scale).float())
        real, imaginary = _product((real, imaginary), turns, torch.matmul)
        x = real.transpose(axis, -1), imaginary.transpose(axis, -1)
    return x


def _parts(node: Any, leaves: dict[Any, Any]) -> Parts:
    if (leaf := leaves[node]) is not None:
        return leaf if isinstance(leaf, tuple) else (leaf, None)
    name = nodes.short_operator(node)
    if name == "mul":
        return _product(_parts(node.args[0], leaves), _parts(node.args[1], leaves), torch.mul)
    if name in _TRANSFORMS:
        return _transform(node, _parts(node.args[0], leaves))
    x, *others = torch.fx.node.map_arg(node.args, leaves.get)
    if name == "view_as_complex":
        return x[..., 0], x[..., 1]
    if name in _STARTS:
        return (x, others[0]) if name == "complex" else (x * others[0].cos(), x * others[0].sin())
    move = aten.reshape.default if name == "view" else node.target
    real, imaginary = (move(part, *others, **node.kwargs) for part in _parts(node.args[0], leaves))
    return real, imaginary


def _in_parts(node: Any) -> bool:
    found: dict[Any, Any] = {}
    if not _leaves(node.args[0], found) or not {node, *found}.isdisjoint(nodes.written(node.graph)):
        return False

    def compute(values: list[Any]) -> Any:
        parts = _parts(node.args[0], dict(zip(found, values, strict=True)))
        if node.target is aten.view_as_real.default:
            return torch.stack(parts, -1)
        return parts[node.target is aten.imag.default]

    return editing.replace(node, compute, list(found.values()))


applies, apply = editing.each_node(_matches, _in_parts)
