"""Has ExecuTorch leave out the conversions at a method's ends, so that it takes and gives the NPU's own integers."""

import dataclasses
import operator
from typing import Any

import torch
from executorch.backends.qualcomm._passes import TagQuantIO
from executorch.backends.qualcomm._passes.qnn_pass_manager import get_qnn_pass_manager_cls
from executorch.backends.qualcomm.builders.utils import deduce_dtype
from executorch.backends.qualcomm.serialization.qc_schema import QnnExecuTorchBackendType
from executorch.backends.qualcomm.utils import constants
from executorch.exir.delegate import executorch_call_delegate
from executorch.exir.passes import MemoryPlanningPass

from hexforge_toolchain import app_io
from hexforge_toolchain.messages import Options, Signature, TaskError, Tensor


class Ends:
    """Those of one method. Lowering with `passes` puts their types and scales into `signature`."""

    def __init__(self, signature: Signature, options: Options) -> None:
        self.signature = dataclasses.replace(signature, inputs=[*signature.inputs], outputs=[*signature.outputs])
        self._options = options

    def passes(self) -> Any:
        backend = QnnExecuTorchBackendType["kLpaiBackend" if self._options.lpai else "kHtpBackend"]
        passes = get_qnn_pass_manager_cls(backend).get_capture_program_passes()
        passes[TagQuantIO][constants.QCOM_PASS_ACTIVATE_KEY] = True
        passes[TagQuantIO][constants.QCOM_PASS_ARGS_KWARGS_DEFAULTS_KEY]["get_quant_io_dtype_fn"] = self._tag
        return passes

    def _tag(self, node: Any) -> Any:
        encoding, dtype = node.meta.get(constants.QCOM_QUANT_ATTRS, {}), None
        if constants.QCOM_SCALE not in encoding or not (node.op == "placeholder" or _is_result(node)):
            return None
        for tensors, ends in zip((self.signature.inputs, self.signature.outputs), self._ends(node.graph), strict=True):
            for index in (index for index, end in enumerate(ends) if end is node):
                if tensors[index].mean or self._options.io.quantize:
                    dtype = deduce_dtype(node.meta["val"], encoding)
                if self._options.io.quantize and not tensors[index].mean and not tensors[index].scale:
                    scale, zero_point = encoding[constants.QCOM_SCALE], encoding[constants.QCOM_ZERO_POINT]
                    tensors[index] = app_io.quantized(tensors[index], str(dtype).split(".")[1], scale, zero_point)
        return dtype

    def _ends(self, graph: Any) -> tuple[list[Any], list[Any]]:
        """Weights come before the user's inputs, and updated buffers before the outputs."""
        inputs, outputs = graph.find_nodes(op="placeholder"), list(graph.output_node().args[0])
        return inputs[len(inputs) - len(self.signature.inputs) :], outputs[len(outputs) - len(self.signature.outputs) :]

    def require_on_npu(self, graph: Any) -> None:
        """A CPU kernel would take the integers for floats."""
        inputs, outputs = self._ends(graph)
        for tensor, node in zip(self.signature.inputs, inputs, strict=True):
            _require(tensor, all(user.target is executorch_call_delegate for user in node.users))
        for tensor, node in zip(self.signature.outputs, outputs, strict=True):
            is_given = node.target is operator.getitem and node.args[0].target is executorch_call_delegate
            _require(tensor, is_given and len(node.users) == 1)

    def set_types(self, graph: Any) -> None:
        """ExecuTorch's own pass sets them earlier, and then fails to work out the shapes in a partition."""
        inputs, outputs = self._ends(graph)
        for tensor, node in zip((*self.signature.inputs, *self.signature.outputs), (*inputs, *outputs), strict=True):
            if tensor.scale or tensor.mean:
                node.meta["spec"].scalar_type = getattr(torch, tensor.dtype)


class Planning(MemoryPlanningPass):  # type: ignore[misc]
    """Plans a method's memory, for the types that its ends have in the binary."""

    def __init__(self, ends: Ends, *, direct: bool) -> None:
        super().__init__(alloc_graph_input=not direct, alloc_graph_output=not direct)
        self._own_ends = ends

    def run(self, graph_module: Any, *more: Any, **named: Any) -> Any:
        self._own_ends.set_types(graph_module.graph)
        return super().run(graph_module, *more, **named)


def _is_result(node: Any) -> bool:
    return any(user.op == "output" for user in node.users)


def _require(tensor: Tensor, is_on_npu: bool) -> None:
    if (tensor.scale or tensor.mean) and not is_on_npu:
        raise TaskError(
            "io_not_on_npu",
            f"'{tensor.name}' cannot be {tensor.dtype}: a node on the CPU, or in another partition, uses it too.",
            f"Compile without {'--pixels' if tensor.mean else '--quantize-io'} to see the nodes on the CPU, and "
            "replace them.",
            "FAULT_MODEL",
        )
