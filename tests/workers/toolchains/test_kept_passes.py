"""A compile from the passes that ran for other weights, against one from the start."""

import contextlib
import hashlib
from unittest import mock

import numpy as np
import pytest
import torch
from executorch.backends.qualcomm._passes import layout_transform
from executorch.backends.qualcomm.python import PyQnnManagerAdaptor as Qnn
from executorch.backends.qualcomm.qnn_preprocess import QnnBackend

from tests.support import models
from tests.workers.toolchains.test_kept_lowering import at_precision, program, refuse_pooling
from tests.workers.toolchains.test_tuned import Residual, outputs
from tests.workers.toolchains.workbench import SOCS, graph, tensor

REUSED = "passes had run already"


class Attending(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.stem = torch.nn.Conv1d(3, 8, 4, stride=4)
        self.norm = torch.nn.LayerNorm(8)
        self.layers = torch.nn.ModuleList(torch.nn.Linear(8, 8) for _ in range(3))

    def forward(self, x):
        tokens = self.norm(self.stem(x.flatten(2)).transpose(1, 2))
        attended = torch.nn.functional.scaled_dot_product_attention(*(layer(tokens) for layer in self.layers))
        return torch.cat([attended, tokens * 2], 1)


class Padding(torch.nn.Module):
    """The first pad is the model's own. ExecuTorch adds one, with the least value that the scale can hold."""

    def __init__(self):
        super().__init__()
        self.conv = torch.nn.Conv2d(3, 4, 3)

    def forward(self, x):
        return torch.nn.functional.max_pool2d(torch.nn.functional.pad(self.conv(x), (1, 1)), 3, 2, 1)


class Choosing(Padding):
    def forward(self, x):
        return self.conv(x).argmax(1)


class Tempered(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.conv = torch.nn.Conv2d(3, 4, 3)
        self.temperature = torch.nn.Parameter(torch.ones(()))

    def forward(self, x):
        return self.conv(x) * self.temperature


class Dilating(torch.nn.Module):
    """A pass makes a larger weight of the second, which the first reads as it is."""

    def __init__(self):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.ones(3, 3, 3, 3))

    def forward(self, x):
        return torch.nn.functional.conv_transpose2d(torch.conv2d(x, self.weight), self.weight, dilation=2)


class Counting(torch.nn.Module):
    """Its state starts in the program around the context binary."""

    def __init__(self):
        super().__init__()
        self.register_buffer("total", torch.ones(16))

    def forward(self, x):
        return x * self.total.add_(1)


def trained(bench, module, seed, precision="fp16"):
    made = models.seeded(module, seed)
    with torch.no_grad():
        for weight in made.state_dict().values():
            weight += torch.rand_like(weight) * 0.2 if weight.is_floating_point() else seed
    net = graph(models.save(bench.folder / f"{module.__name__}{seed}.pt2", made, (torch.randn(models.CONV_NET_INPUT),)))
    return at_precision(bench, net, precision)


def encode(x, scale):
    encoding, operators = (scale, 128, 0, 255, torch.uint8), torch.ops.quantized_decomposed
    return operators.dequantize_per_tensor(operators.quantize_per_tensor(x, *encoding), *encoding)


def plain(value):
    if isinstance(value, np.ndarray):
        return value.shape, hashlib.sha256(value.tobytes()).hexdigest()
    return {key: plain(each) for key, each in value.items()} if isinstance(value, dict) else value


@contextlib.contextmanager
def given_to_qnn():
    """Yields every tensor and parameter of the graphs that are compiled."""
    given, build = [], QnnBackend._build_op_wrappers

    def noting(owner, name):
        call = getattr(owner, name)
        return mock.patch.object(
            owner, name, lambda self, *more: (given.append([*map(plain, more)]), call(self, *more))[1]
        )

    def build_and_note(*arguments):
        with contextlib.ExitStack() as notes:
            notes.enter_context(noting(Qnn.TensorWrapper, "__init__"))
            for name in "__init__", "AddScalarParam", "AddTensorParam":
                notes.enter_context(noting(Qnn.PyQnnOpWrapper, name))
            return build(*arguments)

    with (
        mock.patch.object(QnnBackend, "_build_op_wrappers", build_and_note),
        # Otherwise addresses decide the order of the permutes that it adds.
        mock.patch.object(layout_transform, "set", dict.fromkeys, create=True),
    ):
        yield given


def compile_for(bench, nets, options, *, shares=True, soc="SM8650"):
    task = {"graphs": nets if isinstance(nets, list) else [nets], "socs": [SOCS[soc]], "options": options}
    with given_to_qnn() as given:
        done = bench.run(compile=task | ({"lowering": "lowering", "passes": "passes"} if shares else {})).succeeded()
    if (left := done.folder / "passes").exists():
        left.rename(bench.folder / "passes")
    done.given = given
    return done


def assert_same(later, anew):
    assert later.given == anew.given
    assert later.result == anew.result
    assert program(later) == program(anew)
    assert (later.folder / "layers.json").read_text() == (anew.folder / "layers.json").read_text()
    (context,) = later.folder.glob("*.bin")
    assert context.read_bytes() in later.binary.read_bytes()


@pytest.mark.parametrize(
    ("module", "options"),
    [
        (Residual, {"precision": "fp16"}),
        (Residual, {"precision": "8a8w"}),
        (Residual, {"precision": "16a8w", "quantizeIo": True, "channelsLast": ["x"]}),
        (Attending, {"precision": "fp16"}),
        (Attending, {"precision": "16a8w"}),
        (Padding, {"precision": "8a8w"}),
        (Choosing, {"precision": "fp16"}),
    ],
)
def test_new_weights_give_qnn_what_a_compile_from_the_start_does(bench, capfd, module, options):
    old, new = (trained(bench, module, seed, options["precision"]) for seed in (1, 2))
    first = compile_for(bench, old, options, soc="SM8550")
    anew = compile_for(bench, new, options, shares=False)
    assert REUSED not in capfd.readouterr().out
    later = compile_for(bench, new, options)

    assert REUSED in capfd.readouterr().out
    assert_same(later, anew)
    assert later.given != first.given
    if not options.get("quantizeIo"):
        assert outputs(later) == outputs(anew)


def test_several_graphs_come_out_the_same(bench, capfd):
    old, new = (
        [{**trained(bench, each, seed), "name": name} for name, each in (("b", Residual), ("a", Padding))]
        for seed in (1, 2)
    )
    compile_for(bench, old, {})
    assert_same(compile_for(bench, new, {}), compile_for(bench, new, {}, shares=False))
    assert REUSED in capfd.readouterr().out


def test_a_further_soc_starts_from_what_the_new_weights_have_left(bench, capfd):
    compile_for(bench, trained(bench, Residual, 1), {})
    new = trained(bench, Residual, 2)
    (compile_for(bench, new, {}, soc="SM8550").folder / "lowering").rename(bench.folder / "lowering")
    further, anew = compile_for(bench, new, {}), compile_for(bench, new, {}, shares=False)

    log = capfd.readouterr().out
    assert REUSED in log
    assert "lowered already" in log
    assert (further.result, program(further), outputs(further)) == (anew.result, program(anew), outputs(anew))


@pytest.mark.parametrize(("module", "precision"), [(Tempered, "fp16"), (Dilating, "8a8w"), (Counting, "fp16")])
def test_the_passes_run_again_for_a_weight_that_they_may_use_up(bench, capfd, module, precision):
    options = {"precision": precision, "noRepair": True}
    compile_for(bench, trained(bench, module, 1, precision), options)
    new = trained(bench, module, 2, precision)
    assert_same(compile_for(bench, new, options), compile_for(bench, new, options, shares=False))
    assert REUSED not in capfd.readouterr().out


def test_a_graph_with_another_number_in_it_leaves_passes_of_its_own(bench, capfd):
    def leaky(slope, seed):
        made = models.seeded(lambda: torch.nn.Sequential(torch.nn.Conv2d(3, 4, 3), torch.nn.LeakyReLU(slope)), seed)
        return {
            **graph(models.save(bench.folder / "net.pt2", made, (torch.randn(models.CONV_NET_INPUT),))),
            "inputs": [tensor("input", *models.CONV_NET_INPUT)],
        }

    for slope, seed, reuses in (0.1, 1, False), (0.2, 1, False), (0.2, 2, True):
        net = leaky(slope, seed)
        assert_same(compile_for(bench, net, {}), compile_for(bench, net, {}, shares=False))
        assert (REUSED in capfd.readouterr().out) == reuses


@pytest.mark.parametrize("first_gains", [(1, 1), (1, 2)])
def test_scales_that_are_equal_in_only_one_of_the_models_need_passes_of_their_own(bench, capfd, first_gains):
    """Between equal scales ExecuTorch puts no conversion."""

    def requantizing(gains):
        class Net(torch.nn.Module):
            def forward(self, x):
                return encode(encode(encode(encode(x, 0.5).abs(), gains[0] / 8), gains[1] / 8).relu(), 0.75)

        return graph(models.save(bench.folder / "net.pt2", Net(), (torch.randn(models.CONV_NET_INPUT),)))

    options = {"precision": "prequantized"}
    first, second = first_gains
    for gains, reuses in (first_gains, False), ((3 * first, 3 * second), True), ((first, 3 - second), False):
        net = requantizing(gains)
        assert_same(compile_for(bench, net, options), compile_for(bench, net, options, shares=False))
        assert (REUSED in capfd.readouterr().out) == reuses


def test_a_number_inside_a_region_is_the_models_own(bench):
    class Net(torch.nn.Module):
        def forward(self, x):
            x = encode(x, 0.03)
            with torch.no_grad():
                x = encode(x.clamp(-self.bound, self.bound), 0.03)
            return encode(x.abs(), 0.03)

    options = {"precision": "prequantized"}
    for Net.bound in 0.5, 3.0:
        net = graph(models.save(bench.folder / "net.pt2", Net(), (torch.randn(models.CONV_NET_INPUT),)))
        assert_same(compile_for(bench, net, options), compile_for(bench, net, options, shares=False))


def test_a_soc_that_refuses_a_node_is_compiled_for_from_the_start(bench, monkeypatch):
    compile_for(bench, trained(bench, Residual, 1), {})
    refuse_pooling(monkeypatch)
    refused = compile_for(bench, trained(bench, Residual, 2), {})
    assert [each["operator"] for each in refused.report["fallbacks"]] == ["aten.max_pool2d.default"]
