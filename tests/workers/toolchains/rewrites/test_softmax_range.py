"""The ONNX side of a rewrite of ranges. The `.pt2` side is among the range cases."""

import numpy as np
import pytest

from tests.support import onnx_models
from tests.workers.toolchains.workbench import graph, tensor


@pytest.mark.parametrize(
    ("precision", "layers"), [("16a8w", []), ("8a8w", [{"name": "Softmax", "precision": "16a8w"}])]
)
def test_a_softmax_of_faint_scores_is_right_in_16_bits(bench, tmp_path, precision, layers):
    model = onnx_models.save(tmp_path / "m.onnx", "(float[4, 8] x) => (float[4, 8] y)", "a = Neg(x) y = Softmax(a)", {})
    np.savez(tmp_path / "s.npz", x=np.random.default_rng(0).uniform(-0.03, 0.03, (8, 4, 8)))
    faint = graph(model, [tensor("x", 4, 8)], tmp_path / "s.npz")
    done = bench.build(faint, precision, layers)
    assert "softmax_range" in done.repairs
    assert bench.sqnr(done, faint) > 50
    assert bench.sqnr(bench.build(faint, precision, layers, noRepair=True), faint) < 20
