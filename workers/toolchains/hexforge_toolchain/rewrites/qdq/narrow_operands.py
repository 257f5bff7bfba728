"""Conv(16 bits, computed weights of 16 bits)  ->  Conv(16 bits, 8 bits), before HTP v73

The quantizer already gives a layer norm's weight 8 bits, and the provider a matrix product's second operand.
"""

from typing import Any

from onnxruntime.quantization import QuantType

from hexforge_toolchain.rewrites.driver import Context
from hexforge_toolchain.rewrites.qdq.plan import Plan, is_for_older_htp

REASON = "Before v73 an HTP takes only 8 bits for the second factor of a product with 16-bit activations."

applies = is_for_older_htp


def apply(plan: Plan, context: Context) -> list[Any]:
    stored = {tensor.name for tensor in plan.graph.initializer}
    changed = []
    for node in plan.graph.node:
        is_mixed = plan.precisions.get(node.name, context.settings.precision) in ("16a8w", "16a4w")
        if is_mixed and node.op_type == "Conv" and node.input[1] not in stored and node.input[1] not in plan.overrides:
            convert = {"quant_type": QuantType.QUInt8, "recv_nodes": {node.name}}
            plan.overrides[node.input[1]] = [{"quant_type": QuantType.QUInt16, "convert": convert}]
            changed.append(node)
    return changed
