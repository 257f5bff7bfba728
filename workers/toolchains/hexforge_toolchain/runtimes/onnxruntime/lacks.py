"""What ONNX Runtime cannot take, each with the reason and what to do. It imports nothing slow."""

_USE_PT2 = "Compile the model from a .pt2."
_LACKS = {
    "BACKEND_GPU": f"ONNX Runtime builds GPU graphs only on a host that has an Adreno. {_USE_PT2}",
    **dict.fromkeys(("BACKEND_LPAI", "lpai"), f"ONNX Runtime's QNN provider has no LPAI backend. {_USE_PT2}"),
    "direct": f"Only ExecuTorch has a runner for the Hexagon itself. {_USE_PT2}",
    "16a4w_block": "ONNX Runtime's quantizer does not write the two-level block scales that the HTP takes. "
    "Use 16a4w, or compile the model from a .pt2.",
    "online_prepare": "An EPContext model is always prepared ahead. To prepare on the device, ship the .onnx.",
    "performance_mode": "An EPContext model does not store it. The app sets it, as htp_performance_mode.",
    **{
        option: f"ONNX Runtime's QNN provider has no option for {option}. {_USE_PT2}"
        for option in ("dlbc", "slc_allocator", "conv_hmx", "fold_relu")
    },
}


def lacks() -> dict[str, str]:
    return _LACKS
