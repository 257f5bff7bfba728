"""Tells which node of the user's model each node of a rewritten, folded or compiled one comes from."""

from typing import Any

from hexforge_toolchain import layer_precisions
from hexforge_toolchain.formats.onnx import nodes
from hexforge_toolchain.messages import Origin


class Lineage:
    """Made from the graph before it changes. It keeps none of its weights."""

    def __init__(self, graph: Any) -> None:
        # The quantizer's conversions are no nodes of the user's.
        own = [node for node in graph.node if node.op_type not in nodes.CONVERSIONS]
        self._origins = {node.name: nodes.origin(node) for node in own}
        self._modules = {node.name: [*nodes.module_paths(node), node.name] for node in graph.node}
        self._operators = {node.name: node.op_type for node in graph.node}
        self._makers = {output: node.name for node in own for output in node.output if output}

    def origins(self, graph: Any) -> dict[str, tuple[str, Origin]]:
        """The user's node for each of its nodes. One that was put in, as for a layout, goes by what it serves."""
        found = {node.name: name for node in graph.node if (name := next(iter(self._related(node)), ""))}
        by_tensor: dict[str, str] = {}
        for order, ends, starts in (reversed(graph.node), "output", "input"), (graph.node, "input", "output"):
            for node in order:
                near = (by_tensor.get(tensor) or self._makers.get(tensor) for tensor in getattr(node, ends))
                if name := found.get(node.name) or next(filter(None, near), ""):
                    found[node.name] = name
                    by_tensor |= dict.fromkeys(filter(None, getattr(node, starts)), name)
        own = {node.name: (node.name, nodes.origin(node)) for node in graph.node if node.name not in found}
        return own | {node: (name, self._origins[name]) for node, name in found.items()}

    def layers(self, graph: Any) -> list[layer_precisions.Layer]:
        """Rules speak of the user's nodes, so a node also goes by the names of those that it replaces.

        A node that was folded or fused away is still a layer, on which a rule has no effect.
        """
        layers = []
        for node in graph.node:
            related = self._related(node)
            modules = [*nodes.module_paths(node), *(path for name in related for path in self._modules[name])]
            # A convolution that has swallowed a batch norm is still a convolution.
            operators = [node.op_type, *(self._operators[name] for name in related[:1])]
            layers.append(layer_precisions.Layer(node.name, modules, operators))
        kept = {node.name for node in graph.node}
        gone = [name for name in self._operators if name not in kept]
        return layers + [layer_precisions.Layer(name, self._modules[name], [self._operators[name]]) for name in gone]

    def _related(self, node: Any) -> list[str]:
        """The node that it is named after, and the one whose result it gives."""
        namesake = layer_precisions.named_after(node.name, self._origins)
        return [name for name in (namesake, *map(self._makers.get, node.output[:1])) if name]
