"""TorchScript, and folders of transformers and timm, which a step converts."""

import json

import hexforge
import numpy as np
import pytest
import timm
import torch
import transformers
from PIL import Image
from safetensors.torch import load_file, save_file

from tests.support import models
from tests.support.python_client import write_descriptors
from tests.support.service import Service

SOC = ["--soc", "SM8650", "--no-estimate"]


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    """Outside the rig, where the Python client can reach it."""
    write_descriptors()
    with Service(tmp_path_factory.mktemp("service"), worker=["--slots", 2]) as service:
        yield service


def client_of(service):
    return hexforge.Client(config=service.data / "client.toml")


class Tagger(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.table, self.head = torch.nn.Embedding(50, 16), torch.nn.Linear(16, 4)

    def forward(self, ids, weights, doubled: bool = True):
        scores = self.head(self.table(ids)) * weights
        if doubled and ids.size(1) > 2:
            scores = scores * 2
        return {"scores": scores, "total": scores.sum(1)}


class Decider(torch.nn.Module):
    def forward(self, x):
        return x * 2 if bool(x.sum() > 0) else x


def kinds(job):
    return [step["kind"].removeprefix("STEP_KIND_") for step in job["steps"]]


def outputs_of(service, binary, folder, **inputs):
    np.savez(folder / "inputs.npz", **inputs)
    with client_of(service) as client:
        return {
            name: each[0] for name, each in client.run(binary, folder / "inputs.npz", on="emulator").outputs().items()
        }


def assert_close(found, wanted):
    assert np.linalg.norm(found - wanted.detach().numpy()) < 0.02 * wanted.norm()


def test_a_traced_model_is_converted_once_and_its_layers_keep_their_names(service, tmp_path, seed):
    torch.jit.trace(models.seeded(models.ConvNet, seed), torch.randn(models.CONV_NET_INPUT)).save(tmp_path / "net.pt")
    command = ["compile", tmp_path / "net.pt", *SOC]
    assert "--shape x=" in service.json(*command, status=2)["problems"][0]["fix"]
    command += ["--shape", "x=1x3x16x16", "--calibration", models.save_conv_net_samples(tmp_path / "c.npz")]
    job = service.json(*command, "--precision", "8a8w", "--layer-precision", "features.2=16a8w")
    (target,) = job["targets"]
    assert (kinds(job).count("CONVERT"), target["report"]["binary"], target["report"]["fallbacks"]) == (
        1,
        "net.pte",
        [],
    )
    assert target["report"]["multiplyAdds"]["16a8w"] == str(32 * 6 * 6 * 16 * 9)


def test_a_scripted_model_gives_what_its_module_gives_under_its_own_names(service, tmp_path, seed):
    module, ids, weights = models.seeded(Tagger, seed), torch.arange(8)[None] * 5, torch.rand(1, 8, 1)
    torch.jit.script(module).save(tmp_path / "tagger.pt")
    command = ["compile", tmp_path / "tagger.pt", *SOC, "--shape", "weights=1x8x1", "--shape"]
    untyped = service.json(*command, "ids=1x8", status=2)["targets"][0]["diagnosis"]
    assert (untyped["cause"], ":int64" in untyped["fix"]) == ("conversion_failed", True)
    service.cli(*command, "ids=1x8:int64", "-o", tmp_path)
    found = outputs_of(service, tmp_path / "SM8650/tagger.pte", tmp_path, weights=weights, ids=ids)
    assert list(found) == ["scores", "total"]
    assert_close(found["scores"], module(ids, weights)["scores"])
    with client_of(service) as client:
        job = client.compile(torch.jit.script(module), (ids, weights), socs="SM8650", estimate=False).wait()
    assert [each.dtype for each in job["SM8650"].report.signatures[0].inputs] == ["int64", "float32"]


def test_a_script_that_branches_on_its_data_is_not_frozen_on_one_branch(service, tmp_path):
    torch.jit.script(Decider()).save(tmp_path / "decider.pt")
    job = service.json("compile", tmp_path / "decider.pt", *SOC, "--shape", "x=1x8", status=1)
    assert job["targets"][0]["diagnosis"]["cause"] == "data_dependent_shape"


def test_a_timm_folder_brings_its_size_and_how_its_pictures_are_normalized(service, tmp_path, seed):
    torch.manual_seed(seed)
    settings = {"input_size": (3, 32, 32), "mean": (0.1, 0.2, 0.3), "std": (0.5, 0.25, 0.4), "crop_pct": 0.8}
    module = timm.create_model("test_resnet", num_classes=10, pretrained_cfg_overlay=settings).eval()
    timm.models._hub.save_for_hf(module, tmp_path / "tiny", safe_serialization=True)
    frame = np.random.default_rng(0).integers(0, 256, (1, 32, 32, 3), np.uint8)
    (tmp_path / "pictures").mkdir()
    Image.fromarray(frame[0]).save(tmp_path / "pictures/one.png")
    flags = ["--pixels", "x", "--channels-last", "x", "--inputs", tmp_path / "pictures", "-o", tmp_path]
    job = service.json("compile", f"hf:{tmp_path / 'tiny'}", *SOC, *flags)
    assert job["compile"]["graphs"][0]["pictures"]["resize"] == 40
    normalized = (torch.tensor(frame) / 255 - torch.tensor(settings["mean"])) / torch.tensor(settings["std"])
    found = outputs_of(service, tmp_path / "SM8650/tiny.pte", tmp_path, x=frame)
    assert_close(found["logits"], module(normalized.permute(0, 3, 1, 2)))
    service.cli("run", tmp_path / "SM8650/tiny.pte", "--model", f"hf:{tmp_path / 'tiny'}", "--on", "emulator")


@pytest.mark.parametrize(
    "unusual",
    [{"include_top": True}, {"image_processor_type": "EfficientNetImageProcessor"}, {"rescale_factor": 1 / 127.5}],
)
def test_a_processor_that_counts_pixels_another_way_lends_no_mean(service, tmp_path, unusual):
    sizes = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1, "intermediate_size": 8}
    transformers.ViTModel(transformers.ViTConfig(image_size=32, **sizes)).save_pretrained(tmp_path)
    settings = {"image_mean": [0.5] * 3, "image_std": [0.25] * 3, "size": 32, **unusual}
    (tmp_path / "preprocessor_config.json").write_text(json.dumps(settings))
    refused = service.cli("compile", f"hf:{tmp_path}", *SOC, "--pixels", "pixel_values", status=2)
    assert "Give --mean and --std" in refused.stdout + refused.stderr


@pytest.fixture
def bert(tmp_path, seed):
    torch.manual_seed(seed)
    sizes = {"hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 32}
    config = transformers.BertConfig(
        vocab_size=60, max_position_embeddings=16, num_labels=5, initializer_range=0.2, **sizes
    )
    module = transformers.BertForSequenceClassification(config).eval()
    module.save_pretrained(tmp_path / "bert")
    return module


def test_a_transformers_folder_gives_logits_under_that_name(service, bert, tmp_path):
    shard = (tmp_path / "bert/model.safetensors").rename(tmp_path / "bert/model-00001-of-00001.safetensors")
    index = {"metadata": {}, "weight_map": dict.fromkeys(load_file(shard), shard.name)}
    (tmp_path / "bert/model.safetensors.index.json").write_text(json.dumps(index))
    with client_of(service) as client:
        binary = client.compile(f"hf:{tmp_path / 'bert'}", socs="SM8650", estimate=False).download(tmp_path)["SM8650"]
    again = service.json("compile", f"hf:{tmp_path / 'bert'}", *SOC)
    assert (binary.name, again["targets"][0]["cacheHit"]) == ("bert.pte", True)
    ids = torch.arange(16)[None] * 3
    inputs = {"input_ids": ids, "attention_mask": (ids < 30).long(), "token_type_ids": (ids > 15).long()}
    assert_close(outputs_of(service, binary, tmp_path, **inputs)["logits"], bert(**inputs).logits)


def test_weights_that_lack_a_layer_are_not_filled_with_random_numbers(service, bert, tmp_path):
    path = tmp_path / "bert/model.safetensors"
    save_file({key: each for key, each in load_file(path).items() if "classifier" not in key}, path, {"format": "pt"})
    diagnosis = service.json("compile", f"hf:{tmp_path / 'bert'}", *SOC, status=2)["targets"][0]["diagnosis"]
    assert (diagnosis["cause"], "classifier.bias" in diagnosis["summary"]) == ("bad_model_file", True)


def test_a_model_of_several_parts_is_refused_before_its_weights_are_sought(service, tmp_path):
    (tmp_path / "config.json").write_text(json.dumps({"model_type": "t5", "is_encoder_decoder": True, "vocab_size": 9}))
    assert "unsupported_architecture" in service.cli("compile", f"hf:{tmp_path}", *SOC, status=2).stderr
