"""The rewrites of an ONNX `Model`, in order."""

from hexforge_toolchain.formats.onnx import nodes
from hexforge_toolchain.rewrites.driver import Rewrites

# Quantizing converts the model to a newer opset and folds its constants between the two.
BEFORE_FOLDING = Rewrites(
    __name__,
    nodes.source,
    [
        *("local_functions", "control_flow", "definitions", "attention", "recurrence", "constants", "empty_tensors"),
        *("sequences", "float64", "copies", "group_norm", "batch_norm", "layer_norm", "rotary_positions", "gathers"),
        *("scatters", "folded_patches", "extremes", "one_hot", "running_sums", "affine_grids", "padding", "pooling"),
        *("resizing", "einsum", "functions", "reductions", "erf", "integer_powers", "gemm_factors", "variable_clip"),
        *("rms_norm", "high_rank"),
    ],
)
REWRITES = Rewrites(
    __name__,
    nodes.source,
    [
        *("fused_operators", "attention_masks", "triangles", "centered_keys", "unfused_activation"),
        *("padding_value", "channel_prelu", "gemm_bias", "reciprocals", "logarithm_range", "gated_channels"),
        "narrow_table",
    ],
)
