"""An ONNX model at the shapes that a task asks for."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from onnx import external_data_helper
from onnxruntime.capi import onnxruntime_pybind11_state as runtime_errors

from hexforge_toolchain import samples
from hexforge_toolchain.formats.onnx import nodes, weights_in_place
from hexforge_toolchain.messages import Graph, TaskError
from hexforge_toolchain.runtimes.onnxruntime import provider

_KEEPS_VALUES = ("Cast", "Reshape", "Squeeze", "Unsqueeze", "Flatten", "Identity", "Slice")
_KEEP_SCORES = (
    *(*_KEEPS_VALUES, "Softmax", "LogSoftmax", "Sigmoid", "Add", "GlobalAveragePool", "ReduceMean", "Dropout"),
    *("QuantizeLinear", "DequantizeLinear"),
)
_LARGEST_INLINE_BYTES = 1 << 30


class Model:
    """`proto` leaves its external data on disk, in `folder`."""

    def __init__(self, graph: Graph, *, lean: bool = False) -> None:
        """`lean` leaves there the large weights of the model's own file too."""
        self.folder = graph.model.parent
        if lean:
            self.proto = weights_in_place.load(graph.model)
        else:
            self.proto = onnx.load(graph.model, format="protobuf", load_external_data=False)
        self._graph = graph
        self._session: Any = None
        # What `Values.of` keeps.
        self.known: tuple[Any, ...] | None = None
        _check_external_data(self.proto, self.folder)
        _hide_initializers(self.proto)
        _fix_shapes(self.proto.graph, graph)
        nodes.name_all(self.proto.graph)

    def hints(self) -> samples.Hints:
        graph = self.proto.graph
        limits = {value.name: min(rows) for value in graph.input if (rows := list(_table_rows(graph, value.name)))}
        return samples.Hints(index_limits=limits)

    def output_names(self) -> list[str]:
        return [output.name for output in self.proto.graph.output]

    def ends_in_a_layer(self) -> list[bool]:
        makers = {name: node for node in self.proto.graph.node for name in node.output}

        def ends(name: str) -> bool:
            while name in makers and makers[name].op_type in _KEEP_SCORES:
                # An exporter may put a bias first.
                name = next((each for each in makers[name].input if each in makers), "")
            return name in makers and makers[name].op_type in ("Gemm", "MatMul", "Conv")

        return list(map(ends, self.output_names()))

    def feed(self, sample: samples.Sample) -> dict[str, samples.Array]:
        return {tensor.name: array for tensor, array in zip(self._graph.inputs, sample, strict=True)}

    def run(self, sample: samples.Sample) -> list[samples.Array]:
        if self._session is None:
            self._session = self._open()
        outputs: list[Any] = self._session.run(None, self.feed(sample))
        for name, output in zip(self.output_names(), outputs, strict=True):
            if not isinstance(output, np.ndarray) or output.dtype.kind not in "biuf":
                fix = "Export the model so that it returns only numeric tensors."
                raise TaskError("unsupported_dtype", f"The output {name} is not a numeric tensor.", fix, "FAULT_MODEL")
        return outputs

    def values(self, names: list[str], chosen: Iterable[samples.Sample]) -> list[list[samples.Array]]:
        """These tensors, for each sample."""
        graph = self.proto.graph
        count, given = len(graph.output), {value.name for value in graph.input}
        computed = [name for name in dict.fromkeys(names) if name not in given]
        graph.output.extend(map(onnx.helper.make_empty_tensor_value_info, set(computed) - set(self.output_names())))
        try:
            session = self._open()
        finally:
            del graph.output[count:]
        feeds = [self.feed(sample) for sample in chosen]
        runs = [feed | dict(zip(computed, session.run(computed, feed), strict=False)) for feed in feeds]
        return [[run[name] for name in names] for run in runs]

    def _open(self) -> Any:
        options = provider.session_options(self.folder)
        # Fused integer kernels saturate on some CPUs, so a QDQ model's reference would depend on the host.
        options.add_session_config_entry("session.disable_quant_qdq", "1")
        try:
            return provider.cpu_session(self.proto.SerializeToString(), options)
        except runtime_errors.NotImplemented as error:
            raise TaskError(
                "no_float_reference",
                f"ONNX Runtime cannot run the model on the CPU, so there is nothing to compare with: {error}",
                "Export it for another opset or with other operators.",
                "FAULT_MODEL",
            ) from error

    def restart(self) -> None:
        """An ONNX model has no state, but the next run sees edits to `proto`."""
        self._session = self.known = None

    def draws_random_numbers(self) -> bool:
        constants = nodes.stored(self.proto.graph)
        return any(_draws(node, constants) for node in find_all(self.proto, onnx.NodeProto))

    def embed(self, tensors: Iterable[Any] | None = None) -> None:
        """Reads the external data of these tensors, or of all, into `proto`."""
        tensors = tensors or find_all(self.proto, onnx.TensorProto)
        for tensor in filter(external_data_helper.uses_external_data, tensors):
            # ONNX's own reader refuses a file with several hard links, as a worker's inputs are.
            place = external_data_helper.ExternalDataInfo(tensor)
            with (self.folder / place.location).open("rb") as file:
                file.seek(place.offset or 0)
                tensor.raw_data = file.read(place.length)
            tensor.ClearField("data_location")
            tensor.ClearField("external_data")

    def folded(self, scratch: Path) -> Any:
        """The whole model in memory, with constants and shape arithmetic worked out and batch norms fused."""
        path = scratch / "folded.onnx"
        options = provider.session_options(self.folder)
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
        options.optimized_model_filepath = str(path)
        options.add_session_config_entry("session.optimized_model_external_initializers_file_name", "folded.data")
        provider.cpu_session(self.proto.SerializeToString(), options)
        folded = onnx.load(path)
        nodes.name_all(folded.graph)
        return folded


def _check_external_data(proto: Any, folder: Path) -> None:
    for tensor in find_all(proto, onnx.TensorProto):
        if not external_data_helper.uses_external_data(tensor):
            continue
        for location in [entry.value for entry in tensor.external_data if entry.key == "location"] or [""]:
            path = folder / location
            if "\0" in location or Path(location).is_absolute() or not path.resolve().is_relative_to(folder.resolve()):
                raise TaskError(
                    "external_data_outside_model",
                    f"The data of {tensor.name} is at {location!r}, outside the model's folder.",
                    "Save the model with its external data beside it, under a relative name.",
                )
            if not path.is_file():
                raise TaskError(
                    "external_data_missing",
                    f"The data of {tensor.name} is in {location!r}, which did not come with the model.",
                    "Put that file beside the model and submit it again.",
                )


def needs_external_data(graph: Any) -> bool:
    """Weights that could bring a file near protobuf's limit of 2 GiB stay outside it."""
    return sum(len(tensor.raw_data) for tensor in graph.initializer) > _LARGEST_INLINE_BYTES


def find_all(message: Any, kind: type) -> Iterator[Any]:
    """Every message of a kind, at any depth: in attributes, subgraphs, functions and sparse initializers too."""
    if isinstance(message, kind):
        yield message
    if isinstance(message, onnx.TensorProto):
        return
    for field, value in message.ListFields():
        if field.message_type and field.name not in ("value_info", "metadata_props"):
            for child in value if field.is_repeated else [value]:
                yield from find_all(child, kind)


def _draws(node: Any, constants: dict[str, Any]) -> bool:
    if node.op_type != "Dropout":
        return node.op_type in nodes.RANDOM
    # Its third input turns training on, unless that is a constant false.
    switch = node.input[2] if len(node.input) > 2 else ""
    return bool(switch) and (constants.get(switch) is None or bool(onnx.numpy_helper.to_array(constants[switch])))


def _hide_initializers(proto: Any) -> None:
    """Old exporters list weights among the inputs, where they would not count as constants."""
    weights = {tensor.name for tensor in proto.graph.initializer}
    for value in [value for value in proto.graph.input if value.name in weights]:
        proto.graph.input.remove(value)
    proto.ir_version = max(proto.ir_version, 4)


def _fix_shapes(graph: Any, task: Graph) -> None:
    task.check_input_names([value.name for value in graph.input])
    changed = False
    for value, tensor in zip(graph.input, task.inputs, strict=True):
        fixed = onnx.helper.make_tensor_type_proto(value.type.tensor_type.elem_type, list(tensor.shape))
        changed |= value.type.tensor_type.shape != fixed.tensor_type.shape
        value.type.CopyFrom(fixed)
    if changed:
        # Exporters often leave the example's sizes in these.
        del graph.value_info[:]
        for value in graph.output:
            for dimension in value.type.tensor_type.shape.dim:
                dimension.Clear()


def _table_rows(graph: Any, value: str) -> Iterator[int]:
    """The sizes of the embedding tables that an integer tensor indexes."""
    for node in graph.node:
        if node.op_type == "Gather" and node.input[1] == value and not nodes.attribute(node, "axis", 0):
            yield from (table.dims[0] for table in graph.initializer if table.name == node.input[0] and table.dims)
        elif node.op_type in _KEEPS_VALUES and node.input[0] == value:
            yield from _table_rows(graph, node.output[0])
