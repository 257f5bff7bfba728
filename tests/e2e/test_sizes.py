"""Several sizes of one model in one command."""

import numpy as np
import pytest
import torch

from tests.support import models

SIZES = ["--shape", "ids=1x8", "--shape", "ids=1x32", "--no-estimate"]
GRAPHS = ["forward_1x8", "forward_1x32"]


class Encoder(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.table, self.first, self.second = (
            torch.nn.Embedding(50, 512),
            torch.nn.Linear(512, 512),
            torch.nn.Linear(512, 512),
        )

    def forward(self, ids, mask):
        return self.second(self.first(self.table(ids)).relu()) * mask[..., None]


@pytest.fixture(params=[".pt2", ".onnx"])
def model(request, tmp_path, seed):
    module, path = models.seeded(Encoder, seed), tmp_path / f"encoder{request.param}"
    example = (torch.zeros(1, 16, dtype=torch.int64), torch.ones(1, 16))
    if request.param == ".pt2":
        length = torch.export.Dim("length", max=64)
        return models.save(path, module, example, dynamic_shapes=[{1: length}] * 2)
    axes = {name: {1: "length"} for name in ("ids", "mask")}
    torch.onnx.export(module, example, path, dynamo=False, input_names=list(axes), dynamic_axes=axes)
    return path


def save_samples(path, length):
    np.savez(path, ids=np.random.default_rng(0).integers(0, 50, (12, length)), mask=np.ones((12, length), np.float32))
    return path


def test_each_size_is_a_graph_that_is_checked_and_all_share_their_weights(service, model, tmp_path):
    quantized = ["--precision", "16a8w", "--calibration", save_samples(tmp_path / "c.npz", 32)]
    job = service.json("compile", model, "--soc", "SM8650,SM8450", *SIZES, *quantized, "--int32-io", "-o", tmp_path)
    shared, apart = job["targets"]
    for target in shared, apart:
        signatures = target["report"]["signatures"]
        assert [(each["graph"], each["inputs"][1]["shape"][1]) for each in signatures] == [
            (GRAPHS[0], "8"),
            (GRAPHS[1], "32"),
        ]
        assert [output["graph"] for output in target["validation"]["outputs"] if output["sqnrDb"] > 35] == GRAPHS
        for each in signatures:
            assert service.json("inspect", tmp_path / target["soc"] / each["file"])["notes"] == []
    # The weights are half a megabyte.
    assert int(apart["report"]["sizeBytes"]) - int(shared["report"]["sizeBytes"]) > 400_000
    (payload,) = service.json("inspect", tmp_path / "SM8650" / shared["report"]["binary"])["payloads"]
    assert len(payload["graphs"]) == 2
    assert "weight_sharing_off" in [notice["id"] for notice in apart["notices"]]


def test_a_farm_runs_each_size(service, model):
    (target,) = service.json("compile", model, "--soc", "SM8650", *SIZES, "--on", "emulator")["targets"]
    assert [output["graph"] for output in target["validation"]["outputs"] if output["sqnrDb"] > 50] == GRAPHS


def test_samples_that_are_too_short_for_a_size_are_refused(service, model, tmp_path):
    job = service.json(
        "compile", model, "--soc", "SM8650", *SIZES, "--inputs", save_samples(tmp_path / "c.npz", 8), status=2
    )
    assert {(problem["cause"], "largest size" in problem["fix"]) for problem in job["problems"]} == {
        ("sample_shape", True)
    }


def test_labels_follow_the_rows_that_each_batch_size_keeps(service, tmp_path, seed):
    module, rows = models.seeded(lambda: torch.nn.Linear(8, 5), seed), torch.randn(10, 8)
    model = models.save(
        tmp_path / "n.pt2", module, (rows[:2],), dynamic_shapes=[{0: torch.export.Dim("n", min=1, max=8)}]
    )
    np.savez(tmp_path / "held.npz", input=rows, labels=module(rows).argmax(1))
    flags = ["--shape", "input=1x8", "--shape", "input=4x8", "--inputs", tmp_path / "held.npz", "--no-estimate"]
    (target,) = service.json("compile", model, "--soc", "SM8650", *flags)["targets"]
    assert ["accuracy" in output for output in target["validation"]["outputs"]] == [True, True]


def test_inputs_with_unlike_numbers_of_shapes_are_refused(service, conv_net):
    shapes = [word for shape in ("a=1", "a=2", "a=3", "b=1", "b=2") for word in ("--shape", shape)]
    assert (
        "'b' 2 shapes and another input 3"
        in service.cli("compile", conv_net, "--soc", "SM8650", *shapes, status=2).stderr
    )
