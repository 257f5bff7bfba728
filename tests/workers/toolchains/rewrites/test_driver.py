"""What the report says of rewrites, and turning them off."""

import numpy as np
import pytest
import torch
from torch import nn

from tests.support import models, onnx_models
from tests.workers.toolchains.workbench import graph, tensor

ROW = [tensor("x", 1, 8)]
BUILDS = pytest.mark.parametrize(("suffix", "precision"), [(s, p) for s in (".pt2", ".onnx") for p in ("fp16", "8a8w")])


class Masked(nn.Module):
    def forward(self, x):
        return x.masked_fill(x > 1, -1e9).softmax(-1)


def masked(folder, suffix):
    if suffix == ".pt2":
        return graph(models.save(folder / "m.pt2", Masked(), (torch.randn(1, 8),)), ROW, name="scores")
    body = 'hidden = Greater(x, one) ["masked_fill"] kept = Where(hidden, fill, x) y = Softmax(kept)'
    weights = {"one": np.float32(1), "fill": np.float32(-1e9)}
    model = onnx_models.save(folder / "m.onnx", "(float[1, 8] x) => (float[1, 8] y)", body, weights)
    return graph(model, ROW, name="scores")


@BUILDS
def test_the_report_lists_a_rewrite_whichever_step_made_it(bench, tmp_path, suffix, precision):
    (repair,) = bench.build(masked(tmp_path, suffix), precision).report["repairs"]
    assert (repair["name"], repair["graph"]) == ("attention_masks", "scores")
    assert (repair["count"], repair["nodes"]) == (1, ["masked_fill"])
    assert "attention mask" in repair["reason"]
    assert ("test_driver.py:" in repair["source"]) == (suffix == ".pt2")


@BUILDS
def test_no_repair_leaves_the_model_as_it_is(bench, tmp_path, capsys, suffix, precision):
    assert bench.build(masked(tmp_path, suffix), precision, noRepair=True).report["repairs"] == []
    assert "Attention masks" not in capsys.readouterr().out


def test_a_users_file_beside_a_float_model_is_not_taken_for_repairs(bench, tmp_path):
    (tmp_path / "report.json").write_text("weights")
    assert bench.compile(graph(onnx_models.save_conv_net(tmp_path / "m.onnx"))).report["repairs"] == []
