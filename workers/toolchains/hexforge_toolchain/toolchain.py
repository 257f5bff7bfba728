"""Names this installation of the compilers, and says what it can do. It imports none of them."""

import ast
import base64
import functools
import hashlib
import os
import re
import sys
from importlib import metadata
from pathlib import Path

from hexforge_toolchain import capabilities
from hexforge_toolchain.messages import Json

_COMPONENTS = ("executorch", "torch", "onnx", "onnxruntime")
# Every package whose code can change a result.
_PACKAGES = (*_COMPONENTS, "onnxruntime-qnn", "torchao", "numpy", "sympy", "protobuf", "flatbuffers", "tokenizers")
# The versions whose internals `tuned` knows. Any others compile by upstream's plain path.
TUNED_FOR = {"executorch": "1.6.0", "torch": "2.15.0", "torchao": "0.18.0", "onnxruntime": "1.32.0"}


def qnn_library(name: str) -> Path:
    """Where the QNN library `name`, such as `QnnHtp`, is or would be."""
    root = Path(os.environ.get("QNN_SDK_ROOT") or Path(sys.prefix) / "qnn")
    return root / "lib" / "x86_64-linux-clang" / f"lib{name}.so"


def has_lpai() -> bool:
    return qnn_library("QnnLpai").exists()


@functools.cache
def versions() -> dict[str, str]:
    return {"qnn": _qnn_version(), **{package: metadata.version(package) for package in _COMPONENTS}}


@functools.cache
def is_tuned() -> bool:
    # What follows a plus names a build, such as PyTorch's for the CPU.
    return all(metadata.version(package).partition("+")[0] == version for package, version in TUNED_FOR.items())


def name() -> str:
    """Any leading part of it selects the toolchain too, so what matters most comes first."""
    release = {component: version.partition("+")[0] for component, version in versions().items()}
    # The full SDK can do more than the wheel of the same version, so a job must be able to choose it.
    qnn = release["qnn"] + ("-sdk" if has_lpai() else "")
    return f"executorch-{release['executorch']}-qnn-{qnn}-torch-{release['torch']}-ort-{release['onnxruntime']}"


def describe() -> Json:
    """This toolchain as a v1.Toolchain."""
    return {
        "name": name(),
        "fingerprint": _fingerprint(),
        "versions": dict(versions()),
        "compilers": capabilities.compilers(lpai=has_lpai()),
    }


def _qnn_version() -> str:
    # The smallest library that carries the build's id.
    library = qnn_library("QnnSaver")
    build = re.search(rb"v(\d+\.\d+\.\d+)\.\d{12}", library.read_bytes())
    if not build:
        raise RuntimeError(f"{library} does not name its QNN version")
    return build[1].decode()


def _fingerprint() -> str:
    parts = [f"{package}=={metadata.version(package)}" for package in _PACKAGES]
    parts += [f"{library.name} {digest}" for library, digest in _library_digests().items()]
    parts.append("tuned" if is_tuned() else "plain")
    package = Path(__file__).parent
    parts += [f"{source.relative_to(package)} {_code(source)}" for source in sorted(package.rglob("*.py"))]
    return hashlib.sha256("\n".join(parts).encode()).hexdigest()


def _code(source: Path) -> str:
    """Without comments, docstrings or layout, so that an edit to those empties no cache."""
    tree = ast.parse(source.read_bytes())
    for node in ast.walk(tree):
        if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef) and ast.get_docstring(node) is not None:
            del node.body[0]
    return ast.dump(tree)


def sources() -> list[str]:
    """The name and digest of each of this package's files, as they are now."""
    package = Path(__file__).parent
    return [f"{source.relative_to(package)} {_digest(source)}" for source in sorted(package.rglob("*.py"))]


def _library_digests() -> dict[Path, str]:
    """Takes a digest from the wheel's record where that holds, since hashing 250 MB would slow every start."""
    recorded = {
        (Path(str(file.locate())).resolve(), file.size): file.hash.value
        for file in metadata.files("onnxruntime-qnn") or []
        if file.hash and file.suffix == ".so"
    }
    libraries = sorted(qnn_library("QnnHtp").parent.glob("*.so"))
    return {path: recorded.get((path.resolve(), path.stat().st_size)) or _digest(path) for path in libraries}


def _digest(path: Path) -> str:
    """SHA-256, written as a wheel's record writes it."""
    with path.open("rb") as file:
        return base64.urlsafe_b64encode(hashlib.file_digest(file, "sha256").digest()).decode().rstrip("=")
