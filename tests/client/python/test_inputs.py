"""Samples and model files, as the client reads them."""

import dataclasses
import json
import random

import numpy as np
import pytest
import torch
from hexforge import InputError, _api, results
from hexforge._inputs import Inputs
from hexforge._language_model import find_files
from hexforge._model_file import read_model_file
from hexforge._samples import collect

from tests.support import models, onnx_models

IMAGES = np.arange(4 * 3 * 2 * 2, dtype=np.float32).reshape(4, 3, 2, 2)
TENSOR = torch.tensor(IMAGES)
EXTERNAL = {"save_as_external_data": True, "size_threshold": 0, "location": "net.data"}


def reused_buffer():
    buffer = np.empty_like(IMAGES[:1])
    for image in IMAGES:
        buffer[0] = image
        yield buffer


@pytest.mark.parametrize(
    "samples",
    [
        IMAGES,
        IMAGES.tolist(),
        (IMAGES,),
        TENSOR.clone().requires_grad_(),
        TENSOR.bfloat16(),
        {"X": IMAGES, "names": ["a", "b", "c", "d"]},
        {"x": [IMAGES[:1], IMAGES[1:]]},
        list(IMAGES),
        [IMAGES[:3], IMAGES[3:]],
        [(image, "a label") for image in TENSOR],
        [{"index": 1, "x": image} for image in TENSOR.split(1)],
        reused_buffer(),
    ],
    ids=lambda samples: type(samples).__name__,
)
def test_samples_in_any_form_give_the_same_array(samples):
    (name, array), *others = collect(samples, {"x": 4}).items()
    assert (name, others) == ("x", [])
    np.testing.assert_array_equal(array, IMAGES)


def test_several_inputs_go_by_place_or_by_their_flattened_names():
    ids, mask = np.arange(4)[None], np.ones((1, 4), bool)
    for sample in ((ids, 0.5, {"mask": mask}), {"extra": {"mask": mask}, "ids": ids}):
        arrays = collect([sample, sample], {"ids": 2, "extra_mask": 2})
        assert [(name, a.shape, a.dtype) for name, a in arrays.items()] == [
            ("ids", (2, 4), np.int64),
            ("extra_mask", (2, 4), bool),
        ]


@pytest.mark.parametrize(
    ("samples", "message"),
    [
        ([IMAGES, IMAGES[:, :, :1]], r"differ in shape \(\(4, 3, 2, 2\), \(4, 3, 1, 2\)\)"),
        (["a.png", "b.png"], "must be numbers"),
        (tuple(IMAGES), "give samples in a list"),
        (object(), "not object"),
    ],
)
def test_samples_that_make_no_array_are_refused(samples, message):
    with pytest.raises(InputError, match=message):
        collect(samples, {"x": 4})


def test_the_inputs_of_both_formats_are_read_without_their_libraries(tmp_path):
    assert read_model_file(models.save_dynamic_conv_net(tmp_path / "net.pt2")).ranks == {"x": 4}
    model = read_model_file(onnx_models.save_conv_net(tmp_path / "net.onnx", batch="n", **EXTERNAL))
    assert (model.ranks, model.external_data) == ({"x": 4}, ["net.data"])


def test_a_damaged_model_is_left_for_the_server_to_explain(tmp_path):
    whole, generator = onnx_models.save_conv_net(tmp_path / "net.onnx", **EXTERNAL).read_bytes(), random.Random(0)
    for size in range(0, len(whole), 7):
        damaged = bytearray(whole[:size] if size % 2 == 0 else whole)
        damaged[size : size + 1] = generator.randbytes(size % 2)
        (tmp_path / "net.onnx").write_bytes(damaged)
        assert Inputs().add_model(tmp_path / "net.onnx")[0][0]["size_bytes"] == len(damaged)


def test_external_data_that_links_out_of_the_models_folder_is_not_uploaded(tmp_path):
    (tmp_path / "model").mkdir()
    model = onnx_models.save_conv_net(tmp_path / "model/net.onnx", **EXTERNAL)
    (tmp_path / "model/net.data").rename(tmp_path / "private")
    (tmp_path / "model/net.data").symlink_to(tmp_path / "private")
    with pytest.raises(InputError, match="link out of its folder"):
        Inputs().add_model(model)


def test_a_language_model_is_its_indexed_weights_or_its_one_checkpoint(tmp_path):
    for name in ("config.json", "tokenizer.json", "a.safetensors", "consolidated.safetensors", "params.json", "m.pth"):
        (tmp_path / name).touch()
    (tmp_path / "model.safetensors.index.json").write_text(json.dumps({"weight_map": {"w": "a.safetensors"}}))
    assert list(find_files(".", tmp_path)) == ["a.safetensors", "config.json", "tokenizer.json"]
    assert list(find_files("m.pth", tmp_path)) == ["checkpoint.pth", "params.json", "tokenizer.json"]


def test_every_result_has_only_fields_that_its_message_has():
    kinds = [kind for kind in vars(results).values() if dataclasses.is_dataclass(kind)]
    assert results.Target in kinds
    for kind in kinds:
        fields = _api.message_class(kind.__name__).DESCRIPTOR.fields_by_name
        assert {field.name for field in dataclasses.fields(kind)} <= set(fields), kind


def test_a_name_on_the_hub_is_taken_from_its_cache(tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    kept, commit, names = tmp_path / "cache/models--lab--tiny", "a" * 40, ["config.json", "model.safetensors"]
    for name in ("refs/main", *(f"snapshots/{commit}/{name}" for name in names)):
        (kept / name).parent.mkdir(parents=True, exist_ok=True)
        (kept / name).write_text(commit)
    assert find_files("lab/tiny", tmp_path)["model.safetensors"] == kept / "snapshots" / commit / "model.safetensors"
    with pytest.raises(InputError, match=r"no folder .*lab/other.*Hugging Face did not give it"):
        find_files("lab/other", tmp_path)


def test_a_second_sample_in_a_tuple_is_not_taken_for_labels():
    ids = np.arange(8).reshape(2, 4)
    with pytest.raises(InputError, match="give samples in a list"):
        collect((ids, ids + 1), {"ids": 2})
    assert collect((ids, ids[:, 0]), {"ids": 2})["labels"].tolist() == [0, 4]


def test_labels_of_one_class_are_kept_but_a_constant_argument_is_no_label():
    x = np.ones((2, 4))
    assert collect({"x": x, "labels": [1, 1]}, {"x": 2})["labels"].tolist() == [1, 1]
    assert collect([(x, np.array([1, 1]))], {"x": 2})["labels"].tolist() == [1, 1]
    assert collect([(x[0], 1), (x[1], 2)], {"x": 2})["labels"].tolist() == [1, 2]
    assert list(collect([(x[0], 1), (x[1], 1)], {"x": 2})) == ["x"]
