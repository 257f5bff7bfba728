"""Lets ONNX Runtime's quantizer take time in step with a model's size. Alone, it scans the graph for each tensor."""

import contextlib
import functools
from collections import defaultdict
from collections.abc import Container, Iterator, Sequence
from typing import Any
from unittest import mock

from onnxruntime.quantization import base_quantizer, qdq_quantizer
from onnxruntime.quantization.onnx_model import ONNXModel
from onnxruntime.quantization.quant_utils import find_by_name


class _Indexed(ONNXModel):  # type: ignore[misc]
    def __init__(self, model: Any) -> None:
        super().__init__(model)
        self._stored = model.graph.initializer
        self._by_name = {tensor.name: tensor for tensor in self._stored}
        self._removed: list[Any] = []
        self._producers = {name: node for node in model.graph.node for name in node.output}
        # Made only once all operators have been looked at, since some of their rules edit nodes directly.
        self._readers: dict[str, list[Any]] | None = None

    def find(self, name: str, items: Any) -> Any:
        return self._by_name.get(name) if items is self._stored else find_by_name(name, items)

    def get_initializer(self, name: str) -> Any:
        return self._by_name.get(name)

    def add_initializer(self, tensor: Any) -> None:
        if tensor.name not in self._by_name:
            self.initializer_extend([tensor])

    def initializer_extend(self, tensors: Sequence[Any]) -> None:
        for tensor in tensors:
            self._stored.append(tensor)
            self._by_name.setdefault(tensor.name, self._stored[-1])

    def remove_initializer(self, tensor: Any) -> None:
        self._removed.append(self._by_name.pop(tensor.name))

    def clean_initializers(self) -> Any:
        _remove(self._stored, self._removed)
        return super().clean_initializers()

    def add_node(self, node: Any) -> None:
        self.nodes().append(node)
        added = self.nodes()[-1]
        self._producers |= dict.fromkeys(added.output, added)
        for name in added.input if self._readers is not None else ():
            self._indexed_readers()[name].append(added)

    def remove_nodes(self, nodes: Sequence[Any]) -> None:
        _remove(self.nodes(), nodes)

    @functools.cached_property
    def _first_readers(self) -> Any:
        return super().input_name_to_nodes()

    def input_name_to_nodes(self) -> Any:
        """The quantizer asks only before it has put in any node."""
        return self._first_readers

    def replace_input_of_all_nodes(self, old: str, new: str) -> None:
        self._rename_input(old, new, None)

    def replace_input_of_nodes(self, old: str, new: str, names: Container[str]) -> None:
        if self._readers is None:
            super().replace_input_of_nodes(old, new, names)
        else:
            self._rename_input(old, new, names)

    def replace_output_of_all_nodes(self, old: str, new: str) -> None:
        if producer := self._producers.pop(old, None):
            self.replace_node_output(producer, old, new)
            self._producers[new] = producer

    def _indexed_readers(self) -> dict[str, list[Any]]:
        if self._readers is None:
            self._readers = defaultdict(list, super().input_name_to_nodes())
        return self._readers

    def _rename_input(self, old: str, new: str, names: Container[str] | None) -> None:
        readers = self._indexed_readers()
        for node in readers.pop(old, []):
            chosen = names is None or node.name in names
            self.replace_node_input(node, old, new if chosen else old)
            readers[new if chosen else old].append(node)


def _remove(field: Any, messages: Sequence[Any]) -> None:
    gone = set(map(id, messages))
    for place in reversed([place for place, message in enumerate(field) if id(message) in gone]):
        del field[place]


@contextlib.contextmanager
def used_by(quantizer: Any) -> Iterator[None]:
    quantizer.model = indexed = _Indexed(quantizer.model.model)
    with (
        mock.patch.object(qdq_quantizer, "find_by_name", indexed.find),
        mock.patch.object(base_quantizer, "find_by_name", indexed.find),
    ):
        yield
