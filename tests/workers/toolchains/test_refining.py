"""Each way to refine a quantized model, on the emulator beside plain least and greatest values."""

import contextlib

import numpy as np
import onnx
import onnxruntime
import pytest
import torch
from hexforge_toolchain import check
from hexforge_toolchain.formats.onnx import indexed_graph
from hexforge_toolchain.refining import rounding
from hexforge_toolchain.refining.simulation import Layer, Window
from hexforge_toolchain.registry import COMPILERS
from torch import nn
from torch.nn import functional

from tests.support import models, onnx_models
from tests.workers.toolchains.workbench import SOCS, graph, tensor

both_formats = pytest.mark.parametrize("suffix", [".pt2", ".onnx"])


class Trial:
    """A module, calibrated on 16 samples of `draw` and judged on 4 others."""

    def __init__(self, bench, suffix, make, draw):
        torch.manual_seed(0)
        self._bench, self._module = bench, make().eval()
        x, self.fresh = torch.stack([draw() for _ in range(16)]), [draw() for _ in range(4)]
        path = bench.folder / f"m{suffix}"
        if suffix == ".pt2":
            models.save(path, Named(self._module), (x[0],))
        else:
            torch.onnx.export(self._module, (x[0],), path, input_names=["x"], opset_version=17, dynamo=False)
        np.savez(bench.folder / "s.npz", x=x)
        self.graph = graph(path, [tensor("x", *x[0].shape)], bench.folder / "s.npz")

    def run(self, precision, part=..., **options):
        """The names of its repairs, and its SQNR."""
        done = self._bench.build(self.graph, precision, **options)
        assert done.report["fallbacks"] == []
        binary = COMPILERS[self.graph["format"]].runtime.emulate(check.Method(done.binary, "forward", ["x"]))
        found = np.stack([binary([x.numpy()])[0][part] for x in self.fresh])
        golden = np.stack([self._module(x).detach().numpy()[part] for x in self.fresh])
        return set(done.repairs), 20 * np.log10(np.linalg.norm(golden) / np.linalg.norm(golden - found))

    def gain(self, name, precision, part=...):
        repairs, refined = self.run(precision, part)
        assert name in repairs if name else not repairs
        return refined - self.run(precision, part, noRepair=True)[1]


class Named(nn.Module):
    def __init__(self, inner):
        super().__init__()
        self.inner = inner

    def forward(self, x):
        return self.inner(x)


def spiked():
    """One channel is 60 times larger on its way, which changes nothing in float."""
    first, second = nn.Conv2d(3, 8, 3), nn.Conv2d(8, 4, 3)
    first.weight.data[2] *= 60
    first.bias.data[2] *= 60
    second.weight.data[:, 2] /= 60
    return nn.Sequential(first, nn.ReLU(), nn.MaxPool2d(2), second)


@both_formats
def test_a_channel_that_towers_over_the_others_is_scaled_down(bench, suffix):
    assert Trial(bench, suffix, spiked, lambda: torch.randn(1, 3, 16, 16)).gain("equalized_channels", "8a8w") > 15


@both_formats
def test_a_value_that_few_samples_excite_has_room_to_go_much_further(bench, suffix):
    def make():
        first = nn.Linear(8, 8)
        first.weight.data, first.bias.data = torch.eye(8), torch.full([8], -0.9)
        return nn.Sequential(first, nn.ReLU(), nn.Linear(8, 8, bias=False))

    # Most stay under the ReLU's threshold. The one that passes it does so by 0.1 at most.
    sizes = iter([0.8, 0.8, 1.0, *[0.8] * 17])
    trial = Trial(bench, suffix, make, lambda: torch.rand(8, 8) * next(sizes))
    trial.fresh = [torch.rand(8, 8) * 0.15 + 1]
    assert trial.gain("stretched_ranges", "16a8w") > 15


@both_formats
def test_layers_whose_channels_were_scaled_are_not_blamed_for_that(bench, suffix):
    trial = Trial(bench, suffix, spiked, lambda: torch.randn(1, 3, 16, 16))
    quantized = {**trial.graph, "model": str(bench.quantize(trial.graph, "8a8w").folder / f"quantized{suffix}")}
    task = {"floatGraph": trial.graph, "graph": quantized, "soc": SOCS["SM8650"], "options": {"precision": "8a8w"}}
    (last,) = bench.run(layers=task).succeeded().result["layers"]["layers"]
    assert last["sqnrDb"] > 30


@both_formats
def test_a_channel_that_no_sample_opens_is_not_scaled_out_of_range(bench, suffix):
    def make():
        first, second = nn.Linear(4, 4), nn.Linear(4, 4)
        first.weight.data, first.bias.data = torch.diag(torch.tensor([60.0, 1, 1, 1])), torch.zeros(4)
        second.weight.data[:, 0] /= 60
        return nn.Sequential(first, nn.ReLU(), second)

    trial = Trial(
        bench, suffix, make, lambda: torch.rand(8, 4) * torch.tensor([1, 1, 1, -1]) + torch.tensor([0, 0, 0, 0.02])
    )
    # The inputs' own range must hold the fourth.
    trial.fresh = [torch.rand(8, 4) * 0.9]
    repairs, sqnr = trial.run("8a8w")
    assert ("equalized_channels" in repairs, sqnr > 25) == (True, True)


@both_formats
@pytest.mark.parametrize("swish", [nn.Hardswish, nn.SiLU])
def test_quiet_channels_are_scaled_up_through_a_swish(bench, suffix, swish):
    def make():
        first, norm, second = nn.Conv2d(3, 8, 1), nn.BatchNorm2d(8), nn.Conv2d(8, 8, 3, groups=8)
        norm.weight.data[1:] /= 40
        second.weight.data[1:] *= 40
        return nn.Sequential(first, norm, swish(inplace=True), second)

    assert Trial(bench, suffix, make, lambda: torch.randn(1, 3, 16, 16)).gain("gated_channels", "8a8w") > 10


# From a `.pt2`, the compiler fuses the two by itself.
@pytest.mark.parametrize(("suffix", "least"), [(".pt2", 0), (".onnx", 10)])
def test_a_range_ends_where_its_activation_saturates(bench, suffix, least):
    def make():
        layer = nn.Conv2d(4, 4, 1)
        layer.bias.data[0] = -100
        return nn.Sequential(layer, nn.Hardswish())

    assert Trial(bench, suffix, make, lambda: torch.randn(1, 4, 8, 8)).gain("saturated_ranges", "8a8w") > least


@both_formats
def test_no_16_bit_weight_lies_where_the_npu_cuts_it_off(bench, suffix):
    trial = Trial(bench, suffix, lambda: nn.Conv2d(8, 8, 1), lambda: torch.rand(1, 8, 16, 16))
    assert trial.gain("wide_weights", "16a16w") > 10


@both_formats
def test_four_bit_weights_make_up_for_each_other(bench, suffix):
    def draw():
        """Few things vary, as in real data."""
        return torch.randn(1, 32, 6) @ torch.sin(torch.arange(6 * 64.0) ** 2).reshape(6, 64) + 1

    assert Trial(bench, suffix, lambda: nn.Linear(64, 32), draw).gain("rounded_weights", "16a4w") > 10


@both_formats
def test_a_range_leaves_out_rare_values_that_do_not_matter(bench, suffix):
    def draw():
        x = torch.randn(1, 4, 256, 256)
        x[0, 0, 0, 0] = 30
        return x

    def make():
        return nn.Sequential(nn.Conv2d(4, 4, 1), nn.Tanh())

    assert Trial(bench, suffix, make, draw).gain("clipped_ranges", "8a8w") > 1


@both_formats
def test_a_16_bit_range_has_room_for_values_that_calibration_has_not_seen(bench, suffix):
    trial = Trial(bench, suffix, nn.Softsign, lambda: torch.rand(1, 8) * torch.rand(()) / 10)
    trial.fresh = [torch.full((1, 8), 1.2 * np.load(trial.graph["samples"])["x"].max())]
    assert (trial.run("16a8w")[1] > 45, trial.run("16a8w", noRepair=True)[1] < 20) == (True, True)


def test_a_norms_largest_bias_keeps_its_sign(bench):
    def make():
        norm = nn.LayerNorm(16)
        norm.bias.data[3] = 6
        return norm

    assert Trial(bench, ".pt2", make, lambda: torch.randn(1, 4, 16)).run("16a8w")[1] > 40


class Detector(nn.Module):
    def __init__(self):
        super().__init__()
        self.boxes, self.scores = nn.Conv2d(4, 4, 1), nn.Conv2d(4, 3, 1)

    def forward(self, x):
        parts = self.boxes(x).sigmoid() * 640, self.scores(x).sigmoid()
        return torch.cat([part.flatten(2) for part in parts], 1).transpose(1, 2)


@both_formats
def test_scores_survive_being_joined_to_boxes(bench, suffix):
    trial = Trial(bench, suffix, Detector, lambda: torch.randn(1, 4, 8, 8))
    assert trial.gain("joined_output", "8a8w", np.s_[..., 4:]) > 30


def test_a_model_that_is_exact_enough_is_left_as_it_is(bench):
    assert Trial(bench, ".onnx", spiked, lambda: torch.randn(1, 3, 16, 16)).run("16a16w")[0] == {"wide_weights"}


@pytest.mark.parametrize(
    ("kind", "outputs", "body"),
    [
        ("float16", "float16[] y", "y = Tanh(x)"),
        ("float", "float[] y", "a = AveragePool<kernel_shape = [32, 32]>(x) y = Tanh(a)"),
        ("float", "float[] y, float[] z", "y = Tanh(x) z = Neg(w)"),
        (
            "float",
            "float[] y",
            "a = Compress(x, no) b = Reshape(a, rows) c = MatMul(b, w) d = MatMul(c, v)"
            " e = MatMul(x, u) f = Reshape(e, rows) y = Concat<axis = 0>(d, f)",
        ),
    ],
)
def test_an_unusual_onnx_model_is_quantized_well(bench, tmp_path, kind, outputs, body):
    constants = {"w": (32, 32), "v": (32, 32), "u": (32, 32), "no": [False], "rows": [-1, 32]}
    path = onnx_models.save(tmp_path / "m.onnx", f"({kind}[1, 2, 32, 32] x) => ({outputs})", body, constants)
    x = np.random.default_rng(0).standard_normal((8, 1, 2, 32, 32)).astype("float32" if kind == "float" else kind)
    np.savez(tmp_path / "s.npz", x=x)
    quantized = bench.quantize(graph(path, [tensor("x", 1, 2, 32, 32, dtype=x.dtype.name)], tmp_path / "s.npz"), "8a8w")
    files = path, quantized.succeeded().folder / "quantized.onnx"
    options = onnxruntime.SessionOptions()
    options.add_session_config_entry("session.disable_quant_qdq", "1")
    sessions = (onnxruntime.InferenceSession(each, options) for each in files)
    golden, found = (session.run(["y"], {"x": x[0]})[0].astype(float) for session in sessions)
    assert np.linalg.norm(found - golden) < np.linalg.norm(golden) / 15


def test_the_indexed_graph_gives_the_quantizers_own_result(bench, tmp_path, monkeypatch):
    model = graph(onnx_models.save_conv_net(tmp_path / "m.onnx"))
    rules = [{"name": "features.2", "precision": "16a8w"}]
    indexed = bench.quantize(model, "8a8w", rules).succeeded()
    monkeypatch.setattr(indexed_graph, "used_by", contextlib.nullcontext)
    own = bench.quantize(model, "8a8w", rules).succeeded()
    assert onnx.load(indexed.folder / "quantized.onnx") == onnx.load(own.folder / "quantized.onnx")


@pytest.mark.parametrize(("groups", "channels"), [(1, 40), (2, 8), (8, 8)])
def test_rounded_weights_lie_on_their_grid_and_keep_each_channels_mean(groups, channels):
    torch.manual_seed(0)
    weight, bias, x = torch.randn(8, channels // groups, 3, 3), torch.randn(8), torch.randn(1, channels, 20, 20) + 2
    layer = Layer("", weight, bias, 7, "x", groups, Window([2, 1], [1, 0], [1, 2]))
    moments = rounding.Moments(layer)
    moments.add(x, torch.Generator())
    rounded = rounding.round_weights(layer, moments)
    integers = rounded.weight / rounded.scales.reshape(-1, 1, 1, 1)
    torch.testing.assert_close(integers, integers.round().clamp(-7, 7))
    before, after = (
        functional.conv2d(x, *each, (2, 1), (1, 0), (1, 2), groups).mean((0, 2, 3))
        for each in ((weight, bias), (rounded.weight, rounded.bias))
    )
    torch.testing.assert_close(after, before, atol=1e-3, rtol=0)
