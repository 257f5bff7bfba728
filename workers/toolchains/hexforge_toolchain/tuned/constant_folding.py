"""Spares dequantizing every weight while quantizing: torchao computes those values, and then drops them."""

from collections.abc import Iterator
from typing import Any

from torchao.quantization.pt2e.constant_fold import ConstantFolder

from hexforge_toolchain.formats.pt2 import nodes
from hexforge_toolchain.tuned.wrapping import Patch, around


def _deduce_value(original: Any, folder: Any, node: Any) -> Any:
    dropped = nodes.operator_name(node).startswith("quantized_decomposed.dequantize_") and folder.is_impure(node)
    return folder.unknown_value if dropped else original(folder, node)


def patches() -> Iterator[Patch]:
    yield around(ConstantFolder, "_deduce_value", _deduce_value)
