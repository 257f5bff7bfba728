"""Watches ExecuTorch's partitioner, to say which nodes stay on the CPU and why."""

import contextlib
import operator
import re
from collections.abc import Callable, Iterator
from typing import Any
from unittest import mock

from executorch.backends.qualcomm.builders.node_visitor import dq_ops, q_ops
from executorch.backends.qualcomm.partition import common_defs, qnn_partitioner
from executorch.backends.qualcomm.partition.qnn_partitioner import QnnOperatorSupport
from executorch.backends.qualcomm.partition.utils import filter_fn, has_data_dependent_shape, has_unsupported_dtype
from executorch.exir.delegate import executorch_call_delegate

from hexforge_toolchain import native_log
from hexforge_toolchain.data_shapes import FOLLOWS
from hexforge_toolchain.formats.pt2 import data_shapes, lineage, mends, nodes
from hexforge_toolchain.messages import Fallback
from hexforge_toolchain.repair.parts import MOVED_REASON

_REASON = "hexforge_fallback_reason"
_PLUMBING = {operator.getitem, executorch_call_delegate, *q_ops, *dq_ops}
_LOG_PREFIX = re.compile(r"^.*(?:<E>|ExecuTorch\]:)\s*")
# In some processes QNN holds a product of int32 against a limit that is an address, and in others takes the same node.
_STRAY_LIMIT = re.compile(r"has incorrect Value \d, expected < \d{7,}")


@contextlib.contextmanager
def watched(on_graph: Callable[[Any], None]) -> Iterator[dict[str, tuple[str, str]]]:
    """Notes a reason on each node that is refused. Yields the (operator, source) of the accepted ones, by name."""
    is_supported = QnnOperatorSupport.is_node_supported
    accepted = {}

    def check(support: Any, submodules: Any, node: Any) -> bool:
        on_graph(node.graph)
        if node.target in common_defs.constant_operator and any(user.op == "output" for user in node.users):
            # ExecuTorch would take it, and write a binary that fails when it runs.
            node.meta[_REASON] = "QNN cannot give a constant as an output"
            return False
        if mends.is_on_cpu(node) and not nodes.is_quantize(node):
            node.meta[_REASON] = MOVED_REASON
            return False
        if not is_supported(support, submodules, node):
            if node.op != "call_function":
                return False
            known = _known_reason(support, node)
            errors = [] if known else native_log.errors_of(lambda: is_supported(support, submodules, node))
            if not (errors and _STRAY_LIMIT.search(errors[0])):
                node.meta[_REASON] = known or _qnn_reason(errors)
                return False
        origin = lineage.origin(node)
        accepted[node.name] = (origin.operator, origin.source)
        return True

    def stays_whole(node: Any) -> bool:
        """The CPU has kernels only for the steps of such operators as `linear`."""
        return not mends.is_on_cpu(node) and filter_fn(node)

    with (
        mock.patch.object(QnnOperatorSupport, "is_node_supported", check),
        mock.patch.object(qnn_partitioner, "filter_fn", stays_whole),
    ):
        yield accepted


def _known_reason(support: Any, node: Any) -> str:
    unimplemented = (*common_defs.not_supported_operator, *common_defs.to_be_implemented_operator)
    if node.target in unimplemented or node.target.__name__ not in support.node_visitors:
        return f"ExecuTorch's Qualcomm backend has no {nodes.operator_name(node)}"
    if has_unsupported_dtype(node):
        return "QNN has no type for one of its tensors"
    if has_data_dependent_shape(node):
        return FOLLOWS
    return ""


def _qnn_reason(errors: list[str]) -> str:
    if not errors:
        return "ExecuTorch's Qualcomm backend does not take it with these arguments"
    return f"QNN rejected it: {_LOG_PREFIX.sub('', errors[0]).strip()}"


def computing_nodes(graph: Any) -> list[Any]:
    """The nodes that do the model's work, as against those that pass on or convert a value."""
    return [node for node in nodes.calls(graph) if node.target not in _PLUMBING and not _casts_zero_points(node)]


def _casts_zero_points(node: Any) -> bool:
    return all(user.target in dq_ops and user.args[0] is not node for user in node.users)


def fallbacks(graph: Any, graph_name: str) -> list[Fallback]:
    """What is left in a graph that was lowered while `watched`."""
    alone = "it reads only constants, or only serves nodes that run on the CPU"
    sizing = data_shapes.reasons(graph)
    return [
        lineage.fallback(node, sizing.get(node) or node.meta.get(_REASON, alone), graph_name)
        for node in computing_nodes(graph)
    ]
