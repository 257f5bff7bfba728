"""Says what a node of an exported graph is, and where it comes from."""

import operator
import traceback
from collections.abc import Iterator
from typing import Any

import torch

from hexforge_toolchain.messages import Origin
from hexforge_toolchain.source_line import source_line


def calls(graph: Any) -> list[Any]:
    return [node for node in graph.nodes if node.op == "call_function"]


def operator_name(node: Any) -> str:
    """Such as `aten.conv2d.default`."""
    if isinstance(node.target, torch._ops.OpOverload):
        return str(node.target)
    return str(getattr(node.target, "__name__", node.target))


def short_operator(node: Any) -> str:
    """Such as `conv2d`, or `add` for `add_`. Empty for a node that calls nothing."""
    if node.op != "call_function":
        return ""
    parts = operator_name(node).split(".")
    name = parts[1] if len(parts) > 1 else parts[0]
    return name if name.endswith("__") else name.removesuffix("_")


def operator_names(node: Any) -> list[str]:
    """Every name that a user may call the node's operator by, the shortest first."""
    full = operator_name(node)
    return [short_operator(node), *full.split(".")[1:2], full.rpartition(".")[0] or full, full]


def arguments(node: Any) -> dict[str, Any]:
    """All that an operator's schema has, by name and in order. Empty for other nodes."""
    schema = node.target._schema.arguments if isinstance(node.target, torch._ops.OpOverload) else []
    defaults = {argument.name: argument.default_value for argument in schema}
    return {**defaults, **dict(zip(defaults, node.args, strict=False)), **node.kwargs}


def shape(node: Any) -> tuple[int, ...]:
    return tuple(node.meta["val"].shape)


def dtype(node: Any) -> Any:
    """None for what is not a tensor."""
    return getattr(node.meta.get("val"), "dtype", None)


def blank(node: Any) -> Any:
    return torch.empty(shape(node), dtype=dtype(node))


def readers(node: Any) -> list[Any]:
    return [user for user in node.users if "assert" not in short_operator(user)]


def alias_of(node: Any) -> Any | None:
    """The node whose memory this node's result may share."""
    if node.target is operator.getitem:
        return alias_of(node.args[0]) and node.args[0]
    schema = getattr(node.target, "_schema", None)
    return node.args[0] if schema and schema.returns and schema.returns[0].alias_info and node.args else None


def memory(node: Any) -> Any:
    """The node that made the memory which this one's result may share."""
    while isinstance(base := alias_of(node), torch.fx.Node):
        node = base
    return node


def writes(node: Any) -> bool:
    return isinstance(node.target, torch._ops.OpOverload) and node.target._schema.is_mutable


def written(graph: Any) -> Iterator[Any]:
    """The nodes whose memory a later operator writes to."""
    for node in calls(graph):
        if writes(node):
            while isinstance(node := alias_of(node), torch.fx.Node):
                yield node


def views_to_reshapes(graph: Any) -> None:
    """Makes a graph work whatever its tensors' strides are."""
    aten = torch.ops.aten
    others = {aten.view.default: aten.reshape.default, aten.view_as.default: aten.reshape_as.default}
    for node in calls(graph):
        node.target = others.get(node.target, node.target)


def source(node: Any) -> str:
    return source_line(node.meta.get("stack_trace") or "")


def module_paths(node: Any) -> list[str]:
    """The paths of the modules that the node is inside, outermost first."""
    return [path for path, _ in (node.meta.get("nn_module_stack") or {}).values() if path]


def put_mark(node: Any, key: str, text: str) -> None:
    """Notes something in the module stack, which outlasts rewriting, quantizing, saving and lowering."""
    # ExecuTorch takes the last entry for the node's own module.
    stack = {other: entry for other, entry in (node.meta.get("nn_module_stack") or {}).items() if key not in other}
    node.meta["nn_module_stack"] = {key: ("", text), **stack}


def read_mark(node: Any, key: str) -> str:
    """Empty if it has none. Exporting puts a prefix on every key."""
    return next((text for other, (_, text) in (node.meta.get("nn_module_stack") or {}).items() if key in other), "")


def origin(node: Any) -> Origin:
    return Origin(operator_name(node), next(reversed(module_paths(node)), ""), source(node))


def is_quantize(node: Any) -> bool:
    """Or dequantize."""
    return "quantize" in short_operator(node)


def in_hand(error: BaseException) -> Any | None:
    """The node that was being worked on when `error` was raised, if the traceback shows one."""
    for link in reversed(list(_chain(error))):
        for frame, _ in reversed(list(traceback.walk_tb(link.__traceback__))):
            for variable in ("node", "n"):
                node = frame.f_locals.get(variable)
                if isinstance(node, torch.fx.Node) and node.op == "call_function":
                    return node
    return None


def _chain(error: BaseException | None) -> Iterator[BaseException]:
    while error:
        yield error
        error = error.__cause__
