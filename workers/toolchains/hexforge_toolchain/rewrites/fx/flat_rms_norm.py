"""rms_norm(x of four or more axes)  ->  rms_norm(x.reshape(1, -1, width)).reshape(x.shape)"""

from typing import Any

import torch
from executorch.backends.qualcomm._passes import RecomposeRmsNorm

from hexforge_toolchain.formats.pt2 import nodes
from hexforge_toolchain.rewrites.driver import Context
from hexforge_toolchain.rewrites.fx import editing

REASON = "At fp16 the NPU's RMS norm is wrong for some tensors of four axes."


def _matches(node: Any, _context: Context) -> bool:
    return node.target is torch.ops.aten.rms_norm.default and len(nodes.shape(node)) > 3 and len(node.args[1]) == 1


def _norm(node: Any, x: Any, *settings: Any) -> Any:
    return node.target(x.reshape(1, -1, x.shape[-1]), *settings).reshape(x.shape)


_, _flatten = editing.each_node(_matches, editing.by(_norm))


def applies(model: Any, context: Context) -> bool:
    roots = [node for node in model.graph.nodes if nodes.short_operator(node) in ("rms_norm", "rsqrt")]
    return context.settings.precision == "fp16" and any(len(nodes.shape(node)) > 3 for node in roots)


def apply(module: Any, context: Context) -> list[Any]:
    # It finds those that are written step by step, as it would later.
    RecomposeRmsNorm(quantization_capture=True)(module)
    return _flatten(module, context)
