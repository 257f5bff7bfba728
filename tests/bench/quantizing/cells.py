"""The models, the ways to quantize them, and how each pair is run."""

import json
import subprocess
from dataclasses import dataclass
from pathlib import Path

from tests.bench import zoo
from tests.support.service import Client

PLAIN, DEFAULT, AUTO, AIMET = "min/max", "default", "auto", "AIMET"
_PEER = Path(__file__).parents[1] / "peers/aimet_script.py"


@dataclass(frozen=True)
class Model:
    key: str
    title: str
    # Its function in `models`, and the name that this takes.
    export: str
    hub_name: str
    # Of the ways that do not search.
    precision: str
    # Those that `auto` is to hold.
    gates: tuple[str, ...] = ()
    soc: str = "SM8650"
    ways: tuple[str, ...] = (PLAIN, DEFAULT, AUTO)


def _classifier(key: str, title: str, name: str) -> Model:
    return Model(key, title, "classifier", name, "8a8w", ("--min-agreement=95",), ways=(PLAIN, DEFAULT, AUTO, AIMET))


_SST2 = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
_25_DB, _ONE_POINT = ("--min-sqnr=25",), ("--max-accuracy-drop=1", "--min-sqnr=15")
MODELS = (
    _classifier("mobilenet", "MobileNetV3-small", "timm/mobilenetv3_small_100.lamb_in1k"),
    _classifier("efficientnet", "EfficientNet-B0", "timm/efficientnet_b0.ra_in1k"),
    Model("distilbert", "DistilBERT, QCM6490", "distilbert", _SST2, "8a8w", _ONE_POINT, "QCM6490"),
    Model("dinov2", "DINOv2-small", "dinov2", "facebook/dinov2-small", "16a8w", _25_DB),
    Model("e5", "e5-small", "e5", "intfloat/e5-small-v2", "16a8w", _25_DB),
    Model("detr", "DETR", "detr", "facebook/detr-resnet-50", "16a8w", _25_DB),
    Model("boxes_and_scores", "Boxes and scores", "boxes_and_scores", "", "8a8w"),
    Model("spiked_channel", "A spiked channel", "spiked_channel", "", "8a8w"),
    Model("smollm2", "SmolLM2-135M", "language_model", "HuggingFaceTB/SmolLM2-135M", "16a8w", ways=(DEFAULT,)),
)


def job_file(folder: Path, model: Model, way: str) -> Path:
    return zoo.job_file(folder, model.key, way.replace("/", "").lower())


def export(folder: Path, model: Model) -> None:
    files = folder / "models" / model.key
    if not (files / "flags.json").exists():
        # It takes ten seconds to import.
        from tests.bench.quantizing import models

        files.mkdir(parents=True, exist_ok=True)
        flags = getattr(models, model.export)(model.hub_name, files, folder / "packages")
        (files / "flags.json").write_text(json.dumps(flags))


def run(service: Client, folder: Path, model: Model, way: str, aimet_python: Path) -> None:
    files, path = folder / "models" / model.key, job_file(folder, model, way)
    flags = [*json.loads((files / "flags.json").read_text()), "--soc", model.soc]
    if way != AUTO and (files / "fewer.txt").exists():
        flags[flags.index("--inputs") + 1] = str(files / "fewer.txt")
    # A job that misses the gate on SQNR would go on to explain that, which is not what is timed.
    flags += model.gates if way == AUTO else ["--min-sqnr=-200"] if model.gates else []
    if model.export == "language_model":
        zoo.submit(service, path, "llm", model.hub_name, *flags, "--precision", model.precision)
    elif way == AIMET:
        if not (files / "aimet/figures.json").exists():
            subprocess.run([aimet_python, _PEER, files], check=True, stdout=subprocess.DEVNULL)
        # The encodings stand for the calibration, which comes first among the flags.
        encodings = ["--encodings", files / "aimet/model.encodings"]
        zoo.submit(service, path, "compile", files / "aimet/model.onnx", *flags[2:], *encodings, "--no-estimate")
    else:
        more = {PLAIN: [model.precision, "--no-repair"], DEFAULT: [model.precision], AUTO: [AUTO]}[way]
        zoo.submit(service, path, "compile", files / "model.pt2", *flags, "--no-estimate", "--precision", *more)
