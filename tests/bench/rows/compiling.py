"""Whole `hexforge compile -o` calls to a warm service, beside scripts that call the same compilers."""

import json
import os
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from tests.bench import meter
from tests.bench.row import Cost, Row, Trial
from tests.bench.toolchain_environment import ENVIRONMENT, PYTHON, ROOT
from tests.support.service import BIN, Service

ROWS = [
    Row("small", "Small conv net, `fp16`, one SoC", "4x", 4),
    Row("resnet", "ResNet-18, `8a8w`, one SoC", "2x", 2),
    Row("four-socs", "ResNet-18, `8a8w`, four SoCs", "4x", 4),
    Row("one-more-soc", "The same model for one more SoC, later", "5x", 5),
    Row("onnx", "ResNet-18 from ONNX, `fp16`", "0.8x", 0.8),
    Row("cache-hit", "A cache hit on ResNet-18", "100x", 100),
    Row("exported-anew", "The same model exported anew", "20x", 20),
]


@dataclass(frozen=True)
class _Work:
    model: str
    socs: str = "SM8650"
    quantized: bool = True
    # The row that must have run before it. Its peer has no cache, and does that row's work again.
    after: str = ""
    cached: bool = False


_WORK = {
    "small": _Work("small.pt2", quantized=False),
    "resnet": _Work("resnet18.pt2"),
    "four-socs": _Work("four_socs.pt2", "SM8550,SM8650,SM8750,SM8850"),
    "one-more-soc": _Work("resnet18.pt2", "SM8750", after="resnet"),
    "onnx": _Work("resnet18.onnx", quantized=False),
    "cache-hit": _Work("resnet18.pt2", after="resnet", cached=True),
    "exported-anew": _Work("anew.pt2", after="resnet", cached=True),
}
_SAMPLES = "calibration.npz"
_PEERS_SAMPLES = "calibration.kept.npz"


def _ours(service: Service, work: _Work, files: Path, out: Path) -> Cost:
    # The peer takes plain least and greatest values.
    precision = ["8a8w", "--calibration", files / _SAMPLES, "--no-repair"] if work.quantized else ["fp16"]
    command = [
        BIN / "hexforge",
        "compile",
        files / work.model,
        "--soc",
        work.socs,
        "--precision",
        *precision,
        "--no-estimate",
    ]
    if work.cached:
        # The first check of the binary is no part of a hit.
        service.cli(command[1], files / _WORK[work.after].model, *command[3:])
    else:
        # The peer does not check.
        command.append("--no-validate")
    pids = [process.pid for process in service.processes.values()]
    cost, job = meter.run([*command, "-o", out, "--json"], service.environment, pids)
    if any(target.get("cacheHit", False) != work.cached for target in json.loads(job)["targets"]):
        raise SystemExit(f"{work.model} was {'not ' if work.cached else ''}in the cache")
    return cost


def _peer(work: _Work, files: Path, out: Path) -> Cost:
    scripts = ROOT / "tests" / "bench" / "peers"
    if work.model.endswith(".onnx"):
        return meter.run([PYTHON, scripts / "onnx_runtime_script.py", files / work.model, out], ENVIRONMENT)[0]
    command = [PYTHON, scripts / "executorch_script.py", files / work.model, out, work.socs]
    return meter.run([*command, *([files / _PEERS_SAMPLES] if work.quantized else [])], ENVIRONMENT)[0]


def _check_answers(files: Path) -> None:
    pairs = []
    for binary in sorted(files.glob("peer/*/*/*")):
        (ours,) = (files / "ours" / binary.parent.relative_to(files / "peer")).glob(f"*{binary.suffix}")
        pairs += [ours, binary]
    meter.run([sys.executable, "-m", "tests.bench.emulate", *pairs], ENVIRONMENT)
    print(f"{len(pairs) // 2} binaries give the same outputs as the peer's", file=sys.stderr)


def measure(names: set[str], repeats: int, folder: Path) -> Iterator[Trial]:
    needed = names | {_WORK[name].after for name in names}
    chosen = {name: work for name, work in _WORK.items() if name in needed}
    folders = [folder / f"trial{number}" for number in range(repeats)]
    inputs = {files / name for files in folders for work in chosen.values() for name in (work.model, _SAMPLES)}
    meter.run([sys.executable, "-m", "tests.bench.compile_models", *inputs], ENVIRONMENT)
    with Service(folder, farm=None) as service:
        for files in folders:
            peers: dict[str, Cost] = {}
            for name, work in chosen.items():
                # Hexforge's syncs must not wait for what the peer or the export has left unwritten.
                os.sync()
                ours = _ours(service, work, files, files / "ours" / name)
                if not work.after:
                    peers[name] = _peer(work, files, files / "peer" / name)
                if name in names:
                    yield Trial(name, ours, peers[work.after or name])
    _check_answers(folders[0])
