"""Says which of a program's CPU operators a phone's runtime has no kernel for.

A run on the emulator does not show that: the wheel's x86 library adds ExecuTorch's optimized kernels, which have
operators of their own. The Android runners are generated from the lists that are read here.
"""

import functools
import re
from collections.abc import Iterable
from importlib import resources
from typing import Any

import yaml

_PORTABLE = "kernels/portable/functions.yaml"
_QUANTIZED = "kernels/quantized/quantized.yaml"


def executor_runner(*, direct: bool) -> frozenset[str]:
    """qnn_executor_runner's. In direct mode the runtime is a library on the Hexagon, without the portable kernels."""
    least = _built_in() | _listed(_QUANTIZED)
    return least if direct else least | _listed(_PORTABLE)


def llama_runner() -> frozenset[str]:
    """qnn_llama_runner adds only the operator that stands between two shards."""
    return executor_runner(direct=False) | {"llama::fallback.out"}


def missing(plans: Iterable[Any], kernels: frozenset[str]) -> list[str]:
    """`plans` are the methods of a finished program. Names are as the runtime prints them."""
    called = {f"{called.name}.{called.overload}".removesuffix(".") for plan in plans for called in plan.operators}
    return sorted(called - kernels)


@functools.cache
def _listed(path: str) -> frozenset[str]:
    """An entry names one of ATen's operators as `op`, or gives a whole schema as `func`."""
    entries = yaml.load(_read(path), yaml.CSafeLoader)
    names = [(entry.get("op") or entry["func"]).partition("(")[0] for entry in entries]
    return frozenset(name if "::" in name else f"aten::{name}" for name in names)


@functools.cache
def _built_in() -> frozenset[str]:
    """Views and arithmetic on sizes. The core library registers them on every platform, and no file lists them."""
    names = re.findall(rb"(?:aten|executorch_prim)::[\w.]+(?=\0)", _read("lib/libexecutorch.so"))
    return frozenset(name.decode() for name in names)


def _read(path: str) -> bytes:
    return (resources.files("executorch") / path).read_bytes()
