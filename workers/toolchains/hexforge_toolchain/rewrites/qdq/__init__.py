"""The rewrites of how an ONNX model is to be quantized. They get a `plan.Plan`."""

from hexforge_toolchain.formats.onnx import nodes
from hexforge_toolchain.rewrites.driver import Rewrites

PLAN_REWRITES = Rewrites(__name__, nodes.source, ["joined_output", "float_leftovers", "narrow_operands"])
# Those that need the weights and ranges as refining leaves them.
AFTER_REFINING = Rewrites(__name__, nodes.source, ["wide_weights", "softmax_range"])
