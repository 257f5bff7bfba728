"""All that a compiler may take. Each runtime says which of it it lacks, and the server refuses that."""

from hexforge_toolchain.messages import Json

PRECISIONS = ["fp16", "8a8w", "16a8w", "16a16w", "16a4w", "16a4w_block"]
IO_OPTIONS = ["quantize_io", "int32_io", "channels_last", "pixels"]

_OPTIONS = [
    *("online_prepare", "layer_precisions", "several_graphs", "several_socs"),
    *("performance_mode", "vtcm_mb", "optimization_level", "dlbc", "weight_sharing", "shared_spill_fill"),
    *("slc_allocator", "graph_splitting", "conv_hmx", "fold_relu", "lpai", "direct", "repair", "estimate"),
    "layers",
    *IO_OPTIONS,
]
BACKENDS = ["BACKEND_HTP", "BACKEND_GPU", "BACKEND_LPAI"]


def describe(lacks: dict[str, str]) -> Json:
    """The v1.Compiler, but for its format, of a runtime that lacks these."""
    return {
        "precisions": [name for name in (*PRECISIONS, "prequantized") if name not in lacks],
        "backends": [name for name in BACKENDS if name not in lacks],
        "options": [name for name in _OPTIONS if name not in lacks],
        "lacks": lacks,
    }
