"""Does in the fork server what each step would otherwise do first. It needs no model."""

import ctypes
import importlib

from hexforge_toolchain import qnn_sdk, toolchain
from hexforge_toolchain.tuned import shortcuts

# Its libraries start no thread as they load.
_KNOWN_QNN = "2.51.0"


def prepare() -> None:
    # Taking them once imports all that they need.
    with shortcuts.taken():
        importlib.import_module("hexforge_toolchain.tuned.kept_lowering")
    if toolchain.versions()["qnn"] == _KNOWN_QNN and not qnn_sdk.has_lpai():
        for name in ("QnnHtp", "HtpPrepare", "QnnSystem"):
            ctypes.CDLL(str(qnn_sdk.library(name)))
