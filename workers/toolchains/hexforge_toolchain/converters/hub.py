"""Converts a folder of transformers or timm. No code that comes with a model is run."""

import json
from pathlib import Path
from typing import Any

import torch

from hexforge_toolchain.converters import exporting
from hexforge_toolchain.messages import Graph, Json, TaskError
from hexforge_toolchain.step import Step

_EXPORT = "Load it yourself, and export it with torch.export."


def convert(graph: Graph, step: Step) -> None:
    config = json.loads(graph.model.read_bytes())
    with exporting.failing_as("The model cannot be built from its files", _EXPORT, "FAULT_INPUT"):
        model = (_from_timm if "pretrained_cfg" in config else _from_transformers)(graph.model.parent, config).eval()
    names = [tensor.name for tensor in graph.inputs]

    def run(*inputs: Any) -> Any:
        return model(**dict(zip(names, inputs, strict=True)))

    fix = "Give shapes that it takes, with --shape."
    with torch.no_grad(), exporting.failing_as("The model does not run on these inputs", fix, "FAULT_INPUT"):
        run(*exporting.example(graph))
    step.set_stage("exporting")
    with exporting.failing_as("torch.export cannot export the model", _EXPORT):
        program = torch.export.export(model, (), dict(zip(names, exporting.example(graph), strict=True)), strict=False)
    exporting.save(program, run, graph, step)


# Each library takes seconds to import, which no other step should pay.
def _from_timm(folder: Path, _config: Json) -> Any:
    import timm

    model = timm.create_model(f"local-dir:{folder}", pretrained=True)
    name = "logits" if getattr(model, "num_classes", 0) else "features"
    model.register_forward_hook(lambda _module, _inputs, output: {name: output})
    return model


def _from_transformers(folder: Path, config: Json) -> Any:
    import transformers

    kind = getattr(transformers, (config.get("architectures") or ["AutoModel"])[0], None)
    if kind is None or not hasattr(kind, "from_pretrained"):
        summary = f"transformers {transformers.__version__} has no class {config['architectures'][0]}."
        raise TaskError("unsupported_architecture", summary, _EXPORT)
    model, loading = kind.from_pretrained(
        folder, dtype=torch.float32, local_files_only=True, trust_remote_code=False, output_loading_info=True
    )
    if missing := sorted(loading["missing_keys"]):
        summary = f"The weights lack {len(missing)} tensors that {type(model).__name__} needs, such as {missing[0]}."
        raise TaskError("bad_model_file", summary, "Give the whole checkpoint, with the config.json that goes with it.")
    model.config.use_cache = False
    return model
