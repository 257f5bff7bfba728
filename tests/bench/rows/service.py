"""The service's own costs: moving files, accepting jobs, handing out steps, and living with a long history."""

import functools
import json
import os
import shutil
import signal
import statistics
import subprocess
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from tests.bench import history, meter
from tests.bench.row import Cost, Row, Trial
from tests.bench.transfer import write_source
from tests.support.service import BIN, Service

_MEBIBYTES = 1024
_SUBMISSIONS = 5_000
# The peer's rate is taken over more calls, so that both sides run for about as long.
_MORE_BARE_CALLS = 5
_STARTS = 500
_CLAIMS = 200
_LISTINGS = 100
_SHORT, _LONG = (1_000, 100), (1_000_000, 100_000)

ROWS = [
    Row("transfer", "Upload and download, 1 GiB", "0.8x", 0.8),
    Row("cached-jobs", f"Submitting {_SUBMISSIONS:,} cached jobs, 64 clients", "0.1x", 0.1),
    Row("start", "From submit to a waiting worker's start, median", "10 ms", most_seconds=0.010),
    Row("start-p99", "The same, 99th percentile", "50 ms", most_seconds=0.050),
    Row("claim", "A claim, with 1,000,000 jobs stored and 100,000 queued", "0.5x", 0.5),
    Row("list", "Three pages of jobs, with as many", "0.5x", 0.5),
]

_PROGRAMS = BIN.parent / "tests" / "bin"
_SUBMITTERS = {"nightly": "SM8650", "release": "SM8750", "vision": "SM8650", "speech": "SM8750"}
_PAGES = [{}, {"state": "STATE_SUCCEEDED"}, {"soc": "SM8650", "submitter": "vision"}]


@dataclass(frozen=True)
class _Seed:
    """A stopped service in which the real worker has compiled a small ONNX model."""

    folder: Path
    # A quantized job that is cached, as JSON.
    job: Path
    ended: list[dict[str, str]]
    model: Path

    def copy(self, folder: Path) -> Service:
        shutil.copytree(self.folder / "data", folder / "data", ignore=shutil.ignore_patterns("*.toml"))
        return Service(folder, worker=None, farm=None)


def _submit_uncached(service: Service, model: Path, *flags: str) -> list[dict[str, str]]:
    command = ("compile", model, "--no-cache", "--no-validate", "--no-estimate", *flags)
    jobs = [service.json(*command, "--soc", soc, "--submitter", name) for name, soc in _SUBMITTERS.items()]
    return [{"id": job["id"], "step": job["steps"][0]["id"]} for job in jobs]


def _apart(function: Callable[..., None], *arguments: object) -> None:
    """In another process: the peak memory of this one counts towards that of each program that it starts."""
    with ProcessPoolExecutor(1) as pool:
        pool.submit(function, *arguments).result()


def _save_inputs(model: Path, samples: Path) -> None:
    import numpy as np

    from tests.support import onnx_models

    onnx_models.save_conv_net(model)
    np.savez(samples, x=np.random.default_rng(0).standard_normal((256, 3, 16, 16), np.float32))


@functools.cache
def _seed(folder: Path) -> _Seed:
    folder.mkdir()
    model = folder / "net.onnx"
    _apart(_save_inputs, model, folder / "samples.npz")
    with Service(folder, farm=None) as service:
        ended = _submit_uncached(service, model)
        quantized = ("--precision", "8a8w", "--calibration", folder / "samples.npz")
        job = service.json("compile", model, "--soc", "SM8650", *quantized)
        service.stop("worker", signal.SIGTERM)
    (folder / "job.json").write_text(json.dumps({"compile": job["compile"]}))
    return _Seed(folder, folder / "job.json", ended, model)


@contextmanager
def _bare_server(folder: Path) -> Iterator[tuple[str, int]]:
    """Gives its address and its process id."""
    with subprocess.Popen([_PROGRAMS / "bare_grpc", "serve", folder], stdout=subprocess.PIPE, text=True) as server:
        try:
            assert server.stdout is not None
            yield server.stdout.readline().strip(), server.pid
        finally:
            server.kill()


def _run(server: int | Service, program: str, *arguments: object) -> tuple[Cost, Any]:
    """What earlier work left unwritten is synced first."""
    os.sync()
    pid = server if isinstance(server, int) else server.processes["server"].pid
    cost, out = meter.run([_PROGRAMS / program, *arguments], os.environ, [pid])
    return cost, json.loads(out)


def _load(service: Service, mode: str, count: int, *arguments: object) -> tuple[Cost, list[float]]:
    return _run(service, "load_client", mode, count, service.data / "client.toml", *arguments)


def _transfers(repeats: int, folder: Path) -> Iterator[Trial]:
    source, scratch = folder / "source", folder / "transfer"
    write_source(source, _MEBIBYTES)
    for _ in range(repeats):
        scratch.mkdir()
        with Service(scratch, worker=None, farm=None) as service:
            ours, parts = _run(service, "transfer_client", service.data / "client.toml", source, scratch / "copy")
        shutil.rmtree(scratch)
        scratch.mkdir()
        with _bare_server(scratch) as (address, pid):
            peer, peer_parts = _run(pid, "bare_grpc", "transfer", address, source, scratch / "copy")
        shutil.rmtree(scratch)
        details = {f"{part}Seconds": parts[part] for part in ("hash", "upload", "download")}
        yield Trial("transfer", ours, peer, details | {f"peer{k.title()}Seconds": v for k, v in peer_parts.items()})
    source.unlink()


def _cached_jobs(repeats: int, folder: Path) -> Iterator[Trial]:
    seed = _seed(folder / "seed")
    with seed.copy(folder / "cached") as service, _bare_server(folder) as (address, pid):
        for _ in range(repeats):
            ours, (seconds,) = _load(service, "cached", _SUBMISSIONS, seed.job)
            peer, (peer_seconds,) = _run(pid, "load_client", "bare", _MORE_BARE_CALLS * _SUBMISSIONS, address)
            peer = Cost(peer_seconds / _MORE_BARE_CALLS, peer.cpu_seconds / _MORE_BARE_CALLS, peer.peak_bytes)
            rates = {"perSecond": _SUBMISSIONS / seconds, "peerPerSecond": _SUBMISSIONS / peer.seconds}
            yield Trial("cached-jobs", replace(ours, seconds=seconds), peer, rates)


def _starts(repeats: int, folder: Path) -> Iterator[Trial]:
    seed = _seed(folder / "seed")
    with seed.copy(folder / "starts") as service:
        for _ in range(repeats):
            cost, times = _load(service, "starts", _STARTS, seed.job, folder / "starts/work")
            yield Trial("start", Cost(statistics.median(times), 0, cost.peak_bytes), None)
            yield Trial("start-p99", Cost(statistics.quantiles(times, n=100)[-1], 0, cost.peak_bytes), None)


def _with_history(seed: _Seed, folder: Path, stored: int, queued: int) -> Service:
    with seed.copy(folder) as service:
        waiting = _submit_uncached(service, seed.model, "--no-wait")
    _apart(history.fill, service.data / "hexforge.db", seed.ended, waiting, stored, queued)
    (service.data / "client.toml").unlink()
    return service


def _backlog(repeats: int, folder: Path) -> Iterator[Trial]:
    seed = _seed(folder / "seed")
    pages = [folder / f"page{number}.json" for number in range(len(_PAGES))]
    for file, page in zip(pages, _PAGES, strict=True):
        file.write_text(json.dumps(page | {"brief": True}))
    with ExitStack() as exits:
        filled = [_with_history(seed, folder / f"history{size[0]}", *size) for size in (_LONG, _SHORT)]
        services = [exits.enter_context(service) for service in filled]
        for _ in range(repeats):
            for row, work in (("claim", ("claims", _CLAIMS)), ("list", ("lists", _LISTINGS, *pages))):
                runs = [_load(service, *work) for service in services]
                long, short = (Cost(statistics.median(times), 0, cost.peak_bytes) for cost, times in runs)
                yield Trial(
                    row, long, short, {"cpuSeconds": runs[0][0].cpu_seconds, "peerCpuSeconds": runs[1][0].cpu_seconds}
                )


_PARTS: list[tuple[set[str], Callable[[int, Path], Iterator[Trial]]]] = [
    ({"transfer"}, _transfers),
    ({"cached-jobs"}, _cached_jobs),
    ({"start", "start-p99"}, _starts),
    ({"claim", "list"}, _backlog),
]


def measure(names: set[str], repeats: int, folder: Path) -> Iterator[Trial]:
    for rows, part in _PARTS:
        if rows & names:
            yield from (trial for trial in part(repeats, folder) if trial.row in names)
