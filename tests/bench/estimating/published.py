"""Qualcomm's own measurements, from the `perf.yaml` files of its package `qai-hub-models`."""

import subprocess
import zipfile
from pathlib import Path

import yaml

VERSION = "0.65.0"
# By our SoC, the device that Qualcomm measures it on.
DEVICES = {
    "SM8450": "Samsung Galaxy S22 5G",
    "SM8550": "QCS8550 (Proxy)",
    "SM8650": "Samsung Galaxy S24",
    "SM8750": "Samsung Galaxy S25",
    "SM8850": "Samsung Galaxy S26",
    "SC8380XP": "Snapdragon X Elite CRD",
    "SC8480XP": "Snapdragon X2 Elite CRD",
    "QCM6490": "Dragonwing RB3 Gen 2 Vision Kit",
    "QCS9100": "Dragonwing IQ-9075 EVK",
}
_PRECISIONS = {"float": "fp16", "w8a8": "8a8w", "w8a16": "16a8w"}


def times(folder: Path, name: str) -> dict[str, dict[str, float]]:
    """By precision and SoC, the milliseconds through ONNX Runtime, where all of the model ran on the NPU."""
    pattern = f"qai_hub_models-{VERSION}-*.whl"
    if not any(folder.glob(pattern)):
        subprocess.run(["pip", "download", "--no-deps", f"qai-hub-models=={VERSION}"], cwd=folder, check=True)
    with zipfile.ZipFile(next(folder.glob(pattern))) as wheel:
        listed = yaml.load(wheel.read(f"qai_hub_models/models/{name}/perf.yaml"), yaml.CSafeLoader)["precisions"]
    found: dict[str, dict[str, float]] = {}
    for theirs in _PRECISIONS.keys() & listed.keys():
        (component,) = listed[theirs]["components"].values()
        for soc, device in DEVICES.items():
            run = component["performance_metrics"].get(device, {}).get("onnx", {})
            if "inference_time_milliseconds" in run and run["layer_counts"].get("npu") == run["layer_counts"]["total"]:
                found.setdefault(_PRECISIONS[theirs], {})[soc] = run["inference_time_milliseconds"]
    return found
