"""Counts the work of each node of a lowered partition."""

from collections.abc import Iterator
from typing import Any

import torch
from executorch.backends.qualcomm.builders.node_visitor import dq_ops
from executorch.backends.qualcomm.utils.constants import QCOM_QUANT_ATTRS, QCOM_QUANT_MAX, QCOM_QUANT_MIN
from torch.utils import _pytree as pytree

from hexforge_toolchain.formats.pt2 import lineage, sizes
from hexforge_toolchain.messages import LayerCost
from hexforge_toolchain.runtimes.executorch import partitioning


def of_partitions(programs: list[Any]) -> Iterator[LayerCost]:
    for program in programs:
        inputs = set(program.graph_signature.user_inputs)
        for node in partitioning.computing_nodes(program.graph):
            operands = (each.args[0] if each.target in dq_ops else each for each in node.all_input_nodes)
            weights = [each for each in operands if not each.all_input_nodes and each.name not in inputs]
            size = sum(map(_bytes, (node, *weights)))
            yield LayerCost(lineage.name(node), lineage.origin(node), sizes.multiply_adds(node), size)


def _bytes(node: Any) -> int:
    """The NPU holds floats in 16 bits, and integers in at most 32."""
    encoding, total = node.meta.get(QCOM_QUANT_ATTRS), 0
    for value in pytree.tree_leaves(node.meta.get("val")):
        if isinstance(value, torch.Tensor) and isinstance(value.numel(), int):
            bits = 16 if value.is_floating_point() else min(32, 8 * value.element_size())
            if encoding:
                bits = int(encoding[QCOM_QUANT_MAX] - encoding[QCOM_QUANT_MIN]).bit_length()
            total += value.numel() * bits // 8
    return total
