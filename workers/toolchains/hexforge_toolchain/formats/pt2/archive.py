"""Loads a `.pt2` as a program from tensors to tensors, without the Python classes of whoever exported it."""

import dataclasses
import functools
import io
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any
from unittest import mock

import torch
from torch._export.serde import schema, serialize
from torch.export.pt2_archive import _package
from torch.utils import _pytree as pytree

from hexforge_toolchain.formats.pt2 import grouped_mm, tree_names
from hexforge_toolchain.messages import Json, TaskError

_NAMES = "hexforge_output_names"


@dataclasses.dataclass(frozen=True)
class Archive:
    # Takes the user's tensor inputs as positional arguments, and gives a tuple of the tensor outputs.
    program: Any
    # Reads the tensors that it was exported with, by input name: none if they were not saved or cannot be read.
    read_example: Callable[[], dict[str, Any]]
    output_names: list[str]


def load(path: Path) -> Archive:
    """Containers of inputs and outputs, such as transformers' ModelOutput, are flattened before PyTorch sees them."""
    grouped_mm.define()
    deserialize = serialize.ExportedProgramDeserializer.deserialize
    archives, extra = [], {_NAMES: ""}

    def deserialize_flat(
        deserializer: Any, saved: Any, weights: Any, constants: Any, example: bytes = b"", **options: Any
    ) -> Any:
        module = saved.graph_module
        read_example = functools.partial(_read_example, example, _user_inputs(module))
        names = _output_names(module)
        _keep_only_tensors(module)
        _flatten_call(module)
        # These guards name the inputs by their place in the containers.
        saved.guards_code = []
        program = deserialize(deserializer, saved, weights, constants, None, **options)
        archives.append(Archive(program, read_example, names))
        return program

    flattening = mock.patch.object(serialize.ExportedProgramDeserializer, "deserialize", deserialize_flat)
    with flattening, _on_cpu(serialize), _on_cpu(_package), _unpickled_on_cpu(), path.open("rb") as file:
        program = torch.export.load(file, extra_files=extra)
    for stored in program.state_dict, program.constants:
        # Lowering cannot copy what it has worked out from a buffer or a constant that asks for a gradient.
        stored.update({key: each.detach() for key, each in stored.items() if type(each) is torch.Tensor})
    found = next(archive for archive in archives if archive.program is program)
    return dataclasses.replace(found, output_names=json.loads(extra[_NAMES])) if extra[_NAMES] else found


def save(program: Any, output_names: list[str], path: Path) -> None:
    """For a program that gives a plain tuple."""
    program.example_inputs = None
    torch.export.save(program, path, extra_files={_NAMES: json.dumps(output_names)})


def _on_cpu(reader: Any) -> Any:
    """A model that was exported on a GPU names that device for every tensor."""
    return mock.patch.object(
        reader, "deserialize_device", lambda saved: torch.device("meta" if saved.type == "meta" else "cpu")
    )


def _unpickled_on_cpu() -> Any:
    """PyTorch 2.8 and before pickle every weight with its device, and later ones those of a tensor subclass."""
    restore = torch.serialization.default_restore_location
    return mock.patch.object(
        torch.serialization,
        "default_restore_location",
        lambda storage, device: restore(storage, device if device == "meta" else "cpu"),
    )


def _user_inputs(module: Any) -> list[Any]:
    """The arguments that stand for the leaves of the call's inputs."""
    pairs = zip(module.signature.input_specs, module.graph.inputs, strict=True)
    return [argument for spec, argument in pairs if spec.type in ("user_input", "constant_input")]


def _user_outputs(module: Any) -> list[Any]:
    return [spec.user_output.arg for spec in module.signature.output_specs if spec.type == "user_output"]


def _read_example(saved: bytes, arguments: list[Any]) -> dict[str, Any]:
    if not saved:
        return {}
    try:
        leaves = pytree.tree_leaves(torch.load(io.BytesIO(saved), map_location="cpu", weights_only=True))
    except Exception:
        print("[hexforge] the model has no example input made of plain tensors")
        return {}
    if len(leaves) != len(arguments):
        return {}
    return {
        argument.as_tensor.name: leaf.detach()
        for argument, leaf in zip(arguments, leaves, strict=True)
        if argument.type == "as_tensor" and isinstance(leaf, torch.Tensor) and not leaf.is_meta
    }


def _output_names(module: Any) -> list[str]:
    field_names: Json = {kind: named.field_names for kind, named in module.treespec_namedtuple_fields.items()}
    paths = tree_names.leaf_names(module.module_call_graph[0].signature.out_spec, field_names)
    return [path for path, argument in zip(paths, _user_outputs(module), strict=True) if argument.type == "as_tensor"]


def _keep_only_tensors(module: Any) -> None:
    """Drops the inputs that export has baked in, and the outputs that are not tensors."""
    signature, graph = module.signature, module.graph
    for argument in _user_inputs(module):
        if argument.type.startswith("as_sym_"):
            raise TaskError(
                "dynamic_shape",
                f"The input {argument.value.value} is a dynamic number, and the NPU takes only tensors of fixed shape.",
                "Export the model without marking that number as dynamic, or pass it as a tensor.",
            )
    inputs = [
        pair for pair in zip(signature.input_specs, graph.inputs, strict=True) if pair[0].type != "constant_input"
    ]
    outputs = [
        (spec, argument)
        for spec, argument in zip(signature.output_specs, graph.outputs, strict=True)
        if spec.type != "user_output" or argument.type == "as_tensor"
    ]
    signature.input_specs, graph.inputs = [spec for spec, _ in inputs], [argument for _, argument in inputs]
    signature.output_specs, graph.outputs = [spec for spec, _ in outputs], [argument for _, argument in outputs]


def _flatten_call(module: Any) -> None:
    names = [argument.as_tensor.name for argument in _user_inputs(module)]
    call = schema.ModuleCallSignature(
        inputs=[],
        outputs=[],
        in_spec=pytree.treespec_dumps(pytree.tree_structure((tuple(names), {}))),
        out_spec=pytree.treespec_dumps(pytree.tree_structure((0,) * len(_user_outputs(module)))),
        forward_arg_names=names,
    )
    module.module_call_graph = [schema.ModuleCallEntry(fqn="", signature=call)]
    module.treespec_namedtuple_fields = {}
