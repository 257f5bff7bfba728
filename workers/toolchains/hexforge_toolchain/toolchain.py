"""Names this installation of the compilers, and says what it can do. It imports none of them."""

import ast
import base64
import functools
import hashlib
import json
import sys
from importlib import metadata
from pathlib import Path

from hexforge_toolchain import capabilities, qnn_sdk
from hexforge_toolchain.messages import Json
from hexforge_toolchain.runtimes.executorch import lacks as executorch
from hexforge_toolchain.runtimes.litert import lacks as litert
from hexforge_toolchain.runtimes.onnxruntime import lacks as onnxruntime

# The formats that `registry` compiles, and those that it converts.
LACKS = {
    "MODEL_FORMAT_PT2": executorch.lacks,
    "MODEL_FORMAT_ONNX": onnxruntime.lacks,
    "MODEL_FORMAT_TFLITE": litert.lacks,
}
_CONVERTS = ["MODEL_FORMAT_TORCHSCRIPT", "MODEL_FORMAT_HUB"]
_SHOWN = ("torch", "executorch", "onnx", "onnxruntime", "ai-edge-litert", "transformers")
# Every package whose code can change a result.
_PACKAGES = (
    *_SHOWN,
    "numpy",
    "pillow",
    "tokenizers",
    "torchao",
    "sympy",
    "flatbuffers",
    "protobuf",
    "onnxruntime-qnn",
    "timm",
)
# The versions whose internals `tuned` knows. Any others compile by upstream's plain path.
TUNED_FOR = {"executorch": "1.6.0", "torch": "2.15.0", "torchao": "0.18.0", "onnxruntime": "1.32.0"}


@functools.cache
def versions() -> dict[str, str]:
    return {"qnn": qnn_sdk.version(), **{package: metadata.version(package) for package in _SHOWN}}


@functools.cache
def is_tuned() -> bool:
    # What follows a plus names a build, such as PyTorch's for the CPU.
    return all(metadata.version(package).partition("+")[0] == version for package, version in TUNED_FOR.items())


def name() -> str:
    """Any leading part of it selects the toolchain too, so what matters most comes first."""
    release = {component: version.partition("+")[0] for component, version in versions().items()}
    # The full SDK can do more than the wheel of the same version, so a job must be able to choose it.
    qnn = release["qnn"] + ("-sdk" if qnn_sdk.has_lpai() else "")
    return f"executorch-{release['executorch']}-qnn-{qnn}-torch-{release['torch']}-ort-{release['onnxruntime']}"


def describe() -> Json:
    """This toolchain as a v1.Toolchain."""
    # What `trials` found. The default toolchain has none, as Hexforge's own tests try that one.
    tried = json.loads(path.read_bytes()) if (path := Path(sys.prefix) / "lacks.json").exists() else {}
    return {
        "name": name(),
        "fingerprint": _fingerprint(),
        "versions": dict(versions()),
        "compilers": [
            {"format": key, **capabilities.describe(tried.get(key, {}) | lacks())} for key, lacks in LACKS.items()
        ],
        "converts": _CONVERTS,
    }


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
    libraries = sorted(qnn_sdk.library("QnnHtp").parent.glob("*.so"))
    return {path: recorded.get((path.resolve(), path.stat().st_size)) or _digest(path) for path in libraries}


def _digest(path: Path) -> str:
    """SHA-256, written as a wheel's record writes it."""
    with path.open("rb") as file:
        return base64.urlsafe_b64encode(hashlib.file_digest(file, "sha256").digest()).decode().rstrip("=")
