"""What LiteRT cannot take, each with the reason and what to do. It imports nothing slow."""

from hexforge_toolchain.capabilities import IO_OPTIONS, PRECISIONS

_USE_PT2 = "Compile the model from a .pt2."
_LACKS = {
    **dict.fromkeys(
        (*(each for each in PRECISIONS if each != "fp16"), "layer_precisions"),
        "A .tflite keeps its own precision. Quantize it as you convert it, or compile the model from a .pt2 or ONNX.",
    ),
    **dict.fromkeys(IO_OPTIONS, "A .tflite keeps its own inputs and outputs. Choose them as you convert it."),
    **dict.fromkeys(("BACKEND_GPU", "BACKEND_LPAI", "lpai"), f"LiteRT is compiled here for the HTP alone. {_USE_PT2}"),
    "online_prepare": "To prepare on the device, ship the .tflite as it is.",
    "performance_mode": "A .tflite does not store it. The app sets it, in its QualcommOptions.",
    **dict.fromkeys(("several_graphs", "several_socs", "weight_sharing"), "Compile one file for each."),
    **dict.fromkeys(("direct", "dlbc", "slc_allocator", "shared_spill_fill", "graph_splitting"), _USE_PT2),
    **dict.fromkeys(("repair", "estimate", "layers"), f"Only a .pt2 or an ONNX model can be taken apart. {_USE_PT2}"),
}


def lacks() -> dict[str, str]:
    return _LACKS
