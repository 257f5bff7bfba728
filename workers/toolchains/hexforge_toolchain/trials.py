"""Finds what a toolchain can do with its QNN, by compiling a small model in every way and running it on the emulator.

`python -m hexforge_toolchain.trials FILE` writes, as JSON and by format, what fails and why. `hexforge setup` keeps
that in the toolchain's folder.
"""

import functools
import json
import os
import re
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from hexforge_toolchain import capabilities, qnn_sdk, tasks, toolchain, trial_models
from hexforge_toolchain.messages import Json

_SOCS = [
    {"name": "SM8650", "id": 57, "htpVersion": 75, "vtcmMb": 8},
    {"name": "SM8550", "id": 43, "htpVersion": 73, "vtcmMb": 8},
]
# What is right has more even at four bits, and what is wrong has about none.
_LEAST_DB = 12
_OPTIONS: dict[str, Json] = {
    **{precision: {"precision": precision} for precision in capabilities.PRECISIONS if precision != "fp16"},
    "online_prepare": {"onlinePrepare": True},
    "quantize_io": {"precision": "8a8w", "quantizeIo": True},
    "channels_last": {"channelsLast": ["x"]},
    "vtcm_mb": {"htp": {"vtcmMb": 4}},
    "optimization_level": {"htp": {"optimizationLevel": 1}},
    "dlbc": {"htp": {"dlbc": True}},
    "shared_spill_fill": {"htp": {"sharedSpillFill": True}},
    "graph_splitting": {"htp": {"graphSplitting": True}},
    "conv_hmx": {"htp": {"convHmx": False}},
    "fold_relu": {"htp": {"foldRelu": False}},
}
_ERROR = re.compile(r"(?:<E>|Error:) +(?!unexpected GraphHtpSettings)(.+)")


class _FailedError(Exception):
    pass


def _step(folder: Path, **task: Json) -> tuple[Json, Path]:
    outputs = Path(tempfile.mkdtemp(dir=folder))
    result = tasks.run(task, folder, outputs, lambda _: None)
    if "failure" in result:
        raise _FailedError(result["failure"].get("summary", ""))
    return result, outputs


def _compile(graph: Json, options: Json, folder: Path, *, names: int = 1, socs: int = 1) -> tuple[Json, Path]:
    if (precision := options.get("precision", "fp16")) not in ("fp16", "prequantized"):
        calibrated = graph | {"calibrationStandIn": "CALIBRATION_STAND_IN_RANDOM"}
        _, outputs = _step(folder, quantize={"graph": calibrated, "precision": precision})
        graph = graph | {"model": str(outputs / f"quantized{Path(graph['model']).suffix}")}
    graphs = [graph | {"name": name} for name in ("forward", "second")[:names]]
    result, outputs = _step(folder, compile={"graphs": graphs, "socs": _SOCS[:socs], "options": options})
    if result["compile"]["fallbacks"] or not result["compile"]["partitions"]:
        raise _FailedError("it leaves the model on the CPU")
    return result["compile"], outputs / result["compile"]["binary"]


def _check(graph: Json, options: Json, folder: Path) -> None:
    report, binary = _compile(graph, options, folder)
    result, golden = _step(folder, reference={"graph": graph, "signature": report["signatures"][0]})
    run = {"binary": str(binary), "format": graph["format"], "graph": "forward", "referenceFolder": str(golden)}
    _, outputs = _step(folder, run={"runs": [run | {"reference": result["reference"] | {"samples": 1}}]})
    (tensor,), wanted = result["reference"]["outputs"], np.fromfile(golden / "golden_0_0.raw", np.float32)
    stored = np.fromfile(outputs / "output_0_0_0.raw", tensor["dtype"]).astype(float)
    error = (stored - int(tensor["zeroPoint"])) * (tensor["scale"] or 1) - wanted
    if not np.linalg.norm(error) < np.linalg.norm(wanted) / 10 ** (_LEAST_DB / 20):
        raise _FailedError("it gives wrong values")


def _why_not(trial: Callable[[Path], object]) -> str:
    """Empty if it passes. It runs in a process of its own, as QNN may crash."""
    with tempfile.TemporaryDirectory() as name:
        log = Path(name) / "log"
        if not (child := os.fork()):
            try:
                output = os.open(log, os.O_CREAT | os.O_WRONLY)
                os.dup2(output, 1)
                os.dup2(output, 2)
                trial(Path(name))
                os._exit(0)
            except Exception as error:
                print(f"Error: {str(error) or 'it fails'}", flush=True)
            finally:
                os._exit(1)
        if not (status := os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])):
            return ""
        found = _ERROR.search(log.read_text(errors="replace"))
        return found[1].strip()[:200] if found and status > 0 else "it crashes"


def _trials(graph: Json, quantized: Json | None) -> Iterator[tuple[str, Callable[[Path], object]]]:
    for name, options in _OPTIONS.items():
        yield name, functools.partial(_check, graph, options)
    if quantized:
        yield "prequantized", functools.partial(_check, quantized, {"precision": "prequantized"})
    # The emulator loads none of these.
    yield "slc_allocator", functools.partial(_compile, graph, {"htp": {"slcAllocator": True}})
    yield "several_graphs", functools.partial(_compile, graph, {}, names=2)
    yield "several_socs", functools.partial(_compile, graph, {}, socs=2)


def find_lacks(folder: Path) -> dict[str, dict[str, str]]:
    """By format, as `toolchain.LACKS` gives them."""
    found = {}
    for key, graph, quantized in trial_models.write(folder):
        if why := _why_not(functools.partial(_check, graph, {})):
            whys = dict.fromkeys(capabilities.BACKENDS, why)
        else:
            known = toolchain.LACKS[key]()
            whys = {name: _why_not(trial) for name, trial in _trials(graph, quantized) if name not in known}
        found[key] = {
            name: f"That failed when QNN {qnn_sdk.version()} was tried: {why.rstrip('.')}. Use another version."
            for name, why in whys.items()
            if why
        }
    return found


def main() -> None:
    tasks.warm()
    with tempfile.TemporaryDirectory() as folder:
        Path(sys.argv[1]).write_text(json.dumps(find_lacks(Path(folder)), indent=1))


if __name__ == "__main__":
    main()
