"""The rewrites of a module from `ExportedProgram.module`, in order. `applies` is also shown the program itself."""

from hexforge_toolchain.formats.pt2 import lineage, nodes
from hexforge_toolchain.rewrites.driver import Rewrites

REWRITES = Rewrites(
    __name__,
    nodes.source,
    [
        # The rest do not look inside a branch, and a mask may pass through an einsum.
        *("both_branches", "einsum", "attention_masks", "sorted_experts"),
        # The rest see constants as stored tensors.
        *("folded_constants", "float64", "complex_numbers"),
        # The first leaves its writes to the second.
        *("scatters", "written_views"),
        *("several_indices", "cast_to_boolean", "boolean_not"),
        # The last joins the reshapes that the others leave.
        *("uint8_to_float", "fewer_axes", "triangles", "high_rank"),
        *("repeated_heads", "padding_mode", "padding_value", "uniform_border", "baddbmm", "resize"),
        # The first leaves strides, padding and dilation to the next three.
        *("max_pool3d", "default_stride", "padded_max_pool", "dilated_max_pool", "adaptive_max_pool", "pool_places"),
        *("partial_average_pool", "adaptive_average_pool", "uncounted_padding", "transposed_convolution"),
        *("depthwise_conv3d", "channel_prelu", "softplus", "erf", "rounded_decimals", "embedding_bag", "recurrence"),
        *("lone_batch_norm", "long_group_norm", "plain_layer_norm", "rms_norm", "flat_rms_norm", "scaled_vector_norm"),
        # The first does not follow the sums that the second makes.
        *("centered_keys", "scaled_sum", "untaken_branch", "boolean_slices"),
        *("median", "moved_places", "top_scores", "empty_tensors", "written_rows", "unfused_activation"),
        *("narrow_table", "gated_channels", "joined_output"),
    ],
    lineage.name,
)
# Those of a module that has been calibrated, and is about to be quantized.
AFTER_CALIBRATION = Rewrites(
    __name__, nodes.source, ["logarithm_range", "softmax_range", "integer_cast_range", "wide_weights"], lineage.name
)
