"""Saving a model that is in memory. PyTorch and onnx are used only if the program has imported them."""

import contextlib
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from hexforge.errors import InputError


def is_module(model: object) -> bool:
    """One that must be exported."""
    return "torch" in sys.modules and isinstance(model, sys.modules["torch"].nn.Module) and not is_script(model)


def is_script(model: object) -> bool:
    return "torch" in sys.modules and isinstance(model, sys.modules["torch"].jit.ScriptModule)


def script_inputs(script: Any) -> list[str]:
    return [argument.name for argument in script.forward.schema.arguments[1:] if not argument.has_default_value()]


def save_model(model: Any, example_inputs: Any, folder: Path) -> Path:
    torch = sys.modules.get("torch")
    if is_script(model):
        model.save(path := str(folder / f"{model.original_name}.pt"))
        return Path(path)
    if is_module(model):
        model = _export(torch, model, example_inputs)
    if torch and isinstance(model, torch.export.ExportedProgram):
        try:
            torch.export.save(model, folder / "model.pt2")
        except Exception as error:
            raise InputError(f"torch.export.save cannot save the model: {error}") from error
        return folder / "model.pt2"
    # What torch.onnx.export returns holds one.
    proto = getattr(model, "model_proto", model)
    if type(proto).__name__ != "ModelProto":
        raise InputError(
            f"a model is an nn.Module, an ExportedProgram, an ONNX ModelProto or a path, not {type(model).__name__}"
        )
    try:
        serialized = proto.SerializeToString()
    except Exception as error:
        raise InputError(f"{error}: save a model of 2 GiB or more with external data, and give its path") from error
    (folder / "model.onnx").write_bytes(serialized)
    return folder / "model.onnx"


def _export(torch: Any, module: Any, example_inputs: Any) -> Any:
    if example_inputs is None:
        raise InputError("an nn.Module needs example_inputs, such as (torch.randn(1, 3, 224, 224),)")
    example = _own_tensors(torch, example_inputs)
    args = () if isinstance(example, dict) else tuple(example) if isinstance(example, tuple | list) else (example,)
    try:
        with _evaluating(module):
            return torch.export.export(module, args, example if isinstance(example, dict) else None)
    except Exception as error:
        raise InputError(f"torch.export cannot export {type(module).__name__}: {error}") from error


def _own_tensors(torch: Any, value: Any) -> Any:
    """A slice of a data set would otherwise be saved with all of that data set."""
    if isinstance(value, np.ndarray):
        return torch.from_numpy(value.copy())
    if isinstance(value, torch.Tensor):
        return value.detach().clone()
    if isinstance(value, Mapping):
        return {key: _own_tensors(torch, item) for key, item in value.items()}
    if type(value) in (tuple, list):
        return type(value)(_own_tensors(torch, item) for item in value)
    return value


@contextlib.contextmanager
def _evaluating(module: Any) -> Iterator[None]:
    modes = [(part, part.training) for part in module.modules()]
    switched = False
    # The module of an exported program refuses: its mode is part of its graph.
    with contextlib.suppress(NotImplementedError):
        if any(training for _, training in modes):
            module.eval()
            switched = True
    try:
        yield
    finally:
        if switched:
            for part, training in modes:
                if part.training != training:
                    part.train(training)
