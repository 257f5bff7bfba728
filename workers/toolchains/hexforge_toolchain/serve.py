"""The fork server: imports the toolchain once, then forks a sandboxed process for each step.

The worker runs `python -m hexforge_toolchain.serve LIBRARY` with a socket as descriptor 3. The server never reads a
task: a step finds its request on stdin, and writes `stage TEXT` and `result JSON` lines to its own descriptor 3.
"""

import ctypes
import gc
import json
import os
import socket
import sys
import tempfile
import traceback
from collections.abc import Callable
from pathlib import Path

from hexforge_toolchain import toolchain

_WORKER = 3


def _introduce() -> None:
    """Sends the toolchain's description, and the paths that this Python may still import or run."""
    paths = [*sys.path, sys.executable, os.path.join(sys.base_prefix, "lib")]
    _send(json.dumps(toolchain.describe()), *filter(os.path.exists, paths))


def _send(*fields: str) -> None:
    worker = socket.socket(fileno=_WORKER)
    worker.send(b"\0".join(map(os.fsencode, fields)))
    worker.detach()


def _become_step(library: ctypes.PyDLL) -> None:
    """Returns once for each step, in that step's process."""
    # A collection in a step would otherwise write to, and so copy, every page that it shares with the server.
    gc.freeze()
    ctypes.pythonapi.PyOS_BeforeFork()
    library.hexforge_serve_forks(_WORKER)
    ctypes.pythonapi.PyOS_AfterFork_Child()


def _run_step(run: Callable[..., object]) -> None:
    # A step starts in its temporary folder.
    os.environ["HOME"] = os.environ["TMPDIR"] = tempfile.tempdir = os.getcwd()
    os.set_inheritable(_WORKER, False)
    request = json.load(sys.stdin)
    os.environ["OMP_NUM_THREADS"] = str(request["threads"])
    if torch := sys.modules.get("torch"):
        torch.set_num_threads(request["threads"])
    with open(_WORKER, "w", buffering=1, encoding="utf-8", errors="replace") as report:

        def set_stage(stage: str) -> None:
            report.write(f"stage {' '.join(stage.split())}\n")

        inputs, outputs = Path(request["inputs"]), Path(request["outputs"])
        result = run(request["task"], inputs, outputs, set_stage, again="again" in request)
        report.write(f"result {json.dumps(result, ensure_ascii=False)}\n")


def main() -> None:
    library = ctypes.PyDLL(sys.argv[1])
    _introduce()
    # It takes seconds, in which the worker can already offer the toolchain.
    from hexforge_toolchain import tasks

    tasks.warm()
    _send("warm")
    _become_step(library)
    # A step skips Python's shutdown, which takes a second with these imports.
    try:
        _run_step(tasks.run)
    except BaseException:
        traceback.print_exc()
        os._exit(1)
    os._exit(0)


if __name__ == "__main__":
    main()
