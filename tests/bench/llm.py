"""Measures the CPU time, wall time and peak memory of a language model's export, with one thread a step.

Run it from the root, as `python -m tests.bench.llm WHAT FOLDER`, where WHAT is:
  service  SmolLM2-135M through `hexforge llm`. More flags, such as --validate, go to that command.
  peer     the same export by ExecuTorch's own script, once for each SoC.
  large    a model of Llama 3.2 1B's shape, with random weights, stage by stage. Give it a memory cap.
           --short-search leaves out most of the search for scales.
"""

import argparse
import json
import os
import subprocess
import sys
import time
from dataclasses import dataclass
from datetime import datetime
from operator import itemgetter
from pathlib import Path

from tests.bench import toolchain_environment
from tests.support.service import BIN, Service, descendants

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
PREFILL_LEN, CONTEXT_LEN = "32", "128"
ENVIRONMENT = toolchain_environment.ENVIRONMENT | {"OMP_NUM_THREADS": "1"}


def show(what, cpu, wall, peak_kib):
    print(f"{what:28}{cpu:7.0f} s of CPU{wall:7.0f} s{peak_kib / 2**20:7.2f} GiB", flush=True)


def peer(folder, socs):
    import huggingface_hub

    script = [sys.executable, Path(__file__).with_name("llm_peer.py")]
    model = huggingface_hub.snapshot_download(MODEL, allow_patterns=["*.json", "*.safetensors"])
    subprocess.run([*script, "prepare", model, folder], env=ENVIRONMENT, check=True)
    for soc in socs.split(","):
        flags = ["--soc_model", soc, "--artifact", soc, "--prefill_ar_len", PREFILL_LEN, "--max_seq_len", CONTEXT_LEN]
        start = time.monotonic()
        with (folder / f"{soc}.log").open("w") as log:
            command = [*script, "export", folder, *flags]
            run = subprocess.Popen(command, env=ENVIRONMENT, cwd=folder, stdout=log, stderr=log)
            _, status, usage = os.wait4(run.pid, 0)
        show(f"llama.py {soc}", usage.ru_utime + usage.ru_stime, time.monotonic() - start, usage.ru_maxrss)
        if status:
            sys.exit(f"It failed: see {log.name}.")


@dataclass
class Usage:
    first_seen: float
    # The program that it belongs to.
    owner: str
    last_seen: float = 0
    cpu: float = 0
    peak_kib: int = 0


def sample(owners, usages):
    """Steps are no children of ours, so the kernel's counts for them are read while they live."""
    for owner, process in owners.items():
        for pid in [process.pid, *descendants(process.pid)]:
            try:
                times = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
                peak = Path(f"/proc/{pid}/status").read_text().partition("VmHWM:")[2].split()
            except (FileNotFoundError, ProcessLookupError):
                continue
            usage = usages.setdefault(pid, Usage(time.time(), owner))
            usage.last_seen = time.time()
            usage.cpu = sum(map(int, times)) / os.sysconf("SC_CLK_TCK")
            usage.peak_kib = max(usage.peak_kib, int(peak[0]) if peak else 0)


def show_usages(what, usages, wall):
    show(what, sum(usage.cpu for usage in usages), wall, max((usage.peak_kib for usage in usages), default=0))


def show_steps(steps, usages):
    """A process belongs to the first step to end that ran for all its life."""
    for step in sorted(
        (step for step in steps if "startTime" in step and "endTime" in step), key=itemgetter("endTime")
    ):
        begun, ended = (datetime.fromisoformat(step[edge]).timestamp() for edge in ("startTime", "endTime"))
        owner = "farm" if step["kind"] == "STEP_KIND_RUN" else "worker"
        own = [one for one in usages if one.owner == owner and begun <= one.first_seen and one.last_seen <= ended]
        usages = [one for one in usages if one not in own]
        show_usages(f"{step['kind'].removeprefix('STEP_KIND_').lower()} {step['pool']}", own, ended - begun)


def export(folder, flags):
    # With a slot for each core, a step has one thread.
    with Service(folder, worker=["--slots", len(os.sched_getaffinity(0)), "--step-memory", "8G"]) as service:
        command = [BIN / "hexforge", "llm", MODEL, "--prefill-len", PREFILL_LEN, "--context-len", CONTEXT_LEN, *flags]
        usages, start = {}, time.monotonic()
        sample(service.processes, usages)
        with (folder / "job.json").open("w") as result:
            cli = subprocess.Popen([*command, "-o", folder / "out", "--json"], env=service.environment, stdout=result)
            while cli.poll() is None:
                sample(service.processes | {"cli": cli}, usages)
                time.sleep(1)
        wall = time.monotonic() - start
    show_steps(json.loads((folder / "job.json").read_text())["steps"], list(usages.values()))
    for owner in "server", "cli":
        show_usages(owner, [usage for usage in usages.values() if usage.owner == owner], wall)
    show_usages("in all", usages.values(), wall)
    sys.exit(cli.returncode)


def large(folder, flags):
    for step in "model", "calibrated", "compiled":
        command = [sys.executable, Path(__file__).with_name("llm_large.py"), step, folder, *flags]
        # As a worker runs its steps.
        subprocess.run(command, env=ENVIRONMENT | {"GLIBC_TUNABLES": "glibc.malloc.hugetlb=1"}, check=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("what", choices=["service", "peer", "large"])
    parser.add_argument("folder", type=lambda name: Path(name).resolve())
    parser.add_argument("--soc", default="SM8650,SXR2230P")
    flags, more = parser.parse_known_args()
    flags.folder.mkdir(parents=True, exist_ok=True)
    if flags.what == "peer":
        peer(flags.folder, flags.soc)
    elif flags.what == "large":
        large(flags.folder, more)
    else:
        export(flags.folder, ["--soc", flags.soc, *more])


if __name__ == "__main__":
    main()
