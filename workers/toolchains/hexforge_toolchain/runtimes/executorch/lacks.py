"""What ExecuTorch cannot take, each with the reason and what to do. It imports nothing slow."""

from hexforge_toolchain import qnn_sdk

_LACKS = {
    "optimization_level": "ExecuTorch's compile spec has no such field: it always compiles at level 3. "
    "Leave it unset, or compile the model from ONNX.",
}
_INSTALL_SDK = "Download Qualcomm's full QAIRT SDK (2.39 or later), and run `hexforge setup --qnn FOLDER`."
_LACKS_WITHOUT_LPAI = {
    **dict.fromkeys(("BACKEND_LPAI", "lpai"), f"This toolchain has no libQnnLpai.so. {_INSTALL_SDK}"),
    "direct": f"This toolchain has none of QNN's libraries for the Hexagon itself. {_INSTALL_SDK}",
}


def lacks() -> dict[str, str]:
    return _LACKS if qnn_sdk.has_lpai() else _LACKS | _LACKS_WITHOUT_LPAI
