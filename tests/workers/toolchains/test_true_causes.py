"""Failures whose log blames an innocent node."""

import numpy as np
import torch
from torch import nn

from tests.support import models, onnx_models
from tests.workers.toolchains.workbench import graph, tensor


class UnusedLog(nn.Module):
    def forward(self, x):
        return torch.where(x < 1, x, x.relu().log()) * 2


def test_the_operator_that_gives_infinity_in_calibration_is_named(bench, tmp_path):
    body = "r = Relu(x) l = Log(r) c = Less(x, one) y = Where(c, x, l)"
    for model, operator in [
        (models.save(tmp_path / "m.pt2", UnusedLog(), (torch.randn(32),)), "aten.log.default"),
        (onnx_models.save(tmp_path / "m.onnx", "(float[32] x) => (float[32] y)", body, {"one": np.float32(1)}), "Log"),
    ]:
        failure = bench.quantize(graph(model, [tensor("x", 32)]), "16a8w", no_repair=True).failure
        assert (failure["cause"], failure["operator"]) == ("range_not_finite", operator)


def test_a_model_that_folds_away_has_nothing_to_delegate(bench, tmp_path):
    model = onnx_models.save(tmp_path / "m.onnx", "(float[2, 3] x) => (int64[2] y)", "y = Shape(x)")
    assert bench.compile(graph(model, [tensor("x", 2, 3)])).report["partitions"] == 0


def test_an_opset_that_is_too_old_is_named(bench, tmp_path):
    model = onnx_models.save(tmp_path / "m.onnx", "(bool[4] x) => (bool[4] y)", "y = Not(x)", opset=1)
    assert bench.compile(graph(model, [tensor("x", 4, dtype="bool")])).failure["cause"] == "older_onnx"


def test_other_inputs_are_not_asked_for_where_the_cpu_lacks_an_operator(bench, tmp_path):
    model = onnx_models.save(tmp_path / "m.onnx", "(double[4] x) => (double[4] y)", "y = Acosh(x)")
    assert bench.reference(graph(model, [tensor("x", 4, dtype="float64")])).failure["cause"] == "no_float_reference"


class ConstantNorm(nn.Module):
    def __init__(self):
        super().__init__()
        self.layer, self.norm = nn.Linear(256, 256), nn.LayerNorm(256)

    def forward(self, x):
        return x + self.norm(torch.zeros_like(x) + self.layer(torch.zeros_like(x)))


def test_a_failure_at_a_node_that_reads_only_constants_says_so(bench, tmp_path):
    model = models.save(tmp_path / "m.pt2", models.seeded(ConstantNorm), (torch.randn(1, 100, 256),))
    failure = bench.compile(graph(model, [tensor("x", 1, 100, 256)]), noRepair=True).failure
    assert (failure["cause"], "layer_norm" in failure["operator"]) == ("constant_not_folded", True)


def test_a_failure_at_a_computed_weight_says_so(bench, tmp_path):
    layer = nn.utils.parametrizations.weight_norm(nn.Conv1d(16, 16, 4, padding=2, groups=2), dim=2)
    model = models.save(tmp_path / "m.pt2", nn.Sequential(layer), (torch.randn(1, 16, 20),))
    failure = bench.compile(graph(model, [tensor("input", 1, 16, 20)]), noRepair=True).failure
    assert (failure["cause"], "weight" in failure["summary"]) == ("constant_not_folded", True)
