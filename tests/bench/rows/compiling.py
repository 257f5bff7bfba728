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
    Row("resnet", "ResNet-18, `8a8w`, one SoC", "10x", 10),
    Row("new-weights", "The same graph with new weights", "15x", 15),
    Row("four-socs", "The same for four SoCs", "12x", 12),
    Row("one-more-soc", "One more SoC, later", "20x", 20),
    Row("checked", "ResNet-18, `8a8w`, checked", "6x", 6),
    Row("cache-hit", "A cache hit, with its check", "200x", 200),
    Row("exported-anew", "The same model exported anew, with its check", "20x", 20),
    Row("onnx", "ResNet-18 from ONNX, `fp16`", "1x", 1),
    Row("distilbert", "DistilBERT, `16a8w`", "5x", 5),
    Row("vit", "ViT-B/16, `fp16`", "5x", 5),
]


@dataclass(frozen=True)
class _Work:
    model: str
    socs: str = "SM8650"
    precision: str = "8a8w"
    samples: str = "calibration.npz"
    checked: bool = False
    # The row that must have run before it. Its peer has no cache, and does that row's work again.
    after: str = ""
    cached: bool = False


_WORK = {
    "small": _Work("small.pt2", precision="fp16"),
    "resnet": _Work("resnet18.pt2"),
    "new-weights": _Work("retrained.pt2", after="resnet"),
    "four-socs": _Work("four_socs.pt2", "SM8550,SM8650,SM8750,SM8850"),
    "one-more-soc": _Work("resnet18.pt2", "SM8750", after="resnet"),
    "checked": _Work("checked.pt2", checked=True),
    "cache-hit": _Work("checked.pt2", checked=True, after="checked", cached=True),
    "exported-anew": _Work("anew.pt2", checked=True, after="checked", cached=True),
    "onnx": _Work("resnet18.onnx", precision="fp16"),
    "distilbert": _Work("distilbert.pt2", precision="16a8w", samples="tokens.npz"),
    "vit": _Work("vit.pt2", precision="fp16"),
}


def _ours(service: Service, work: _Work, files: Path, out: Path) -> Cost:
    # The peer repairs, refines and estimates nothing.
    flags: list[object] = ["--soc", work.socs, "--precision", work.precision, "--no-repair", "--no-estimate"]
    flags += ["--calibration", files / work.samples] * (work.precision != "fp16")
    flags += ["--no-validate"] * (not work.checked)
    pids = [process.pid for process in service.processes.values()]
    command = [BIN / "hexforge", "compile", files / work.model, *flags, "-o", out, "--json"]
    cost, printed = meter.run(command, service.environment, pids)
    job = json.loads(printed)
    if any(target.get("cacheHit", False) != work.cached for target in job["targets"]):
        raise SystemExit(f"{work.model} was {'not ' if work.cached else ''}in the cache")
    if not work.after and "for other weights" in service.cli("logs", job["id"]).stdout:
        raise SystemExit(f"{work.model} was no first compile")
    return cost


def _peer(work: _Work, files: Path, out: Path) -> Cost:
    scripts = ROOT / "tests" / "bench" / "peers"
    if work.model.endswith(".onnx"):
        return meter.run([PYTHON, scripts / "onnx_runtime_script.py", files / work.model, out], ENVIRONMENT)[0]
    command = [PYTHON, scripts / "executorch_script.py", files / work.model, out, work.socs, work.precision]
    return meter.run([*command, files / work.samples, *["check"] * work.checked], ENVIRONMENT)[0]


def _check_answers(files: Path) -> None:
    pairs = []
    for binary in sorted(files.glob("peer/*/*/*")):
        # The emulator is slow with transformers, whose two paths same_answers.py compares.
        if binary.parts[-3] in ("distilbert", "vit"):
            continue
        (ours,) = (files / "ours" / binary.parent.relative_to(files / "peer")).glob(f"*{binary.suffix}")
        pairs += [ours, binary]
    if not pairs:
        return
    meter.run([sys.executable, "-m", "tests.bench.emulate", *pairs], ENVIRONMENT)
    print(f"{len(pairs) // 2} binaries give the same outputs as the peer's", file=sys.stderr)


def measure(names: set[str], repeats: int, folder: Path) -> Iterator[Trial]:
    needed = names | {_WORK[name].after for name in names}
    chosen = {name: work for name, work in _WORK.items() if name in needed}
    folders = [folder / f"trial{number}" for number in range(repeats)]
    inputs = {files / name for files in folders for work in chosen.values() for name in (work.model, work.samples)}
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
