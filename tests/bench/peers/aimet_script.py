"""Quantizes an ONNX classifier with AIMET, as its guide has an expert do. Run it with a Python that has aimet-onnx.

It equalizes, chooses 8-bit weights by SeqMSE, and gives 16-bit activations to the most sensitive layers until 95% of
the calibration pictures keep their class. FOLDER has model.onnx, calibration/ and held_out/, and gets aimet/.
"""

import json
import sys
import time
from pathlib import Path
from typing import Any

import aimet_onnx
import numpy as np
import onnx
import onnxruntime
from aimet_onnx import cross_layer_equalization, lite_mp, utils
from PIL import Image

Feeds = list[dict[str, Any]]
_MEAN, _STD = np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]], np.float32)
_FOR_WEIGHTS, _FOR_SENSITIVITY = 16, 4


def _pictures(folder: Path) -> Feeds:
    resized = (Image.open(path).resize((224, 224), Image.Resampling.BICUBIC) for path in sorted(folder.iterdir()))
    return [{"x": ((np.asarray(each, np.float32) / 255 - _MEAN) / _STD).transpose(2, 0, 1)[None]} for each in resized]


def _agreement(golden: Any, session: Any, feeds: Feeds) -> float:
    return float(np.mean([golden.run(None, each)[0].argmax() == session.run(None, each)[0].argmax() for each in feeds]))


def main(folder: Path) -> None:
    calibration, held_out = _pictures(folder / "calibration"), _pictures(folder / "held_out")
    start, model = time.monotonic(), onnx.load(folder / "model.onnx")
    golden = onnxruntime.InferenceSession(folder / "model.onnx")
    cross_layer_equalization.equalize_model(model)
    sim = aimet_onnx.QuantizationSimModel(model, config_file="htp_v75")
    aimet_onnx.apply_seq_mse(sim, calibration[:_FOR_WEIGHTS])
    sim.compute_encodings(calibration)
    measure = utils.make_psnr_eval_fn(golden, calibration[:_FOR_SENSITIVITY], 0)
    sensitivity, percent = aimet_onnx.analyze_per_layer_sensitivity(sim, measure), 0
    while percent < 100 and _agreement(golden, sim.session, calibration) < 0.95:
        percent += 20
        lite_mp.flip_layers_to_higher_precision(sim, sensitivity, percent, (aimet_onnx.int8, aimet_onnx.int16))
        sim.compute_encodings(calibration)
    (folder / "aimet").mkdir(exist_ok=True)
    sim.export(str(folder / "aimet"), "model")
    figures = {"seconds": time.monotonic() - start, "percentWidened": percent}
    figures["simulatedAgreement"] = _agreement(golden, sim.session, held_out)
    (folder / "aimet/figures.json").write_text(json.dumps(figures))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
