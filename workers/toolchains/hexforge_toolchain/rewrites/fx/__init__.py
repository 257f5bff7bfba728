"""The rewrites of a module from `ExportedProgram.module`, in order. `applies` is also shown the program itself."""

from hexforge_toolchain.formats.pt2 import lineage, nodes
from hexforge_toolchain.rewrites.driver import Rewrites

REWRITES = Rewrites(
    __name__,
    nodes.source,
    [
        "attention_masks",
        # The rest see constants as stored tensors.
        "folded_constants",
        "float64",
        "several_indices",
        "boolean_not",
        "uint8_to_float",
        "high_rank",
        "repeated_heads",
        "padding_mode",
        "padding_value",
        "uniform_border",
        "baddbmm",
        "resize",
        # It leaves padding and dilation to the next two.
        "max_pool3d",
        "padded_max_pool",
        "dilated_max_pool",
        "adaptive_max_pool",
        "partial_average_pool",
        "adaptive_average_pool",
        "channel_prelu",
        "softplus",
        "lone_batch_norm",
        "plain_layer_norm",
        "rms_norm",
        "flat_rms_norm",
        "scaled_vector_norm",
        "scaled_sum",
        "untaken_branch",
    ],
    lineage.name,
)
# Those of a module that has been calibrated, and is about to be quantized.
AFTER_CALIBRATION = Rewrites(__name__, nodes.source, ["logarithm_range", "integer_cast_range"], lineage.name)
REWRITES.add_unlisted(__name__, AFTER_CALIBRATION)
