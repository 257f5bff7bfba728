"""The QNN libraries of this toolchain."""

import functools
import os
import re
import sys
from pathlib import Path


def library(name: str) -> Path:
    """Where the library `name`, such as `QnnHtp`, is or would be."""
    root = Path(os.environ.get("QNN_SDK_ROOT") or Path(sys.prefix) / "qnn")
    return root / "lib" / "x86_64-linux-clang" / f"lib{name}.so"


def has_lpai() -> bool:
    """Only the full SDK does."""
    return library("QnnLpai").exists()


@functools.cache
def version() -> str:
    # The smallest library that carries the build's id.
    saver = library("QnnSaver")
    build = re.search(rb"v(\d+\.\d+\.\d+)\.\d{12}", saver.read_bytes())
    if not build:
        raise RuntimeError(f"{saver} does not name its QNN version")
    return build[1].decode()
