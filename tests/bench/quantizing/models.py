"""Exports each model as a user would, beside its samples. Each function returns the flags that read those."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import timm
import torch
import transformers
from torch import nn

from tests.bench.quantizing import data

_TOKENS = 32
_IMAGENET = ["--mean", "0.485,0.456,0.406", "--std", "0.229,0.224,0.225"]


def _export(folder: Path, module: Any, example: dict[str, Any], *, as_onnx: bool = False) -> None:
    torch.export.save(torch.export.export(module.eval(), (), example), folder / "model.pt2")
    if as_onnx:
        path, arguments = folder / "model.onnx", tuple(example.values())
        torch.onnx.export(module, arguments, path, input_names=list(example), opset_version=17, dynamo=False)


def _pictures(folder: Path, packages: Path, calibration: int, held_out: int) -> list[str]:
    data.save_pictures(packages, folder, calibration, held_out)
    return ["--calibration", str(folder / "calibration"), "--inputs", str(folder / "held_out"), *_IMAGENET]


def _sentences(name: str, folder: Path, packages: Path, held_out: int, prefix: str = "") -> list[str]:
    data.save_sentences(packages, folder, 64, held_out, prefix)
    transformers.AutoTokenizer.from_pretrained(name).save_pretrained(folder)
    files = {"--calibration": "calibration.txt", "--inputs": "held_out.txt", "--tokenizer": "tokenizer.json"}
    return [word for flag, file in files.items() for word in (flag, str(folder / file))]


def _ids(*names: str) -> dict[str, Any]:
    return {name: torch.ones(1, _TOKENS, dtype=torch.int64) for name in names}


def classifier(name: str, folder: Path, packages: Path) -> list[str]:
    module = timm.create_model(f"hf_hub:{name}", pretrained=True)
    _export(folder, module, {"x": torch.randn(1, 3, 224, 224)}, as_onnx=True)
    return _pictures(folder, packages, 64, 100)


def distilbert(name: str, folder: Path, packages: Path) -> list[str]:
    module = transformers.AutoModelForSequenceClassification.from_pretrained(name)
    _export(folder, module, _ids("input_ids", "attention_mask"))
    flags = _sentences(name, folder, packages, 500)
    # For the ways that have no goal. The emulator takes 20 minutes for them all.
    (folder / "fewer.txt").write_text("".join((folder / "held_out.txt").read_text().splitlines(keepends=True)[:100]))
    return flags


def e5(name: str, folder: Path, packages: Path) -> list[str]:
    _export(folder, transformers.AutoModel.from_pretrained(name), _ids("input_ids", "attention_mask", "token_type_ids"))
    return _sentences(name, folder, packages, 16, "query: ")


def dinov2(name: str, folder: Path, packages: Path) -> list[str]:
    _export(folder, transformers.AutoModel.from_pretrained(name), {"pixel_values": torch.randn(1, 3, 224, 224)})
    return _pictures(folder, packages, 9, 3)


def detr(name: str, folder: Path, packages: Path) -> list[str]:
    module = transformers.AutoModelForObjectDetection.from_pretrained(name)
    _export(folder, module, {"pixel_values": torch.randn(1, 3, 256, 256)})
    return _pictures(folder, packages, 9, 3)


def language_model(_name: str, folder: Path, packages: Path) -> list[str]:
    data.save_speeches(packages, folder, 2400)
    texts = ["--calibration", str(folder / "calibration.txt"), "--inputs", str(folder / "held_out.txt")]
    return [*texts, "--context-len", "128", "--max-perplexity-increase", "10"]


class _Detector(nn.Module):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.boxes, self.scores = nn.Conv2d(3, 4, 3, padding=1), nn.Conv2d(3, 6, 3, padding=1)

    def forward(self, input: Any) -> Any:
        return torch.cat([self.boxes(input).sigmoid().flatten(2) * 640, self.scores(input).sigmoid().flatten(2)], 1)


def _spiked() -> Any:
    first, second = nn.Conv2d(3, 16, 3, stride=2), nn.Conv2d(16, 16, 3)
    first.weight.data[0] *= 60
    first.bias.data[0] *= 60
    second.weight.data[:, 0] /= 60
    return nn.Sequential(first, nn.ReLU(), second, nn.ReLU(), nn.Flatten(), nn.Linear(400, 10))


def _made_up(make: Callable[[], Any]) -> Callable[[str, Path, Path], list[str]]:
    def save(_name: str, folder: Path, _packages: Path) -> list[str]:
        torch.manual_seed(0)
        _export(folder, make(), {"input": torch.randn(1, 3, 16, 16)})
        for name in "calibration", "held_out":
            np.save(folder / f"{name}.npy", torch.randn(32, 3, 16, 16).numpy())
        return ["--calibration", str(folder / "calibration.npy"), "--inputs", str(folder / "held_out.npy")]

    return save


boxes_and_scores, spiked_channel = _made_up(_Detector), _made_up(_spiked)
