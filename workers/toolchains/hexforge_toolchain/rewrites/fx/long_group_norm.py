"""group_norm(a long sequence)  ->  layer_norm(its groups) * weight + bias, as at the start of wav2vec2"""

from typing import Any

from torch.nn import functional

from hexforge_toolchain.formats.pt2 import nodes
from hexforge_toolchain.rewrites.driver import Context
from hexforge_toolchain.rewrites.fx import editing

REASON = "After a group norm the compiler cannot split a sequence, which then passes the NPU's own memory."
# It takes 16 bytes for an element there, and the smallest NPU has 2 MB.
_MOST_ELEMENTS = 1 << 17


def _matches(node: Any, context: Context) -> bool:
    is_norm = nodes.short_operator(node) == "group_norm" and context.settings.precision == "fp16"
    return is_norm and len(nodes.shape(node)) == 3 and node.meta["val"].numel() > _MOST_ELEMENTS


def _norm(_node: Any, x: Any, groups: int, weight: Any, bias: Any, epsilon: float, *_: Any) -> Any:
    grouped = x.reshape(len(x), groups, -1)
    x = functional.layer_norm(grouped, grouped.shape[-1:], eps=epsilon).reshape(x.shape)
    x = x if weight is None else x * weight.reshape(1, -1, 1)
    return x if bias is None else x + bias.reshape(1, -1, 1)


applies, apply = editing.each_node(_matches, editing.by(_norm))
