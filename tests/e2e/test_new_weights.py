"""A worker runs a graph's passes once for all its weights."""

import io
import json

import pytest
import torch

from tests.common.qnn.models.files import in_folder, unpack, zipped
from tests.support import models

WEIGHTS = "data/weights/model_weights_config.json"


def save(path, width, seed):
    """No other test's model has this graph."""
    layers = models.seeded(lambda: torch.nn.Sequential(torch.nn.Conv2d(3, width, 3), torch.nn.MaxPool2d(3, 2, 1)), seed)
    return models.save(path, layers, (torch.randn(models.CONV_NET_INPUT),))


def compile_(service, model, *flags):
    """Gives the checked context binary, and whether the passes were an earlier step's."""
    out = model.parent / "out"
    job = service.json("compile", model, "--soc", "SM8650", "--no-estimate", "-o", out, *flags)
    assert list(out.glob("*/*passes*")) == []
    return (out / "SM8650" / "forward_0.bin").read_bytes(), "had run already" in service.cli("logs", job["id"]).stdout


@pytest.mark.parametrize("flags", [[], ["--precision", "16a8w", "--calibration", "random"]])
def test_they_give_the_binary_that_a_compile_from_the_start_gives(service, tmp_path, flags):
    first, reused = compile_(service, save(tmp_path / "epoch1.pt2", 13, 1), *flags)
    assert not reused
    retrained = save(tmp_path / "epoch2.pt2", 13, 2)
    later, reused = compile_(service, retrained, *flags)
    assert reused
    assert later != first
    assert compile_(service, retrained, *flags, "--no-cache") == (later, False)


def pickle_a_weight(entries, _seed):
    config = json.loads(entries[WEIGHTS])
    bias = config["config"]["0.bias"]
    path, pickled = f"data/weights/{bias['path_name']}", io.BytesIO()
    torch.save(torch.nn.Parameter(torch.frombuffer(bytearray(entries[path]), dtype=torch.float32)), pickled)
    bias["use_pickle"] = True
    return {**entries, WEIGHTS: json.dumps(config), path: pickled.getvalue()}


def add_an_entry(entries, seed):
    return {**entries, "data/constants/opaque_obj_0": str(seed)}


@pytest.mark.parametrize(
    ("width", "edit", "shares"),
    [(17, lambda entries, _: entries, True), (19, pickle_a_weight, False), (23, add_an_entry, False)],
)
def test_no_model_takes_the_passes_of_one_that_could_have_run_other_code(service, tmp_path, width, edit, shares):
    for seed in 1, 2:
        model = save(tmp_path / "net.pt2", width, seed)
        model.write_bytes(zipped(in_folder(edit(unpack(model.read_bytes()), seed))))
        assert compile_(service, model)[1] == (shares and seed == 2)
