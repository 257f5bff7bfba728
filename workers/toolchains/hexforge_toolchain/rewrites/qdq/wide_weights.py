"""16-bit weights up to 32767  ->  up to 32639"""

from typing import Any

import numpy as np
from onnx import numpy_helper
from onnxruntime.quantization import QuantType

from hexforge_toolchain.rewrites import wide_weights
from hexforge_toolchain.rewrites.driver import Context
from hexforge_toolchain.rewrites.qdq.plan import Plan

REASON = wide_weights.REASON


def applies(plan: Plan, _context: Context) -> bool:
    return any(settings[0].get("quant_type") == QuantType.QInt16 for settings in plan.overrides.values())


def apply(plan: Plan, _context: Context) -> list[Any]:
    stretched = set()
    for tensor in plan.graph.initializer:
        settings, *_ = plan.overrides.get(tensor.name, [{}])
        if settings.get("quant_type") == QuantType.QInt16 and "axis" in settings:
            channels = np.moveaxis(numpy_helper.to_array(tensor), settings["axis"], 0)
            plan.overrides[tensor.name] = [
                settings | {"rmin": np.array(own.min()), "rmax": np.array(own.max() * wide_weights.STRETCH, own.dtype)}
                for own in channels
            ]
            stretched.add(tensor.name)
    return [node for node in plan.graph.node if stretched.intersection(node.input)]
