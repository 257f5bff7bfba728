"""Decides each layer's precision from a task's rules."""

import difflib
import re
from collections.abc import Container
from dataclasses import dataclass

from hexforge_toolchain.messages import LayerPrecision, TaskError

# What a rewrite, one of ONNX Runtime's fusions, or its change of layout adds to a node's name.
_SUFFIX = re.compile(r"(?:/\d+|/\w*(?:Fusion|Transformer)\w*/?|_token_\d+)$")


@dataclass(frozen=True)
class Layer:
    """A node of a graph."""

    name: str
    # The paths of the modules that it is inside.
    modules: list[str]
    # The names that its operator goes by, the shortest first.
    operators: list[str]


def assign(layers: list[Layer], rules: list[LayerPrecision], precisions: list[str]) -> dict[str, str]:
    """Gives the precision of each layer that a rule covers, by the layer's name.

    A rule by name wins over one by operator, an inner module over an outer one, and then the later rule.
    """
    assigned = {}
    for rule in sorted((_as_meant(rule, layers) for rule in rules), key=lambda rule: _specificity(rule, layers)):
        if rule.precision not in precisions:
            fix = f"Use one of: {', '.join(precisions)}."
            raise TaskError("unsupported_precision", f"A layer of this model cannot be {rule.precision!r}.", fix)
        covered = [layer.name for layer in layers if _covers(rule, layer)]
        if not covered:
            raise _no_match(rule, layers)
        assigned.update(dict.fromkeys(covered, rule.precision))
    return assigned


def named_after(name: str, names: Container[str]) -> str:
    """The one of `names` that this is, or was made from. Empty if there is none."""
    while name not in names:
        name, count = _SUFFIX.subn("", name)
        if not count:
            return ""
    return name


def _as_meant(rule: LayerPrecision, layers: list[Layer]) -> LayerPrecision:
    """Any node or operator that a report gives is taken as a name, also from a job at another precision."""
    text = rule.name or rule.operator or ""
    readings = [(rule.name, rule.operator), (named_after(rule.name or "", {layer.name for layer in layers}), None)]
    # A CPU kernel, such as `aten::median.dim_values`, has an overload that no model calls.
    readings += [(None, text), (None, text.partition(".")[0].replace("::", ".") if "::" in text else None)]
    candidates = (LayerPrecision(name, operator, rule.precision) for name, operator in readings if name or operator)
    return next((each for each in candidates if any(_covers(each, layer) for layer in layers)), rule)


def _specificity(rule: LayerPrecision, layers: list[Layer]) -> tuple[bool, bool, int]:
    names_a_node = any(layer.name == rule.name for layer in layers)
    names_a_module = any(_is_inside(module, rule.name or "") for layer in layers for module in layer.modules)
    return bool(rule.name), names_a_node and not names_a_module, len(rule.name or "")


def _is_inside(path: str, outer: str) -> bool:
    return f"{path}.".startswith(f"{outer}.") or f"{path}/".startswith(f"{outer.rstrip('/')}/")


def _covers(rule: LayerPrecision, layer: Layer) -> bool:
    if rule.name:
        return any(_is_inside(path, rule.name) for path in (layer.name, *layer.modules))
    return (rule.operator or "").lower() in (operator.lower() for operator in layer.operators)


def _no_match(rule: LayerPrecision, layers: list[Layer]) -> TaskError:
    if rule.name:
        wanted, summary = rule.name, f"The model has no module or node named {rule.name!r}."
        known = [*(module for layer in layers for module in layer.modules), *(layer.name for layer in layers)]
    else:
        wanted, summary = rule.operator or "", f"The model never uses the operator {rule.operator!r}."
        known = [layer.operators[0] for layer in layers]
    by_lower_case = {name.lower(): name for name in known if name}
    close = [by_lower_case[name] for name in difflib.get_close_matches(wanted.lower(), by_lower_case)]
    some = ", ".join(list(by_lower_case.values())[:12])
    return TaskError("layer_not_found", summary, f"Did you mean {' or '.join(close)}?" if close else f"It has: {some}.")
