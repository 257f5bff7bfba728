"""interpolate(x)  ->  for each axis, x[the places that PyTorch takes], blended with the next if the mode is linear"""

import math
from typing import Any

import torch

from hexforge_toolchain.formats.pt2 import nodes
from hexforge_toolchain.rewrites.driver import Context
from hexforge_toolchain.rewrites.fx import axes, editing

REASON = (
    "The NPU resizes only images, ignores a scale factor that was rounded, "
    "and takes the pixel nearest to each centre where PyTorch takes the one nearest to each corner."
)
_NEAREST = ("upsample_nearest1d", "upsample_nearest2d", "upsample_nearest3d")
_LINEAR = ("upsample_linear1d", "upsample_bilinear2d", "upsample_trilinear3d")


def _matches(node: Any, _context: Context) -> bool:
    operator = nodes.short_operator(node)
    if operator not in (*_NEAREST, *_LINEAR):
        return False
    given, sizes, results = nodes.arguments(node), nodes.shape(node.args[0])[2:], nodes.shape(node)[2:]
    scaled = [size * factor for size, factor in zip(sizes, given.get("scale_factors") or (), strict=False)]
    if scaled and scaled != list(results) and not given.get("align_corners"):
        return True
    if operator in _LINEAR:
        return len(sizes) != 2
    # The two agree where each pixel is only repeated.
    return len(sizes) == 3 or any(result % size for size, result in zip(sizes, results, strict=True))


def _sources(node: Any, axis: int) -> list[float]:
    """Where each result lies in the input: what the operator makes of a ramp."""
    _, *settings = nodes.arguments(node).values()
    shape = (1, 1, *nodes.shape(node.args[0])[2:])
    ramp = torch.arange(shape[axis], dtype=torch.float32).reshape(-1, *[1] * (len(shape) - axis - 1))
    return list(node.target(ramp.expand(shape), *settings).movedim(axis, -1).flatten(0, -2)[0].tolist())


def _resize(node: Any) -> bool:
    sources = {axis: _sources(node, axis) for axis in range(2, len(nodes.shape(node)))}

    def resized(x: Any) -> Any:
        for axis, places in sources.items():
            last = x.shape[axis] - 1
            below = axes.pick(x, axis, [min(math.floor(place), last) for place in places])
            if any(shares := [place % 1 for place in places]):
                above = axes.pick(x, axis, [min(math.ceil(place), last) for place in places])
                share = torch.tensor(shares, dtype=x.dtype).reshape(*[1] * axis, -1, *[1] * (x.dim() - axis - 1))
                below = below * (1 - share) + above * share
            x = below
        return x

    return editing.replace(node, resized, node.args[0])


applies, apply = editing.each_node(_matches, _resize)
