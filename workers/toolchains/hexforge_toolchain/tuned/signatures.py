"""Finds the weight behind a node at once. PyTorch lists every input of the graph again for each such question."""

from collections.abc import Iterator
from typing import Any

from executorch.backends.qualcomm.builders import utils as builders
from executorch.exir.backend import backend_api
from torch.export.graph_signature import InputKind, TensorArgument

from hexforge_toolchain.tuned.wrapping import Patch, around

_PLACES = "_hexforge_places"


def _spec_of(program: Any, node: Any) -> Any:
    """Passes edit the list of inputs, so a remembered place counts only if the node's name still stands there."""
    if node.op != "placeholder":
        return None
    specs, remembered = program.graph_signature.input_specs, vars(program).setdefault(_PLACES, {})
    place = remembered.get(node.name, len(specs))
    if place >= len(specs) or specs[place].arg.name != node.name:
        remembered.clear()
        remembered.update({spec.arg.name: index for index, spec in enumerate(specs)})
    return specs[remembered[node.name]] if node.name in remembered else None


def _is_of_kind(kind: InputKind) -> Any:
    def check(_original: Any, program: Any, node: Any) -> bool:
        spec = _spec_of(program, node)
        return bool(
            spec and spec.kind == kind and isinstance(spec.arg, TensorArgument) and isinstance(spec.target, str)
        )

    return check


def _get_param(original: Any, program: Any, node: Any) -> Any:
    spec = _spec_of(program, node)
    return program.state_dict[spec.target] if spec and spec.kind == InputKind.PARAMETER else original(program, node)


def _get_buffer(original: Any, program: Any, node: Any) -> Any:
    if not (spec := _spec_of(program, node)) or spec.kind != InputKind.BUFFER:
        return original(program, node)
    return (program.constants if spec.persistent is False else program.state_dict)[spec.target]


def _get_constant(original: Any, program: Any, node: Any) -> Any:
    spec = _spec_of(program, node)
    is_constant = spec and spec.kind == InputKind.CONSTANT_TENSOR
    return program.constants[spec.target] if is_constant else original(program, node)


def patches() -> Iterator[Patch]:
    for module in builders, backend_api:
        yield around(module, "is_param", _is_of_kind(InputKind.PARAMETER))
        yield around(module, "is_buffer", _is_of_kind(InputKind.BUFFER))
        yield around(module, "is_lifted_tensor_constant", _is_of_kind(InputKind.CONSTANT_TENSOR))
    yield around(builders, "get_param", _get_param)
    yield around(builders, "get_buffer", _get_buffer)
    yield around(builders, "get_lifted_tensor_constant", _get_constant)
