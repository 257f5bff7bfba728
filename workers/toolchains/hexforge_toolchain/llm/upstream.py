"""The one place that imports ExecuTorch's static-LLM code."""

import contextlib
import importlib.abc
import importlib.machinery
import sys
import types
from collections.abc import Iterator
from typing import Any

# It imports these for downloads, benchmarks, pictures and sound, and a text model's export calls none of them.
_UNCALLED = ("datasets", "lm_eval", "pydot", "torchtune", "transformers")


class _Placeholder(types.ModuleType):
    """A module in which every name is an empty class."""

    def __getattr__(self, name: str) -> type:
        if name.startswith("__"):
            raise AttributeError(name)
        return type(name, (), {})


class _Placeholders(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    def __init__(self, packages: list[str]) -> None:
        self._packages = packages

    def find_spec(self, fullname: str, path: Any = None, target: Any = None) -> importlib.machinery.ModuleSpec | None:
        wanted = fullname.partition(".")[0] in self._packages
        return importlib.machinery.ModuleSpec(fullname, self, is_package=True) if wanted else None

    def create_module(self, spec: importlib.machinery.ModuleSpec) -> types.ModuleType:
        return _Placeholder(spec.name)

    def exec_module(self, module: types.ModuleType) -> None:
        pass


@contextlib.contextmanager
def placeholders(packages: tuple[str, ...]) -> Iterator[None]:
    """Meanwhile, those of `packages` that are not yet loaded import as placeholders. Later imports see no trace."""
    finder = _Placeholders([package for package in packages if package not in sys.modules])
    sys.meta_path.insert(0, finder)
    try:
        yield
    finally:
        sys.meta_path.remove(finder)
        for name in [name for name, module in sys.modules.items() if isinstance(module, _Placeholder)]:
            del sys.modules[name]


# PyTorch's compiler looks for transformers as it loads, and must not find a placeholder.
importlib.import_module("torch._dynamo")

with placeholders(_UNCALLED):
    from executorch.backends.qualcomm._passes.seq_mse import SeqMseModule
    from executorch.examples.models.llama import rope
    from executorch.examples.qualcomm.oss_scripts.llama import SUPPORTED_LLM_MODELS, decoder_constants
    from executorch.examples.qualcomm.oss_scripts.llama import static_llm_quant_recipe as recipes
    from executorch.examples.qualcomm.oss_scripts.llama.dataset.collators import LLMCalibCollator
    from executorch.examples.qualcomm.oss_scripts.llama.wrappers.base_component import Mode, Request
    from executorch.examples.qualcomm.oss_scripts.llama.wrappers.llm_wrappers import HybridTextDecoder, TextDecoder

__all__ = [
    "SUPPORTED_LLM_MODELS",
    "HybridTextDecoder",
    "LLMCalibCollator",
    "Mode",
    "Request",
    "SeqMseModule",
    "TextDecoder",
    "decoder_constants",
    "placeholders",
    "recipes",
    "rope",
]
