"""Calls functions in forks of one warm process, so that none imports PyTorch anew and a crash ends only its call."""

import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor

from tests.bench import toolchain_environment

_CONTEXT = multiprocessing.get_context("forkserver")
_PRELOADED = ["torch._dynamo", "hexforge_toolchain.runtimes.onnxruntime.provider"]


def prepare():
    """Gives this process's children the toolchain's environment."""
    # transformers would ask the hub for kernels as it imports some models.
    os.environ.update(toolchain_environment.ENVIRONMENT, HF_HUB_OFFLINE="1", OMP_NUM_THREADS="1")
    _CONTEXT.set_forkserver_preload(_PRELOADED)


def call(function, *arguments):
    """Raises what the function raises, or BrokenProcessPool if it crashes."""
    with ProcessPoolExecutor(1, _CONTEXT) as pool:
        return pool.submit(function, *arguments).result()
