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
    if not (found := version_in(saver)):
        raise RuntimeError(f"{saver} does not name its QNN version")
    return found


def version_in(path: Path) -> str | None:
    """Of the first build's id in a library or a binary."""
    build = re.search(rb"v(\d+\.\d+\.\d+)\.\d{12}", path.read_bytes())
    return build[1].decode() if build else None
