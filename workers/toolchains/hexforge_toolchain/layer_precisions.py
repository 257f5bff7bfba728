"""Decides each layer's precision from a task's rules."""

import difflib
import re
from collections import defaultdict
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
    """Gives the precision of each layer that a rule covers, by the layer's name."""
    for rule in rules:
        if rule.precision not in precisions:
            fix = f"Use one of: {', '.join(precisions)}."
            raise TaskError("unsupported_precision", f"A layer of this model cannot be {rule.precision!r}.", fix)
    return {name: own[-1].precision for name, own in covering(layers, rules).items()}


def covering(layers: list[Layer], rules: list[LayerPrecision]) -> dict[str, list[LayerPrecision]]:
    """By layer, the rules that cover it, with the one that wins last.

    A rule by name wins over one by operator, an inner module over an outer one, and then the later rule.
    """
    index, found = Index(layers), defaultdict(list)
    readings = [(rule, index.as_meant(rule)) for rule in rules]
    for rule, meant in sorted(readings, key=lambda pair: index.specificity(pair[1])):
        if not (covered := index.covered(meant)):
            raise _no_match(rule, layers)
        for name in covered:
            found[name].append(rule)
    return found


def enclosing(path: str) -> list[str]:
    """The path and all that it is inside, the outermost first."""
    return [*(path[: cut.start()] for cut in re.finditer(r"[./]", path)), path]


def named_after(name: str, names: Container[str]) -> str:
    """The one of `names` that this is, or was made from. Empty if there is none."""
    while name not in names:
        name, count = _SUFFIX.subn("", name)
        if not count:
            return ""
    return name


class Index:
    """The layers that each name and operator stands for."""

    def __init__(self, layers: list[Layer]) -> None:
        self._nodes = {layer.name for layer in layers}
        self._modules = {outer for layer in layers for module in layer.modules for outer in enclosing(module)}
        self._by_name: dict[str, set[str]] = defaultdict(set)
        self._by_operator: dict[str, set[str]] = defaultdict(set)
        for layer in layers:
            for outer in (outer for path in (layer.name, *layer.modules) for outer in enclosing(path)):
                self._by_name[outer].add(layer.name)
            for operator in layer.operators:
                self._by_operator[operator.lower()].add(layer.name)

    def named(self, name: str) -> set[str]:
        return self._by_name.get(name.rstrip("/")) or self._by_name.get(name, set())

    def covered(self, rule: LayerPrecision) -> set[str]:
        return self.named(rule.name) if rule.name else self._by_operator.get((rule.operator or "").lower(), set())

    def as_meant(self, rule: LayerPrecision) -> LayerPrecision:
        """Any node or operator that a report gives is taken as a name, also from a job at another precision."""
        text = rule.name or rule.operator or ""
        readings = [(rule.name, rule.operator), (named_after(rule.name or "", self._nodes), None)]
        # A CPU kernel, such as `aten::median.dim_values`, has an overload that no model calls.
        readings += [(None, text), (None, text.partition(".")[0].replace("::", ".") if "::" in text else None)]
        candidates = (LayerPrecision(name, operator, rule.precision) for name, operator in readings if name or operator)
        return next(filter(self.covered, candidates), rule)

    def specificity(self, rule: LayerPrecision) -> tuple[bool, bool, int]:
        return bool(rule.name), rule.name in self._nodes and rule.name not in self._modules, len(rule.name or "")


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
