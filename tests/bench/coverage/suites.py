"""The rows of the table, and their cases, which are made once and kept."""

import importlib
import json
from dataclasses import dataclass
from pathlib import Path

from tests.bench.coverage import isolation


@dataclass(frozen=True)
class Suite:
    name: str
    title: str
    # Its cases come from `save(folder, count, seed)` of the module `<source>_cases`.
    source: str
    precision: str = "fp16"
    # Each case is there for its operators.
    of_operators: bool = False


# The slowest cases come first, so that all cores are busy to the end.
SUITES = (
    Suite("text", "Text architectures of transformers", "text"),
    Suite("timm", "Families of timm", "image"),
    Suite("executorch", "ExecuTorch's operator suite", "executorch", of_operators=True),
    Suite("executorch-16a8w", "ExecuTorch's operator suite at `16a8w`", "executorch", "16a8w", of_operators=True),
    Suite("onnx", "ONNX's node tests", "onnx", of_operators=True),
)


@dataclass(frozen=True)
class Case:
    suite: Suite
    model: Path
    operators: list[str]

    @property
    def name(self):
        return f"{self.suite.name}/{self.model.stem}"


def cases(suite, folder, count, seed):
    folder = folder / suite.source
    index = folder / "cases.json"
    if not index.exists():
        folder.mkdir(parents=True, exist_ok=True)
        write_json(index, isolation.call(_make, suite.source, folder, count, seed))
    return [Case(suite, folder / name, operators) for name, operators in json.loads(index.read_text()).items()]


def write_json(path, value):
    """A run that is cut leaves all of it or nothing."""
    partial = path.with_suffix(".partial")
    partial.write_text(json.dumps(value, indent=1))
    partial.replace(path)


def _make(source, folder, count, seed):
    models = importlib.import_module(f"{__package__}.{source}_cases").save(folder, count, seed)
    return {model.name: _operators(model) for model in sorted(models)}


def _operators(model):
    if model.suffix == ".pt2":
        return json.loads(model.with_suffix(".operators.json").read_text())
    import onnx

    return sorted({node.op_type for node in onnx.load(model).graph.node})
