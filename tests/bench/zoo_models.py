"""Exports the zoo's models from Hugging Face as a user would, each with calibration samples and one held-out sample."""

import shutil
import subprocess
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import timm
import torch
import transformers
from huggingface_hub import hf_hub_download
from PIL import Image
from scipy import signal
from scipy.io import wavfile
from sklearn.datasets import load_sample_images

TOKENS = 64
# The last is held out. Their lengths differ, so that calibration sees padding.
SENTENCES = [
    "What a film!",
    "The plot drags, the jokes fall flat, and I left before the end.",
    "The train to the coast leaves at a quarter past nine from the second platform.",
    "A warm and clever story about two sisters who inherit a failing bakery, told with such care that even its "
    "slowest scenes are a pleasure to watch, and acted by a cast that plainly loved every minute of it.",
    "Nothing works: the battery died in a day, and nobody answered my letters.",
    "Could you turn the kitchen lights off and set an alarm for six?",
    "It is neither as good as its fans claim nor as bad as the critics say.",
    "I expected little of this small restaurant, but the soup was wonderful and the staff were kind.",
]
_SPEECH_RATE = 16_000


def _save_samples(folder: Path, arrays: Mapping[str, Any]) -> None:
    for name, rows in (("calibration", slice(-1)), ("held_out", slice(-1, None))):
        chosen: dict[str, Any] = {key: np.asarray(array)[rows] for key, array in arrays.items()}
        np.savez(folder / f"{name}.npz", **chosen)


def _save(folder: Path, module: Any, tensors: Mapping[str, Any]) -> None:
    _save_samples(folder, tensors)
    example = {name: tensor[:1].clone() for name, tensor in tensors.items()}
    torch.export.save(torch.export.export(module.eval(), (), example), folder / "model.pt2")


def _photos() -> list[Any]:
    """Crops of scikit-learn's two photos. The held-out one, the flower's middle, is none of the others."""
    temple, flower = (Image.fromarray(pixels) for pixels in load_sample_images().images)
    boxes = [(0, 0, 427, 427), (213, 0, 640, 427), (60, 100, 360, 400)]
    return [photo.crop(box) for photo in (temple, flower) for box in boxes] + [flower.crop((130, 40, 490, 400))]


def _tokens(name: str, kind: str, prefix: str = "") -> Any:
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    texts = [prefix + sentence for sentence in SENTENCES]
    return tokenizer(texts, padding="max_length", max_length=TOKENS, return_tensors=kind)


def _spoken(sentence: str) -> Any:
    with tempfile.NamedTemporaryFile(suffix=".wav") as file:
        subprocess.run(["espeak-ng", "-w", file.name, sentence], check=True)
        rate, wave = wavfile.read(file.name)
    return signal.resample_poly(wave / 2**15, _SPEECH_RATE, rate)


def minilm(name: str, folder: Path) -> None:
    _save_samples(folder, _tokens(name, "np"))
    shutil.copyfile(hf_hub_download(name, "onnx/model.onnx"), folder / "model.onnx")


def distilbert(name: str, folder: Path) -> None:
    tokens = _tokens(name, "pt")
    module = transformers.AutoModelForSequenceClassification.from_pretrained(name)
    _save(folder, module, {key: tokens[key] for key in ("input_ids", "attention_mask")})


def _timm(name: str) -> tuple[Any, Any]:
    module = timm.create_model(f"hf_hub:{name}", pretrained=True)
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(module))
    return module.eval(), torch.stack([transform(photo) for photo in _photos()])


def resnet50(name: str, folder: Path) -> None:
    module, photos = _timm(name)
    _save(folder, module, {"x": photos})


def timm_onnx(name: str, folder: Path) -> None:
    module, photos = _timm(name)
    _save_samples(folder, {"x": photos})
    torch.onnx.export(module, (photos[:1],), folder / "model.onnx", input_names=["x"], opset_version=17, dynamo=False)


def vit(name: str, folder: Path) -> None:
    pixels = transformers.AutoImageProcessor.from_pretrained(name)(_photos(), return_tensors="pt")
    _save(folder, transformers.AutoModelForImageClassification.from_pretrained(name), pixels)


def dinov2(name: str, folder: Path) -> None:
    pixels = transformers.AutoImageProcessor.from_pretrained(name)(_photos(), return_tensors="pt")
    _save(folder, transformers.AutoModel.from_pretrained(name), pixels)


def detr(name: str, folder: Path) -> None:
    """The pictures are wider than high, and padded to a square, so that the mask hides something."""
    processor = transformers.AutoImageProcessor.from_pretrained(
        name, size={"height": 192, "width": 256}, pad_size={"height": 256, "width": 256}
    )
    pixels = processor(_photos(), return_tensors="pt")
    _save(folder, transformers.AutoModelForObjectDetection.from_pretrained(name), pixels)


def e5(name: str, folder: Path) -> None:
    _save(folder, transformers.AutoModel.from_pretrained(name), _tokens(name, "pt", "query: "))


def t5_encoder(name: str, folder: Path) -> None:
    tokens = _tokens(name, "pt", "translate English to German: ")
    module = transformers.T5EncoderModel.from_pretrained(name)
    _save(folder, module, {key: tokens[key] for key in ("input_ids", "attention_mask")})


def wav2vec2(name: str, folder: Path) -> None:
    """This checkpoint was trained without an attention mask, and its extractor gives none."""
    clips = [_spoken(text)[: 2 * _SPEECH_RATE] for text in SENTENCES[-5:]]
    waves = transformers.AutoFeatureExtractor.from_pretrained(name)(
        clips, sampling_rate=_SPEECH_RATE, return_tensors="pt"
    )
    _save(folder, transformers.AutoModelForCTC.from_pretrained(name), waves)


def _spectrograms(name: str, sentences: list[str]) -> Any:
    extractor = transformers.AutoFeatureExtractor.from_pretrained(name)
    features = extractor([_spoken(text) for text in sentences], sampling_rate=_SPEECH_RATE, return_tensors="pt")
    return features["input_features"]


def whisper(name: str, folder: Path) -> None:
    encoder = transformers.WhisperModel.from_pretrained(name).encoder
    _save(folder, encoder, {"input_features": _spectrograms(name, SENTENCES[-5:])})


def whisper_decoder(name: str, folder: Path) -> None:
    """It reads each sentence's tokens, beside what the encoder makes of its sound. An export cannot give a cache."""
    module = transformers.WhisperModel.from_pretrained(name, use_cache=False)
    with torch.no_grad():
        heard = module.encoder(_spectrograms(name, SENTENCES[-2:])).last_hidden_state
    tokens = {key: rows[-2:] for key, rows in _tokens(name, "pt").items()}
    _save(folder, module.decoder, {**tokens, "encoder_hidden_states": heard})
