"""Records all that a lowering hands to QNN and writes around QNN's binary, to compare the tuned path with the plain."""

import contextlib
import hashlib
from unittest import mock

import torch
from executorch.backends.qualcomm._passes import layout_transform
from executorch.backends.qualcomm.qnn_preprocess import QnnBackend
from executorch.exir import ExecutorchProgramManager
from hexforge_toolchain import toolchain
from torch._subclasses.fake_tensor import FakeTensor
from torch.utils import _pytree as pytree

# These tell how a node was traced, and no builder reads them.
HISTORY = {
    "from_node",
    "seq_nr",
    "torch_fn",
    "original_aten",
    "tensor_meta",
    "eager_input_vals",
    "debug_handle",
    "desc",
}


def _value(value):
    if isinstance(value, FakeTensor):
        return f"{value.dtype}{list(value.shape)}/{value.stride()}"
    if isinstance(value, torch.Tensor):
        data = hashlib.sha256(value.detach().numpy().tobytes()).hexdigest()[:12]
        return f"{value.dtype}{list(value.shape)}={data}"
    return str(value)


def _lines(program):
    for node in program.graph.nodes:
        meta = {key: pytree.tree_map(_value, value) for key, value in sorted(node.meta.items()) if key not in HISTORY}
        # PyTorch's exporter puts this before each key of the module stack, once more each time.
        yield f"{node.format_node()} {meta}".replace("L__self__", "")
    for name, tensor in sorted({**program.state_dict, **program.constants}.items()):
        yield f"{name} {_value(tensor)}"


@contextlib.contextmanager
def recorded(*, tuned):
    """Takes that path, and yields the record as a list of lines."""
    lines = []
    build, write = QnnBackend._build_op_wrappers, ExecutorchProgramManager.write_to_file

    def build_and_record(program, *more):
        operators = build(program, *more)
        lines.extend(_lines(program))
        return operators

    def write_and_record(manager, file):
        for plan in manager.executorch_program.execution_plan:
            lines.extend(map(str, [*plan.values, *plan.operators, *plan.chains, plan.non_const_buffer_sizes]))
        write(manager, file)

    with (
        mock.patch.object(toolchain, "is_tuned", lambda: tuned),
        # It walks a set of nodes, so that their addresses decide the order of the permutes that it adds.
        mock.patch.object(layout_transform, "set", dict.fromkeys, create=True),
        mock.patch.object(QnnBackend, "_build_op_wrappers", staticmethod(build_and_record)),
        mock.patch.object(ExecutorchProgramManager, "write_to_file", write_and_record),
    ):
        yield lines
