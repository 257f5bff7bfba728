"""The rewrites of an ONNX `Model`, in order."""

from hexforge_toolchain.formats.onnx import nodes
from hexforge_toolchain.rewrites.driver import Rewrites

# Quantizing converts the model to a newer opset and folds its constants between the two.
BEFORE_FOLDING = Rewrites(
    __name__,
    nodes.source,
    [
        *("local_functions", "constants", "sequences", "float64", "group_norm", "layer_norm", "rotary_positions"),
        *("padding", "pooling", "resizing", "einsum", "functions", "reductions", "erf", "integer_powers"),
        *("gemm_factors", "variable_clip", "rms_norm", "high_rank"),
    ],
)
REWRITES = Rewrites(__name__, nodes.source, ["fused_operators", "attention_masks", "triangles"])
