"""What the observers of a calibrated module say."""

from typing import Any


def observes(node: Any) -> bool:
    return bool(node.op == "call_module")


def is_stored(observing: Any) -> bool:
    return bool(observing.args[0].op == "get_attr")


def observed(node: Any) -> Any:
    """The node itself, or the one behind its observers."""
    while observes(node):
        node = node.args[0]
    return node


def bits(observer: Any) -> int:
    return int(observer.quant_max - observer.quant_min).bit_length()
