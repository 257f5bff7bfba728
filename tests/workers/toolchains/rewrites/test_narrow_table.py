"""Embeddings as narrow as a recommender's."""

import numpy as np
import pytest
import torch

from tests.support import models, onnx_models
from tests.workers.toolchains.workbench import graph, tensor


def lookup(folder, suffix, rows, width):
    random = np.random.default_rng(0)
    table = random.standard_normal((rows, width), np.float32)
    np.savez(folder / "s.npz", input=random.integers(rows - 20, rows, size=(8, 1, 128)))
    if suffix == "pt2":
        module = torch.nn.Sequential(torch.nn.Embedding.from_pretrained(torch.from_numpy(table)), torch.nn.Tanh())
        model = models.save(folder / "m.pt2", module, (torch.zeros(1, 128, dtype=torch.int64),))
    else:
        signature = f"(int64[1, 128] input) => (float[1, 128, {width}] y)"
        model = onnx_models.save(folder / "m.onnx", signature, "a = Gather(t, input) y = Tanh(a)", {"t": table})
    return graph(model, [tensor("input", 1, 128, dtype="int64")], folder / "s.npz")


@pytest.mark.parametrize("suffix", ["pt2", "onnx"])
@pytest.mark.parametrize(("rows", "width"), [(20, 4), (20, 8), (20, 16), (3000, 16)])
def test_a_narrow_table_gives_the_right_rows_in_16_bits(bench, tmp_path, suffix, rows, width):
    model = lookup(tmp_path, suffix, rows, width)
    done = bench.build(model, "16a8w")
    assert ("narrow_table" in done.repairs, done.report["fallbacks"]) == (True, [])
    assert bench.sqnr(done, model) > 60
    assert bench.sqnr(bench.build(model, "16a8w", noRepair=True), model) < 30
