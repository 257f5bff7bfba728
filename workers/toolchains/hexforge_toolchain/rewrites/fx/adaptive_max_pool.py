"""adaptive_max_pool(x, a size that does not divide x's)  ->  for each axis, x[the places of each window].amax()"""

from typing import Any

from hexforge_toolchain.formats.pt2 import nodes
from hexforge_toolchain.rewrites.driver import Context
from hexforge_toolchain.rewrites.fx import axes, editing

REASON = "The NPU's max pool has only windows of one size, and takes only an image. It gets other windows wrong."


def _matches(node: Any, _context: Context) -> bool:
    if nodes.short_operator(node) not in ("adaptive_max_pool1d", "adaptive_max_pool2d", "adaptive_max_pool3d"):
        return False
    # Its second result is the places.
    if [user.args[1:] for user in node.users if user.users] != [(0,)]:
        return False
    sizes = nodes.shape(node.args[0])[-axes.count(node) :]
    return axes.count(node) != 2 or any(size % result for size, result in zip(sizes, node.args[1], strict=True))


def _pool(x: Any, results: list[int]) -> Any:
    for axis, result in enumerate(results, -len(results)):
        x = axes.largest(x, axis, axes.adaptive_windows(x.shape[axis], result))
    return x


def _replace_values(node: Any) -> bool:
    return editing.replace(next(user for user in node.users if user.users), _pool, *node.args)


applies, apply = editing.each_node(_matches, _replace_values)
