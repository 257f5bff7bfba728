"""matmul(16 bits, 16 bits)  ->  matmul(16 bits, 8 bits), and likewise a layer norm's weight, before HTP v73"""

from typing import Any

import torch
from executorch.backends.qualcomm.quantizer.qconfig import get_8a8w_qnn_ptq_config
from torchao.quantization.pt2e import MinMaxObserver
from torchao.quantization.pt2e.quantizer import QuantizationAnnotation
from torchao.quantization.pt2e.quantizer.quantizer import Q_ANNOTATION_KEY

from hexforge_toolchain.formats.pt2 import nodes, precision_marks
from hexforge_toolchain.messages import Quantization
from hexforge_toolchain.rewrites.driver import Context

REASON = "Before v73 an HTP cannot multiply two 16-bit tensors in a matrix product or a layer norm, so one has 8 bits."
# The argument that takes a weight's part.
_FACTOR = {"matmul": 1, "bmm": 1, "mm": 1, "layer_norm": 2, "native_layer_norm": 2}


def is_factor(node: Any, operand: Any) -> bool:
    place = _FACTOR.get(nodes.short_operator(node))
    return bool(place) and node.args[place] is operand


def _factor(node: Any, context: Context) -> Any | None:
    """The operand that has 16 bits and may have 8."""
    place, annotation = _FACTOR.get(nodes.short_operator(node)), node.meta.get(Q_ANNOTATION_KEY)
    if not place or not annotation or (precision_marks.read(node) or context.settings.precision) == "16a16w":
        return None
    operand = node.args[place]
    return operand if getattr(annotation.input_qspec_map.get(operand), "dtype", None) == torch.int16 else None


def applies(_module: Any, context: Context) -> bool:
    return isinstance(context.settings, Quantization) and bool(context.settings.htp_version)


def apply(module: Any, context: Context) -> list[Any]:
    narrow = get_8a8w_qnn_ptq_config(act_observer=MinMaxObserver).input_activation
    changed = []
    for node in nodes.calls(module.graph):
        if operand := _factor(node, context):
            annotation = node.meta[Q_ANNOTATION_KEY]
            # A node has one encoding for each operand, and ExecuTorch never converts the result of a sigmoid.
            if operand is node.args[0] or nodes.short_operator(operand) == "sigmoid":
                del annotation.input_qspec_map[operand]
                annotation.input_qspec_map[node.args[0]] = annotation.output_qspec
                operand = _own_copy(node, operand, annotation.output_qspec)
            annotation.input_qspec_map[operand] = narrow
            changed.append(node)
    return changed


def _own_copy(reader: Any, operand: Any, encoding: Any) -> Any:
    """ExecuTorch would erase a clone."""
    with reader.graph.inserting_before(reader):
        copy = reader.graph.call_function(torch.ops.aten.maximum.default, (operand, operand))
    annotation = QuantizationAnnotation({operand: encoding}, encoding, _annotated=True)
    copy.meta = {**reader.meta, "val": operand.meta["val"], Q_ANNOTATION_KEY: annotation}
    reader.update_arg(_FACTOR[nodes.short_operator(reader)], copy)
    return copy
