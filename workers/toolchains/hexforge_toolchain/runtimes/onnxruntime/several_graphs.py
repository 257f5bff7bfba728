"""Makes one result of the EPContext models of several graphs."""

import hashlib
from collections import Counter
from pathlib import Path
from typing import Any

import onnx

from hexforge_toolchain.formats.onnx.model import needs_external_data
from hexforge_toolchain.messages import Compiled


def saved(proto: Any, path: Path) -> Path:
    """For a model that has all its weights in memory, and keeps them."""
    copy = onnx.ModelProto()
    copy.CopyFrom(proto)
    onnx.save(copy, path, save_as_external_data=needs_external_data(proto.graph))
    return path


def join(parts: list[Compiled], *, shared: bool) -> Compiled:
    """Its binary is the context that they share, or else the first of them."""
    binary = _name_context([each.binary for each in parts]) if shared else None
    return Compiled(
        binary=binary or parts[0].binary,
        partitions=sum(each.partitions for each in parts) if all(each.partitions for each in parts) else 0,
        delegated_nodes=sum(each.delegated_nodes for each in parts),
        fallbacks=[fallback for each in parts for fallback in each.fallbacks],
        runtime=parts[0].runtime,
        contexts={binary.name: binary.read_bytes()} if binary else {k: v for p in parts for k, v in p.contexts.items()},
        origins={name: origins for each in parts for name, origins in each.origins.items()},
        memory_figures=sum((Counter(each.memory_figures) for each in parts), Counter[str]()),
        signatures=[signature for each in parts for signature in each.signatures],
    )


def _name_context(models: list[Path]) -> Path | None:
    """After its content: the models are renamed for the user, and another's context may lie in the same folder."""
    if not (written := next(models[0].parent.glob("*.bin"), None)):
        return None
    with written.open("rb") as file:
        name = f"graphs.{hashlib.file_digest(file, 'sha256').hexdigest()[:16]}.bin"
    for path in models:
        proto = onnx.load(path)
        for attribute in (each for node in proto.graph.node if node.op_type == "EPContext" for each in node.attribute):
            if attribute.name == "ep_cache_context" and attribute.s:
                attribute.s = name.encode()
        onnx.save(proto, path)
    return written.rename(written.with_name(name))
