"""What only has the operators of an RMS norm is not compiled as one."""

import pytest
import torch
from torch import nn
from torch.nn import functional

from tests.workers.toolchains.rewrites.fx_cases import Case
from tests.workers.toolchains.rewrites.test_fx_rewrites import outcome, saved


class Stored(nn.Module):
    def __init__(self):
        super().__init__()
        self.weight = nn.Parameter(torch.ones(16))
        self.register_buffer("epsilon", torch.tensor(0.1))


def inverse_root(squares, epsilon=0.1):
    return (squares.mean(-1, keepdim=True) + epsilon).rsqrt()


def norm(x):
    return x * inverse_root(x.pow(2))


LOOKALIKES = {
    "gate": lambda x, own: own.weight * (norm(x) * x.sigmoid()),
    "activation": lambda x, own: own.weight * functional.silu(norm(x)),
    "factor": lambda x, own: own.weight * (norm(x) * 3),
    "other_tensor": lambda x, own: own.weight * (x.tanh() * inverse_root(x.pow(2))),
    "other_power": lambda x, own: own.weight * (x * inverse_root(x.pow(4))),
    "other_product": lambda x, own: own.weight * (x * inverse_root(x * x.tanh())),
    "stored_epsilon": lambda x, own: own.weight * (x * inverse_root(x.pow(2), own.epsilon)),
    "computed_epsilon": lambda x, own: own.weight * (x * inverse_root(x.pow(2), x[..., :1].sigmoid())),
}


@pytest.mark.parametrize("precision", ["fp16", "16a8w"])
@pytest.mark.parametrize("name", LOOKALIKES)
def test_a_lookalike_computes_what_it_says(bench, tmp_path, name, precision):
    module, samples, task_graph = saved(Case(LOOKALIKES[name], (1, 4, 16), (Stored,)), tmp_path)
    done = bench.build(task_graph, precision)
    assert outcome(done, module, samples) == "right"
    assert "plain_path" not in done.notices


@pytest.mark.parametrize("square", [lambda x: x.pow(2), lambda x: x * x])
def test_a_true_norm_is_still_one_operator_with_room_for_squares_beyond_fp16(bench, tmp_path, square):
    def function(x, own):
        return own.weight * (x.float() * inverse_root(square(x.float()))).to(x.dtype)

    module, samples, task_graph = saved(Case(function, lambda: torch.randn(1, 4, 16) * 1000, (Stored,)), tmp_path)
    assert outcome(bench.compile(task_graph, noRepair=True), module, samples) == "right"
