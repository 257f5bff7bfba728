"""Sends a large file up to the real server and down again, and prints the peak memory of each side.

deploy/build hexforge-server transfer_client && python3 tests/bench/transfer.py
"""

import argparse
import filecmp
import json
import os
import random
import re
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

BUILD = Path(__file__).resolve().parents[2] / "build"
GOAL_MIB = 150


def write_source(path: Path, mebibytes: int) -> None:
    block = random.Random(0).randbytes(1 << 20)
    with path.open("wb") as file:
        for index in range(mebibytes):
            file.write(index.to_bytes(8) + block[8:])
        file.flush()
        os.fsync(file.fileno())


@contextmanager
def running_server(config: Path) -> Iterator[int]:
    """Gives its process id once it listens."""
    flags: list[str | Path] = ["--data", config.parent, "--port", "0", "--http-port", "0", "--client-config", config]
    with subprocess.Popen([BUILD / "bin/hexforge-server", *flags]) as server:
        try:
            deadline = time.monotonic() + 60
            while not config.exists():
                if server.poll() is not None or time.monotonic() > deadline:
                    raise SystemExit("the server did not start")
                time.sleep(0.05)
            yield server.pid
        finally:
            server.terminate()


def peak_mib(pid: int) -> float:
    return int(re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[0]) / 1024


def measure(folder: Path, mebibytes: int) -> None:
    source, copy, config = folder / "source", folder / "copy", folder / "data/admin.toml"
    write_source(source, mebibytes)
    with running_server(config) as pid:
        client = json.loads(subprocess.check_output([BUILD / "tests/bin/transfer_client", config, source, copy]))
        server_peak = peak_mib(pid)
    if not filecmp.cmp(source, copy, shallow=False):
        raise SystemExit("the download differs from the upload")

    print(f"{mebibytes} MiB over loopback, on {os.cpu_count()} cores")
    for name, peak in {"server": server_peak, "client": client["peak_kib"] / 1024}.items():
        print(f"  peak memory of the {name}: {peak:.0f} MiB ({'within' if peak < GOAL_MIB else 'OVER'} {GOAL_MIB} MiB)")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--mib", type=int, default=2048, help="the file's size; the disk needs three times as much")
    mebibytes = parser.parse_args().mib
    # The temporary folder may be in memory, where a sync costs nothing.
    with tempfile.TemporaryDirectory(dir=BUILD) as folder:
        measure(Path(folder), mebibytes)


if __name__ == "__main__":
    main()
