"""Turns what a compiler made into a result's extra files, notices and report."""

import dataclasses
import json

from hexforge_toolchain import context_binary, toolchain
from hexforge_toolchain.messages import Compiled, Json
from hexforge_toolchain.step import Step


def write(compiled: Compiled, precision: str, step: Step) -> Json:
    """Writes each context binary with its manifest and `layers.json`, and returns the v1.CompileReport."""
    for name, context in compiled.contexts.items():
        path = step.outputs / name
        path.write_bytes(context)
        if manifest := context_binary.manifest(name, context):
            path.with_suffix(".json").write_text(json.dumps(manifest, indent=2) + "\n")
    if compiled.origins and compiled.partitions:
        (step.outputs / "layers.json").write_text(json.dumps(compiled.origins, default=dataclasses.asdict) + "\n")
    return {
        "binary": compiled.binary.name,
        "sizeBytes": str(compiled.binary.stat().st_size),
        "partitions": compiled.partitions,
        "delegatedNodes": compiled.delegated_nodes,
        "fallbacks": [dataclasses.asdict(fallback) for fallback in compiled.fallbacks],
        "toolchain": toolchain.name(),
        "oldestRuntime": {component: toolchain.versions()[component] for component in ("qnn", compiled.runtime)},
        "precision": precision,
        "memoryFigures": {name: str(count) for name, count in compiled.memory_figures.items()},
        "missingKernels": compiled.missing_kernels,
        "repairs": step.repairs,
        "signatures": [signature.to_json() for signature in compiled.signatures],
        "multiplyAdds": {precision: str(count) for precision, count in step.multiply_adds.items()},
    }
