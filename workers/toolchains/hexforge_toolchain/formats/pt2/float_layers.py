"""Lets single fp16 layers of a quantized model run on the NPU.

ExecuTorch erases every quantize and dequantize node, and QNN then refuses a float layer between quantized tensors.
So quantizing puts casts around such a layer, which survive, and compiling builds those as QNN's conversions.
"""

from collections.abc import Callable
from typing import Any

import torch
from executorch.backends.qualcomm.builders import qnn_constants
from executorch.backends.qualcomm.builders.node_visitor_manager import _node_visitor_dict, register_node_visitor
from executorch.backends.qualcomm.python import PyQnnManagerAdaptor
from executorch.backends.qualcomm.utils.constants import QCOM_QUANT_ATTRS

from hexforge_toolchain.formats.pt2 import nodes

# Its own module does not keep the class under its name.
_UpstreamCast: Any = _node_visitor_dict["aten._to_copy.default"]


def fence(module: Any, is_float: Callable[[Any], bool]) -> None:
    """Puts casts between the float layers of a converted module and its quantized tensors."""
    for node in nodes.calls(module.graph):
        operator = nodes.short_operator(node)
        if operator == "dequantize_per_tensor":
            for user in [user for user in node.users if _computes(user) and is_float(user)]:
                _cast_before(module.graph, user, node)
        elif operator == "quantize_per_tensor":
            source = node.args[0]
            if any(_computes(other) and is_float(other) for other in (source, *source.users)):
                _cast_before(module.graph, node, source)
    module.recompile()


def _computes(node: Any) -> bool:
    return node.op == "call_function" and not nodes.is_quantize(node)


def _cast_before(graph: Any, user: Any, value: Any) -> None:
    with graph.inserting_before(user):
        user.replace_input_with(value, as_float(value))


def as_float(value: Any) -> Any:
    """Casts it there and back, since a cast to the same type is erased too."""
    for dtype in (torch.float16, torch.float32):
        value = value.graph.call_function(torch.ops.aten._to_copy.default, (value,), {"dtype": dtype})
    return value


class _Cast(_UpstreamCast):  # type: ignore[misc]
    def define_node(self, node: Any, nodes_to_wrappers: Any) -> Any:
        ends = (self.get_node(node.args[0]), node)
        quantized = [bool(end.meta.get(QCOM_QUANT_ATTRS)) for end in ends]
        if quantized[0] == quantized[1] or not all(end.meta["val"].is_floating_point() for end in ends):
            return super().define_node(node, nodes_to_wrappers)
        native = PyQnnManagerAdaptor.Qnn_TensorType_t.QNN_TENSOR_TYPE_NATIVE
        source, result = (
            self.define_tensor(end, node, self.get_tensor(end, node), native, nodes_to_wrappers) for end in ends
        )
        conversion = qnn_constants.OpDequantize if quantized[0] else qnn_constants.OpQuantize
        package = qnn_constants.QNN_OP_PACKAGE_NAME_QTI_AISW
        operation = PyQnnManagerAdaptor.PyQnnOpWrapper(node.name, package, conversion.op_name)
        operation.AddInputTensors([source])
        operation.AddOutputTensors([result])
        return operation


def build_casts_as_conversions() -> None:
    """Replaces ExecuTorch's builder of casts, in this process."""
    register_node_visitor(_Cast)
