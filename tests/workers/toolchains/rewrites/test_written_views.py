"""A write through a view reaches every other view of that tensor, also in a quantized model."""

import random

import pytest
import torch
from hexforge_toolchain.rewrites.fx import written_views
from torch import nn

from tests.workers.toolchains.rewrites.fx_cases import Case, Function, layer
from tests.workers.toolchains.rewrites.test_fx_rewrites import context, outcome, saved

SQUARE = (2, 4, 4)


def boxes(x):
    """As YOLO decodes them."""
    y = x.sigmoid()
    y[..., :2] = (y[..., :2] * 2 - 0.5) * 8
    y[..., 2:3] = (y[..., 2:3] * 2) ** 2
    return y


def canvas(x):
    y = x.new_zeros(2, 8, 8)
    y[:, 1:5, 2:6] += x
    y[:, 3:7, 3:7] += x.tanh()
    return y


def writing(write):
    def function(x):
        y = x.tanh()
        write(y, x)
        return y + 1

    return function


def earlier_view(x):
    y = x.tanh()
    turned = y.transpose(1, 2)
    y.add_(x)
    return turned * 2


WRITES = {
    "boxes": boxes,
    "canvas": canvas,
    "earlier_view": earlier_view,
    "row": writing(lambda y, x: y[:, 1].copy_(x[:, 2] * 2)),
    "number": writing(lambda y, _: y[..., 1:3].fill_(3)),
    "chunk": writing(lambda y, _: y.chunk(2, 1)[1].mul_(3)),
    "flat": writing(lambda y, x: y.view(-1).add_(x.flatten())),
    "transposed": writing(lambda y, x: y.transpose(1, 2).add_(x)),
    "every_second": writing(lambda y, x: y[..., ::2].copy_(x[..., 1::2])),
    "power": writing(lambda y, _: y[..., :2].pow_(2)),
    "diagonal": writing(lambda y, _: y.diagonal(0, 1, 2).add_(2)),
}


@pytest.mark.parametrize("name", WRITES)
def test_a_quantized_binary_keeps_a_write(bench, tmp_path, name):
    module, samples, task_graph = saved(Case(WRITES[name], SQUARE), tmp_path)
    done = bench.build(task_graph, "16a8w")
    assert (outcome(done, module, samples), "written_views" in done.repairs) == ("right", True)


@pytest.mark.parametrize("name", WRITES)
def test_so_does_one_of_a_model_that_was_decomposed_before_it_was_saved(bench, tmp_path, name):
    module, samples, task_graph = saved(Case(WRITES[name], SQUARE), tmp_path)
    torch.export.save(torch.export.export(module, (samples[0],)).run_decompositions(), task_graph["model"])
    assert outcome(bench.build(task_graph, "16a8w"), module, samples) == "right"


@pytest.mark.parametrize("name", WRITES)
def test_so_does_one_of_a_model_that_runs_without_gradients(bench, tmp_path, name):
    module, samples, task_graph = saved(Case(torch.no_grad()(WRITES[name]), SQUARE), tmp_path)
    assert outcome(bench.build(task_graph, "16a8w"), module, samples) == "right"


def test_a_comparison_in_place_keeps_the_tensors_type(bench, tmp_path):
    module, samples, task_graph = saved(Case(writing(lambda y, _: y[..., :2].gt_(0)), SQUARE), tmp_path)
    assert outcome(bench.build(task_graph, "16a8w"), module, samples) in ("right", "on the CPU")


def test_the_vendor_loses_it(bench, tmp_path):
    module, samples, task_graph = saved(Case(boxes, SQUARE), tmp_path)
    assert outcome(bench.build(task_graph, "16a8w", noRepair=True), module, samples) == "wrong"


class Window(nn.Module):
    """The last four inputs, as a streaming model keeps them."""

    def __init__(self):
        super().__init__()
        self.register_buffer("seen", torch.full((4, 4), 0.5))

    def forward(self, x):
        self.seen[:-1] = self.seen[1:].clone()
        self.seen[-1] = x
        return self.seen * 2


class Average(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("mean", torch.full((4,), 2.0))

    def forward(self, x):
        self.mean.mul_(0.5).add_(x)
        return self.mean * x


class Previous(Average):
    def forward(self, x):
        y = self.mean + x
        self.mean.copy_(x)
        return y


class Ring(Window):
    def __init__(self):
        super().__init__()
        self.register_buffer("place", torch.zeros(1, dtype=torch.int64))

    def forward(self, x):
        self.seen[self.place] = x[None]
        self.place += 1
        self.place %= 4
        return self.seen + x


class Clock(Average):
    def forward(self, x):
        self.mean += 1
        return self.mean * x


class Scratch(Average):
    def forward(self, x):
        self.mean.zero_()
        self.mean[:2] = x[2:]
        return self.mean + x


class Overwritten(Average):
    def forward(self, x):
        self.mean.copy_(x.tanh())
        return self.mean + x


@pytest.mark.parametrize("model", [Window, Average, Previous, Ring, Clock, Scratch, Overwritten])
def test_a_quantized_binary_carries_its_state_from_the_models_own_start(bench, tmp_path, model):
    *_, task_graph = saved(layer(model, (4,)), tmp_path)
    assert bench.sqnr(bench.build(task_graph, "16a8w"), task_graph) > 40


VIEWS = [
    lambda t: t,
    lambda t: t[..., 1:] if t.shape[-1] > 1 else t,
    lambda t: t[:1],
    lambda t: t[..., ::2],
    lambda t: t[-1] if t.dim() > 1 else t,
    lambda t: t.transpose(0, -1),
    lambda t: t.movedim(0, -1),
    lambda t: t.unsqueeze(1),
    lambda t: t.chunk(2, -1)[-1],
    lambda t: t.unbind()[0] if t.dim() > 1 else t,
    lambda t: t.diagonal() if t.dim() > 1 else t,
    lambda t: t.reshape(-1),
    lambda t: t.contiguous(),
    lambda t: t.detach(),
    lambda t: t * 2,
]
UPDATES = [
    lambda t, _: t.mul_(1.5),
    lambda t, _: t.relu_(),
    lambda t, _: t.zero_(),
    lambda t, _: t.pow_(2),
    lambda t, _: t.gt_(0.2),
    lambda t, _: t.floor_divide_(0.3),
    lambda t, _: t.fill_(2),
    lambda t, other: t.add_(other.mean()),
    lambda t, other: t.copy_(other.mean()),
    lambda t, _: t.copy_(t.flip(-1) + 1),
    lambda t, _: t.masked_fill_(t > 0.3, -1),
]


def random_writes(seed):
    def function(x, stored):
        chance, tensors, read = random.Random(seed), [x.tanh(), stored.seen], []
        for _ in range(12):
            one, other, action = chance.choice(tensors), chance.choice(tensors), chance.random()
            if action < 0.5:
                tensors.append(chance.choice(VIEWS)(one))
            elif action < 0.85:
                tensors.append(chance.choice(UPDATES)(one, other))
            else:
                read.append(one + 1)
        return torch.cat([each.flatten() for each in (*read, *tensors)])

    return Function(function, Window())


class Copying(torch.fx.Interpreter):
    """Each reader gets a copy, as it does when quantized. Only an update of the state reaches the tensor itself."""

    def run_node(self, node):
        args, kwargs = self.fetch_args_kwargs_from_env(node)
        if node.op != "call_function" or (
            node.target is torch.ops.aten.copy_.default and node.args[0].op == "get_attr"
        ):
            return super().run_node(node)
        return node.target(*torch.utils._pytree.tree_map_only(torch.Tensor, torch.clone, args), **kwargs)


@pytest.mark.parametrize("seed", range(40))
def test_any_views_and_writes_compute_the_same_without_shared_memory(tmp_path, seed):
    torch.manual_seed(seed)
    module = torch.export.export(random_writes(seed), (torch.zeros(2, 3, 4),)).module(check_guards=False)
    written_views.apply(module, context("16a8w", tmp_path))
    original = random_writes(seed)
    for x in torch.randn(3, 2, 3, 4):
        torch.testing.assert_close(Copying(module).run(x), original(x))
