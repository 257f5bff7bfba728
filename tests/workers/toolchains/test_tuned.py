"""The tuned path against upstream's plain one."""

import collections
import copy
import pickle
from importlib import metadata
from unittest import mock

import pytest
import torch
from hexforge_toolchain import tasks, toolchain
from torch import nn
from torch.nn import functional

from tests.support import models
from tests.workers.toolchains.workbench import graph


class Residual(nn.Module):
    """What ResNet is made of, with its writes in place."""

    def __init__(self):
        super().__init__()
        self.stem = nn.Sequential(nn.Conv2d(3, 8, 3), nn.BatchNorm2d(8), nn.ReLU(inplace=True), nn.MaxPool2d(2))
        self.branch = nn.Sequential(nn.Conv2d(8, 8, 3, padding=1), nn.ReLU6(inplace=True))
        self.head = nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(8, 4))

    def forward(self, x):
        x = self.stem(x)
        y = self.branch(x)
        y += x
        return self.head(y.relu_())


class Attention(nn.Module):
    def __init__(self):
        super().__init__()
        self.norm, self.project = nn.LayerNorm(16), nn.Linear(16, 48)

    def forward(self, x):
        query, key, value = self.project(self.norm(x)).chunk(3, -1)
        mixed = functional.scaled_dot_product_attention(query, key, value, is_causal=True)
        return functional.gelu(functional.dropout(mixed, training=False).transpose(1, 2).reshape(1, 16, 48) * 0.5)


class Awkward(nn.Module):
    """Writes to a buffer and through a view, has a stack that the partitioner turns down, and a node for the CPU."""

    def __init__(self):
        super().__init__()
        self.conv = nn.Conv2d(3, 4, 3)
        self.register_buffer("calls", torch.ones(1))

    def forward(self, x):
        y = self.conv(x)
        y[:, :2].mul_(2)
        self.calls.add_(1)
        return torch.fmod(y, 100.0).relu() + self.calls, torch.stack([y.sum(), y.mean()])


class RootMeanSquare(torch.nn.Module):
    """A pass joins these operators, and reads the constant among them."""

    def __init__(self):
        super().__init__()
        self.gain = torch.nn.Parameter(torch.rand(16))

    def forward(self, x):
        rows = x.view(-1, 16)
        return self.gain * (rows * torch.rsqrt(rows.pow(2).mean(-1, keepdim=True) + 1e-3))


def outputs(compiled):
    from executorch.runtime import Runtime

    method = Runtime.get().load_program(compiled.binary).load_method("forward")
    x = torch.randn(models.CONV_NET_INPUT, generator=torch.Generator().manual_seed(1))
    return [output.tolist() for output in method.execute([x])]


@pytest.mark.parametrize(
    ("module", "precision", "traces"),
    [(Residual, "8a8w", 0), (Attention, "fp16", 0), (RootMeanSquare, "fp16", 0), (Awkward, "fp16", 3)],
)
def test_both_paths_give_qnn_the_same_graph_and_the_same_outputs(
    bench, tmp_path, monkeypatch, module, precision, traces
):
    from tests.workers.toolchains.lowering_record import recorded

    net = graph(models.save(tmp_path / "net.pt2", models.seeded(module), (torch.randn(models.CONV_NET_INPUT),)))
    counts, decompose = collections.Counter(), torch.export.ExportedProgram.run_decompositions

    def counted(*arguments):
        counts[toolchain.is_tuned()] += 1
        return decompose(*arguments)

    monkeypatch.setattr(torch.export.ExportedProgram, "run_decompositions", counted)
    with recorded(tuned=False) as plain_lines:
        plain = bench.build(net, precision)
    with recorded(tuned=True) as tuned_lines:
        tuned = bench.build(net, precision)
    layers = ("rms_norm",) if module is RootMeanSquare else ("convolution", "linear")
    assert any(name in line for line in plain_lines for name in layers)
    assert tuned_lines == plain_lines
    assert tuned.report == plain.report
    assert (tuned.folder / "layers.json").read_text() == (plain.folder / "layers.json").read_text()
    assert outputs(tuned) == outputs(plain)
    assert (counts[False], counts[True]) == (3, traces)


def test_a_shortcut_that_fails_does_not_fail_the_model(bench, tmp_path, monkeypatch):
    from hexforge_toolchain.tuned import replay

    broken = mock.patch.object(torch.export.ExportedProgram, "run_decompositions", side_effect=KeyError("a shortcut"))
    monkeypatch.setattr(replay, "patches", lambda: [broken])
    net = graph(models.save_conv_net(tmp_path / "net.pt2"))
    done = bench.compile(net)
    assert list(done.notices) == ["plain_path"]
    assert bench.sqnr(done, net) > 50


def test_a_check_that_fails_is_not_run_again(bench, monkeypatch):
    check = mock.Mock(side_effect=KeyError("a faulty binary"))
    monkeypatch.setitem(tasks._KINDS, "run", check)
    assert (bench.run(run={}).failure, check.call_count) == ({"fault": "FAULT_MODEL"}, 1)


def test_the_installed_versions_are_those_that_the_shortcuts_were_compared_on():
    """After an upgrade, check each module of `tuned` against upstream's source, and only then change TUNED_FOR."""
    assert toolchain.is_tuned()


def test_other_versions_take_the_plain_path_under_another_fingerprint(bench, monkeypatch):
    recompile, seen = torch.fx.GraphModule.recompile, []
    monkeypatch.setitem(tasks._KINDS, "look", lambda *_: seen.append(torch.fx.GraphModule.recompile is recompile) or {})
    fingerprint = toolchain.describe()["fingerprint"]
    bench.run(look={}).succeeded()
    monkeypatch.setitem(toolchain.TUNED_FOR, "torch", metadata.version("torch") + ".1")
    monkeypatch.setattr(toolchain, "is_tuned", toolchain.is_tuned.__wrapped__)
    bench.run(look={}).succeeded()
    assert seen == [False, True]
    assert toolchain.describe()["fingerprint"] != fingerprint


def test_a_graph_whose_source_is_pending_runs_prints_and_copies_as_it_now_is(warm_tasks):
    from hexforge_toolchain.tuned import shortcuts

    def edited():
        module = torch.fx.symbolic_trace(lambda x: torch.neg(x))
        module(torch.ones(1))
        module.graph.find_nodes(op="call_function", target=torch.neg)[0].target = torch.sign
        module.recompile()
        return module

    with shortcuts.taken():
        assert "torch.sign" in edited().code
        assert "torch.sign" in str(edited())
        modules = [edited(), copy.deepcopy(edited()), pickle.loads(pickle.dumps(edited()))]
    assert [module(torch.tensor(3.0)).item() for module in modules] == [1, 1, 1]


def test_a_remembered_result_tells_apart_what_promotes_or_lies_differently(warm_tasks):
    from hexforge_toolchain.tuned import shortcuts

    def results():
        with torch._subclasses.FakeTensorMode():
            whole, image = torch.empty(2, dtype=torch.bool), torch.empty(1, 2, 3, 4)
            made = [whole + True, whole + 1, whole + 1.0, image.relu()]
            made.append(image.contiguous(memory_format=torch.channels_last).relu())
            shares = torch._C._is_alias_of(torch.ops.aten._unsafe_view(image, [24]), image)
            return [(tensor.dtype, tensor.shape, tensor.stride()) for tensor in made], shares

    plain = results()
    with shortcuts.taken():
        assert [results(), results()] == [plain, plain]
