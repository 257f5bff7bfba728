"""`auto`, labels and pictures from Python."""

import numpy as np
import torch
import torch.ao.quantization.fx._decomposed  # Registers the operators of a quantized `.pt2`.
from PIL import Image

from tests.support import mixed_models, models, onnx_models


def test_a_loaders_labels_gate_auto_and_its_recipe_is_taken_back(client, tmp_path):
    module = models.seeded(mixed_models.Fragile, 801)
    x = torch.randn(44, *mixed_models.SHAPE[1:])
    loader = torch.utils.data.DataLoader(torch.utils.data.TensorDataset(x[32:], module(x[32:]).argmax(1)), 5)
    common = {"socs": "SM8650", "calibration": x[:32], "inputs": loader, "max_accuracy_drop": 20}
    job = client.compile(module, x[:1], precision="auto", search_time=60, **common)
    binary, target = job.download(tmp_path)["SM8650"], job["SM8650"]
    assert (target.validation.outputs[0].accuracy.float_percent, target.simulation.samples) == (100, 12)
    assert torch.export.load(binary.with_suffix(".quantized.pt2")).module()(x[:1])[0].shape == (1, 10)
    assert client.compile(module, x[:1], recipe=binary.with_suffix(".recipe.toml"), **common).wait()["SM8650"].cache_hit


def test_pictures_in_folders_named_by_class_have_labels(client, tmp_path):
    for number in range(10):
        (tmp_path / "set" / str(number)).mkdir(parents=True)
        Image.new("RGB", (16, 16), "teal").save(tmp_path / "set" / str(number) / "a.png")
    model = onnx_models.save_conv_net(tmp_path / "m.onnx", 802)
    job = client.compile(model, socs="SM8650", inputs=tmp_path / "set", pictures={"mean": 0.5, "std": np.ones(3)})
    # One picture under each of the ten labels.
    assert job.wait()["SM8650"].validation.outputs[0].accuracy.float_percent == 10
