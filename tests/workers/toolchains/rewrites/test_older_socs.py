"""Before v73 an HTP lacks 16 bits in some operators, and v68 has no float."""

import numpy as np
import pytest
import torch
from torch import nn

from tests.support import models
from tests.workers.toolchains.rewrites import onnx_cases
from tests.workers.toolchains.workbench import graph, tensor

SHAPE = (1, 6, 16)
QCM6490 = {"name": "QCM6490", "id": 93, "htpVersion": 68, "vtcmMb": 2}


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.project, self.norm = nn.Linear(16, 16), nn.LayerNorm(16)

    def forward(self, x):
        y = self.project(x)
        return self.norm(x + (y @ y.transpose(1, 2) / 8).softmax(-1) @ x)


def attention_block(folder):
    torch.manual_seed(0)
    np.savez(folder / "s.npz", x=torch.randn(8, *SHAPE))
    path = models.save(folder / "m.pt2", Block().eval(), (torch.randn(SHAPE),))
    return graph(path, [tensor("x", *SHAPE)], folder / "s.npz")


def onnx_model(body, **constants):
    return onnx_cases.Case(onnx_cases.IMAGE, body, constants).saved


@pytest.mark.parametrize(
    ("name", "save"),
    [
        ("narrow_operands", attention_block),
        ("narrow_operands", onnx_model("a = Tanh(x) y = Conv(x, a)")),
        ("float_leftovers", onnx_model("a = AveragePool<kernel_shape = [2, 2]>(x) y = Tanh(a)")),
        ("float_leftovers", onnx_model("c = Greater(x, low) y = Where(c, x, high)", low=0.1, high=3.0)),
        ("float_leftovers", onnx_model("a = LayerNormalization(x, w, w) y = LayerNormalization(a, w, w)", w=(8,))),
    ],
)
def test_a_16_bit_model_is_wholly_on_the_npu_of_v68_only_if_quantized_for_it(bench, tmp_path, name, save):
    model = save(tmp_path)

    def built(**more):
        quantized = bench.quantize(model, "16a8w", **more).succeeded()
        source = {**model, "model": str(quantized.folder / quantized.files[0])}
        return bench.compile(source, socs=[QCM6490], precision="16a8w")

    done = built(htpVersion=68)
    assert (name in done.repairs, done.report["fallbacks"], done.report["partitions"]) == (True, [], 1)
    assert bench.sqnr(done, model) > 30
    plain = built()
    assert "failure" in plain.result or plain.report["fallbacks"]
