"""Quantizes an ONNX model as AIMET's encodings say. Nothing is calibrated or rewritten."""

import tempfile
from collections import Counter, defaultdict
from pathlib import Path
from typing import Any

import numpy as np
from onnxruntime.quantization import QuantType

from hexforge_toolchain.formats.onnx import aimet_encodings, qdq, wiring
from hexforge_toolchain.formats.onnx.aimet_encodings import Given, refusal
from hexforge_toolchain.formats.onnx.model import Model
from hexforge_toolchain.messages import Graph, Json
from hexforge_toolchain.rewrites.qdq.plan import Plan
from hexforge_toolchain.step import Step

_UNSIGNED = {8: QuantType.QUInt8, 16: QuantType.QUInt16}
_SIGNED = {4: QuantType.QInt4, 8: QuantType.QInt8, 16: QuantType.QInt16}
# AIMET gives the results of these no encoding of their own.
_MOVES = (*wiring.KEEP_RANGE, "Flatten", "Identity", "Slice", "Expand", "Tile", "Pad", "DepthToSpace", "SpaceToDepth")


def quantize(graph: Graph, file: Path, step: Step) -> None:
    model, entries = Model(graph), aimet_encodings.read(file)
    _require_names(model.proto.graph, entries)
    _pass_to_turned_weights(model.proto.graph, entries)
    with tempfile.TemporaryDirectory() as folder:
        qdq.upgrade(model)
        model.proto = model.folded(Path(folder))
        qdq.add_shapes(model, Path(folder))
    step.set_stage("quantizing")
    floats = wiring.computed_floats(model.proto.graph)
    computed = _spread(model.proto.graph, entries)
    if not computed:
        raise refusal("The encodings quantize no activation.", "The NPU needs those too: quantize them in AIMET.")
    plan = Plan(model, {}, {name: _of_activation(name, given) for name, given in computed.items()})
    unknown = floats.keys() - computed.keys()
    in_float = {node.name for node in plan.graph.node if not unknown.isdisjoint([*node.input, *node.output])}
    weights = _weights(plan.graph)
    in_float |= {node for node, name in weights if name in entries and not entries[name]}
    unscaled = [name for node, name in weights if name not in entries and node not in in_float]
    for names, what in (sorted(in_float), "These nodes run in fp16"), (unscaled, "These weights get 8 bits of our own"):
        if names:
            step.notice("encodings_incomplete", f"{what}, for lack of an encoding: {', '.join(names[:8])}.")
    _add_weights(plan, entries, in_float)
    ((bits, _),) = Counter(given.bits for given in computed.values()).most_common(1)
    ranges = {name: given.range() for name, given in computed.items()}
    qdq.write(plan, _UNSIGNED[bits], in_float, ranges, {}, step.outputs)


def _require_names(graph: Any, entries: dict[str, Given | None]) -> None:
    known = {each.name for each in (*graph.input, *graph.initializer)}
    known.update(name for node in graph.node for name in node.output)
    if unknown := [name for name in entries if name not in known]:
        raise refusal(f"The model lacks {len(unknown)} of the {len(entries)} encoded tensors, such as {unknown[0]!r}.")


def _pass_to_turned_weights(graph: Any, entries: dict[str, Given | None]) -> None:
    """Folding stores a transposed weight under the name of that result."""
    stored = {tensor.name for tensor in graph.initializer}
    for node in graph.node:
        if node.op_type in ("Transpose", "Identity") and node.input[0] in stored and node.input[0] in entries:
            stored.add(node.output[0])
            entries.setdefault(node.output[0], entries[node.input[0]])


def _weights(graph: Any) -> list[tuple[str, str]]:
    """The name of each layer's node, and that of its weight."""
    stored = {tensor.name: tensor for tensor in graph.initializer}
    return [
        (node.name, name)
        for node in graph.node
        for name in node.input[1:2]
        if name in stored and qdq.channel_axis(node, stored[name]) is not None
    ]


def _spread(graph: Any, entries: dict[str, Given | None]) -> dict[str, Given]:
    """Forwards through what moves values, and then back through that and through fused activations."""
    floats = wiring.computed_floats(graph)
    # Rows that are taken from a stored table keep its encoding.
    found = {
        name: given
        for name, given in entries.items()
        if name in floats or (given and given.scales.size == 1 and given.bits in _UNSIGNED)
    }
    for node in graph.node:
        if node.op_type in _MOVES and node.input[0] in found:
            for name in node.output:
                found.setdefault(name, found[node.input[0]])
        # Folding splits a HardSwish, so AIMET never saw its gate.
        elif node.op_type == "HardSigmoid" and (read := found.get(node.input[0])):
            found.setdefault(node.output[0], Given(read.bits, np.array([1 / (2**read.bits - 1)]), np.zeros(1)))
    readers = Counter(name for node in graph.node for name in node.input)
    for node in reversed(graph.node):
        if node.op_type in (*_MOVES, *wiring.FUSED) and node.output[0] in found and readers[node.input[0]] == 1:
            found.setdefault(node.input[0], found[node.output[0]])
    return {name: given for name, given in found.items() if given and name in floats}


def _settings(kind: Any, scale: Any, zero: Any) -> Json:
    dtype = kind.name.lower().removeprefix("q").replace("int4", "int8")
    return {"quant_type": kind, "scale": np.array(scale, np.float32), "zero_point": np.array(zero, dtype)}


def _of_activation(name: str, given: Given) -> list[Json]:
    if given.bits not in _UNSIGNED or given.scales.size > 1:
        raise refusal(f"The activation {name} must have one scale, and 8 or 16 bits.", "Quantize it so in AIMET.")
    return [_settings(_UNSIGNED[given.bits], given.scales[0], given.zeros[0])]


def _add_weights(plan: Plan, entries: dict[str, Given | None], in_float: set[str]) -> None:
    """A bias gets the scale that its layer dictates. A weight into which a batch norm was folded gets its own."""
    stored = {tensor.name: tensor for tensor in plan.graph.initializer}
    readers = defaultdict(list)
    for node in plan.graph.node:
        for name in node.input if node.name not in in_float else ():
            readers[name].append(node)
    for name, (node, *_) in ((name, nodes) for name, nodes in readers.items() if name in stored):
        is_weight = len(node.input) > 1 and node.input[1] == name
        axis, given = qdq.channel_axis(node, stored[name]) if is_weight else None, entries.get(name)
        if given is None or given.bits not in _SIGNED:
            if given and axis is not None:
                raise refusal(f"The weight {name} has {given.bits} bits.", "Give it 4, 8 or 16 in AIMET.")
            if axis is not None:
                plan.overrides[name] = [{"quant_type": QuantType.QInt8, "symmetric": True, "axis": axis}]
        elif axis is not None and given.is_symmetric and given.scales.size in (1, stored[name].dims[axis]):
            scales = np.broadcast_to(given.scales, stored[name].dims[axis])
            plan.overrides[name] = [{**_settings(_SIGNED[given.bits], scale, 0), "axis": axis} for scale in scales]
        elif given.scales.size == 1 and given.bits in _UNSIGNED:
            if axis is not None or node.op_type in wiring.WITH_CONSTANTS:
                plan.overrides[name] = [_settings(_UNSIGNED[given.bits], given.scales[0], given.zeros[0])]
        elif axis is not None:
            fix = "Give it one scale, or a symmetric one for each output channel."
            raise refusal(f"The NPU cannot take the {given.scales.size} scales of the weight {name}.", fix)
