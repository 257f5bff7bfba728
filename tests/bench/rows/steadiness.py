"""Hexforge beside itself: on a longer graph, and on a busy machine. And how soon it starts."""

import contextlib
import os
import signal
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from tests.bench import meter
from tests.bench.row import Cost, Row, Trial
from tests.bench.toolchain_environment import ENVIRONMENT
from tests.support.service import BIN, Client, Service, wait_for

ROWS = [
    Row("long-graph", "3,000 nodes, in CPU time; the peer is 300", "11 times as long", 1 / 11),
    Row("busy", "A checked ResNet-18 with all cores but one busy; the peer is idle", "twice as long", 1 / 2),
    Row("up", "`hexforge up` until ready", "2 s", most_seconds=2),
]
_MODELS = {"long-graph": ("chain3000.pt2", "chain300.pt2"), "busy": ("resnet18.pt2", "calibration.npz")}


def _compile(service: Service, model: Path, *flags: object) -> Cost:
    command = [BIN / "hexforge", "compile", model, "--soc", "SM8650", "--no-cache", "--no-estimate", *flags]
    return meter.run(command, service.environment, [process.pid for process in service.processes.values()])[0]


def _long_graph(service: Service, folder: Path) -> Trial:
    costs = [_compile(service, folder / name, "--no-validate") for name in _MODELS["long-graph"]]
    long, short = (Cost(cost.cpu_seconds, cost.cpu_seconds, cost.peak_bytes) for cost in costs)
    return Trial("long-graph", long, short)


def _busy(service: Service, folder: Path) -> Trial:
    flags = ["--precision", "8a8w", "--calibration", folder / "calibration.npz"]
    idle = _compile(service, folder / "resnet18.pt2", *flags)
    with contextlib.ExitStack() as stack:
        for _ in range(len(os.sched_getaffinity(0)) - 1):
            stack.callback(stack.enter_context(subprocess.Popen(["sha256sum", "/dev/zero"])).kill)
        return Trial("busy", _compile(service, folder / "resnet18.pt2", *flags), idle)


def _up(folder: Path) -> Trial:
    user, start = Client(folder / "data"), time.perf_counter()
    process = user.start_cli("up", "--data", user.data, "--port", 0, "--http-port", 0, "--no-adb")
    try:
        wait_for((user.data / "client.toml").exists, "hexforge up", pause=0.01)
        return Trial("up", Cost(time.perf_counter() - start), None)
    finally:
        process.send_signal(signal.SIGINT)
        user.finish_cli(process)


def measure(names: set[str], repeats: int, folder: Path) -> Iterator[Trial]:
    if "up" in names:
        yield from (_up(folder / f"up{number}") for number in range(repeats))
    if not (models := [folder / model for name in names for model in _MODELS.get(name, ())]):
        return
    meter.run([sys.executable, "-m", "tests.bench.compile_models", *models], ENVIRONMENT)
    with Service(folder, farm=None) as service:
        for name, trial in ("long-graph", _long_graph), ("busy", _busy):
            yield from (trial(service, folder) for _ in range(repeats) if name in names)
