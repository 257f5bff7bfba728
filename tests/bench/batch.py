"""Submits a batch of 10,000 cells to the real service, and times a lone job with and without it.

source deploy/paths.sh && "$HEXFORGE_TOOLS_DIR/bin/python" -m tests.bench.batch
"""

import argparse
import itertools
import os
import statistics
import tempfile
import time
from datetime import datetime
from pathlib import Path

from tests.support import onnx_models
from tests.support.service import BIN, Service

SOCS = ["SM8450", "SM8550", "SM8650", "SM8750", "SXR2230P"]
LONE_JOBS = 5
seeds = itertools.count()


def new_model(folder):
    seed = next(seeds)
    return onnx_models.save_conv_net(folder / f"m{seed}.onnx", seed=seed)


def write_suite(folder, models, precisions):
    entries = "".join(f"  - {{name: n{index}, path: {model.name}}}\n" for index, model in enumerate(models))
    (folder / "suite.yaml").write_text(f"socs: {SOCS}\nprecisions: {precisions}\nvalidate: false\nmodels:\n{entries}")
    return folder / "suite.yaml"


def timed(service, *arguments):
    start = time.monotonic()
    result = service.json(*arguments)
    return time.monotonic() - start, result


def lone_jobs(service, folder):
    return [
        timed(service, "compile", new_model(folder), "--soc", "SM8650", "--no-validate", "--no-estimate")[0]
        for _ in range(LONE_JOBS)
    ]


def step_seconds(service, batch):
    jobs = service.json("jobs", "--label", f"batch={batch}", "--state", "succeeded", "--all")["jobs"]
    times = [map(datetime.fromisoformat, (step["startTime"], step["endTime"])) for job in jobs for step in job["steps"]]
    return [(end - start).total_seconds() for start, end in times]


def server_cpu_seconds(service):
    fields = Path(f"/proc/{service.processes['server'].pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def measure_yielding(service, folder, cells):
    alone = lone_jobs(service, folder)
    suite = write_suite(folder, [new_model(folder) for _ in range(cells // len(SOCS) // 2)], ["fp16", "8a8w"])
    with_upload, first = timed(service, "batch", suite, "--no-wait")
    service.cli("batch-cancel", first["batch"]["id"])
    accepted, second = timed(service, "batch", suite, "--no-wait")
    batch = second["batch"]
    print(f"{batch['counts']['total']} cells are accepted in {accepted:.2f} s (goal: 5 s)")
    print(f"  with the upload of their {cells // len(SOCS) // 2} models: {with_upload:.2f} s")
    behind = lone_jobs(service, folder)
    steps = step_seconds(service, batch["id"])
    cancelled, _ = timed(service, "batch-cancel", batch["id"])
    for name, seconds in {"a lone job": alone, "  behind the batch": behind, "  a step of the batch": steps}.items():
        print(f"{name}: median {statistics.median(seconds):.2f} s, longest {max(seconds):.2f} s, of {len(seconds)}")
    print(f"cancelling it: {cancelled:.2f} s")


def measure_cached(service, folder, cells):
    """Every cell is a cache hit, so only the server's own work counts."""
    model = new_model(folder)
    service.cli("compile", model, "--soc", ",".join(SOCS), "--no-validate", "--no-estimate")
    for size in (cells // 10, cells):
        before = server_cpu_seconds(service)
        start = time.monotonic()
        service.cli("batch", write_suite(folder, [model] * (size // len(SOCS)), ["fp16"]))
        cost = 1000 * (server_cpu_seconds(service) - before) / size
        print(f"{size} cached cells: {time.monotonic() - start:.1f} s, and {cost:.2f} ms of the server's CPU for each")
    each = statistics.mean(
        timed(service, "compile", model, "--soc", ",".join(SOCS), "--no-validate", "--no-estimate")[0]
        for _ in range(20)
    )
    print(f"  peer: a loop over `hexforge compile` takes {each * cells / len(SOCS):.0f} s for {cells}, from 20 calls")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cells", type=int, default=10_000)
    cells = parser.parse_args().cells
    # The temporary folder may be in memory, where a sync costs nothing.
    with (
        tempfile.TemporaryDirectory(dir=BIN.parent) as name,
        Service(Path(name), worker=["--slots", 1], farm=None) as service,
    ):
        measure_cached(service, Path(name), cells)
        measure_yielding(service, Path(name), cells)


if __name__ == "__main__":
    main()
