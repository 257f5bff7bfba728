"""Tells when a compile failed at a node that works on constants, which the toolchain should have worked out ahead."""

from typing import Any

from hexforge_toolchain.formats.pt2 import lineage, nodes
from hexforge_toolchain.messages import TaskError

_HAS_WEIGHT = ("convolution", "conv1d", "conv2d", "conv3d", "linear")


class Suspects:
    def __init__(self, programs: list[Any]) -> None:
        specs = [spec for program in programs for spec in program.graph_signature.input_specs]
        self._weights = {spec.arg.name for spec in specs if spec.target is not None}
        self._graph: Any = None
        self._errors: dict[str, TaskError] = {}

    def look_at(self, graph: Any) -> None:
        """Call it while the graph is whole: partitioning takes its nodes apart."""
        if graph is self._graph:
            return
        self._graph = graph
        varying: set[Any] = set()
        for node in graph.nodes:
            if node.op == "placeholder" and node.name not in self._weights:
                varying.add(node)
            elif varying.intersection(node.all_input_nodes) and not nodes.short_operator(node).endswith("_like"):
                varying.add(node)
                if (
                    nodes.short_operator(node) in _HAS_WEIGHT
                    and node.args[1] not in varying
                    and _is_computed(node.args[1])
                ):
                    self._blame(node, "takes a weight that is computed from constants, as weight_norm's is")
            elif node.op == "call_function" and not nodes.is_quantize(node):
                self._blame(node, "reads only constants")

    def error_at(self, name: str) -> TaskError | None:
        return self._errors.get(name)

    def _blame(self, node: Any, words: str) -> None:
        operator = lineage.origin(node).operator
        self._errors[node.name] = TaskError(
            "constant_not_folded",
            f"The toolchain fails at {operator}, which {words}.",
            "Compute that value once, before exporting, and keep it as a parameter or a buffer.",
            "FAULT_MODEL",
        ).at(operator, nodes.source(node))


def _is_computed(node: Any) -> bool:
    while nodes.is_quantize(node) or nodes.short_operator(node).startswith(("unsqueeze", "view", "permute")):
        node = node.args[0]
    return bool(node.op == "call_function")
