"""The search for a mix of precisions, each layer's own error, and rules that change nothing."""

from types import SimpleNamespace

import numpy as np
import onnx
import pytest
import torch
from hexforge_toolchain import layer_precisions
from hexforge_toolchain.mixing.margins import Gates, Judge, leads
from hexforge_toolchain.mixing.simulated import Simulated
from hexforge_toolchain.mixing.study import Study
from torch import nn

from tests.support import mixed_models, models, onnx_models
from tests.workers.toolchains.workbench import SOCS, graph, tensor

both_formats = pytest.mark.parametrize("suffix", [".pt2", ".onnx"])


def fragile(bench, suffix, samples="calibration.npz"):
    count, seed = (16, 0) if samples == "calibration.npz" else (2, 1)
    path = mixed_models.save_samples(bench.folder / samples, count, seed)
    return graph(mixed_models.save(bench.folder / f"m{suffix}"), samples=path)


def task(model, precision, rules=(), **more):
    start = {"graph": model, "precision": precision, "layerPrecisions": list(rules)}
    return {"start": start, "precisions": ["16a8w", "16a16w"], "minSqnrDb": 25, "seconds": "60"} | more


def measured(bench, suffix, precision, rules):
    done = bench.build(fragile(bench, suffix), precision, rules)
    assert done.report["fallbacks"] == []
    return done.report["multiplyAdds"], bench.sqnr(done, fragile(bench, suffix, "held_out.npz"))


@both_formats
def test_only_the_fragile_layers_are_widened_and_the_emulator_agrees(bench, suffix):
    mix, *_ = bench.run(search=task(fragile(bench, suffix), "16a8w")).succeeded().result["search"]["mixes"]
    counts, sqnr = measured(bench, suffix, mix["precision"], mix["layerPrecisions"])
    assert sum(map(int, counts.values())) == 14 * 14 * 16 * 27 + 9 * 16 * 144 + 9 * 4 * 16 + 9 * 4 * 4 + 360
    assert int(counts["8a8w"]) > 100_000
    assert sqnr > 24 > 15 > measured(bench, suffix, "8a8w", [])[1]


def test_a_search_keeps_the_users_rules_and_says_when_its_time_ran_out(bench):
    rule = {"name": "body.0", "precision": "16a4w"}
    done = bench.run(search=task(fragile(bench, ".pt2"), "16a8w", [rule], seconds="0", minSqnrDb=5)).succeeded()
    assert "search_incomplete" in done.notices
    assert all(rule in mix["layerPrecisions"] for mix in done.result["search"]["mixes"])


def test_a_search_whose_time_is_up_gives_the_mix_that_it_has_found(bench):
    mix, *_ = bench.run(search=task(fragile(bench, ".pt2"), "16a8w", seconds="0")).result["search"]["mixes"]
    assert "8a8w" in {rule["precision"] for rule in mix["layerPrecisions"]}


def test_a_search_whose_time_is_up_still_halves_four_times():
    late = SimpleNamespace(_deadline=0, _halvings=0)
    assert (Study.fewest(late, lambda count: count >= 10, 0, 256), late.is_whole) == (16, False)


def test_a_model_that_holds_at_8_bits_is_left_there(bench, tmp_path):
    model = graph(models.save_conv_net(tmp_path / "m.pt2"), samples=models.save_conv_net_samples(tmp_path / "s.npz", 8))
    assert bench.run(search=task(model, "16a8w")).result["search"]["mixes"] == [
        {"precision": "8a8w", "layerPrecisions": []}
    ]


@both_formats
def test_the_layer_that_causes_the_error_ranks_first_and_its_remedy_helps(bench, suffix):
    model = fragile(bench, suffix)
    quantized = {**model, "model": str(bench.quantize(model, "8a8w").folder / f"quantized{suffix}")}
    options = {"soc": SOCS["SM8650"], "options": {"precision": "8a8w"}, "search": task(model, "8a8w")}
    report = bench.run(layers={"floatGraph": model, "graph": quantized, **options}).succeeded().result["layers"]
    assert "shift" in [share["layer"] for share in report["shares"][:2]]
    assert sum(share["valuesShare"] for share in report["shares"][:2]) > 0.9
    assert report["remedy"]["holds"]
    assert measured(bench, suffix, "8a8w", report["remedy"]["rules"])[1] > 24


@both_formats
@pytest.mark.parametrize(
    ("name", "precision", "is_idle"),
    [("shift", "16a8w", True), ("body.2", "16a16w", True), ("shift", "16a16w", False), ("body.1", "8a8w", False)],
)
def test_a_rule_that_changes_nothing_says_so(bench, suffix, name, precision, is_idle):
    # The exporter has folded the batch norm away.
    name = "body.0" if (suffix, name) == (".onnx", "body.1") else name
    done = bench.quantize(fragile(bench, suffix), "16a8w", [{"name": name, "precision": precision}]).succeeded()
    assert ("rule_changes_nothing" in done.notices) == is_idle


class Shifted(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.last, self.shift = nn.Linear(8, 8), nn.Linear(8, 8), nn.Parameter(torch.randn(8))

    def forward(self, x):
        return self.last(self.first(x).tanh() + self.shift)


@pytest.mark.parametrize(("precision", "other"), [("8a8w", "16a8w"), ("16a8w", "8a8w")])
def test_an_onnx_node_with_other_bits_takes_its_constant_along(bench, tmp_path, precision, other):
    path = tmp_path / "m.onnx"
    torch.onnx.export(models.seeded(Shifted), (torch.randn(1, 8),), path, input_names=["x"], dynamo=False)
    model = graph(path, [tensor("x", 1, 8)])
    done = bench.build(model, precision, [{"operator": "Add", "precision": other}])
    assert (done.report["fallbacks"], bench.sqnr(done, model) > 15) == ([], True)


def test_a_rule_gives_its_bits_to_the_input_that_it_reads_and_to_a_choice(bench, tmp_path):
    body, signature = "a = MatMul(x, w) y = ArgMax<axis=1>(a)", "(float[1, 8] x) => (int64[1, 1] y)"
    model = graph(onnx_models.save(tmp_path / "m.onnx", signature, body, {"w": (8, 8)}), [tensor("x", 1, 8)])
    rules = [{"operator": operator, "precision": "16a8w"} for operator in ("MatMul", "ArgMax")]
    quantized = onnx.load(bench.quantize(model, "8a8w", rules).succeeded().folder / "quantized.onnx").graph
    types = {each.name: each.data_type for each in quantized.initializer}
    rounded = [types[node.input[2]] for node in quantized.node if node.op_type == "QuantizeLinear"]
    assert rounded == [onnx.TensorProto.UINT16] * 2


def test_rules_give_the_very_mix_where_one_name_starts_another():
    mix = {"/act/Sigmoid": "8a8w", "/act/Sigmoid/9100": "16a8w"}
    layers = [layer_precisions.Layer(name, [], ["Mul"]) for name in mix]
    rules = Simulated(None, layers, None).rules(mix, dict.fromkeys(mix, "16a8w"))
    assert layer_precisions.assign(layers, rules, ["8a8w", "16a8w"]) == mix


def test_values_inside_an_operator_that_is_fused_are_not_compared(bench, tmp_path):
    body = """m = ReduceMean<axes=[-1]>(x) d = Sub(x, m) p = Pow(d, two) v = ReduceMean<axes=[-1]>(p)
        e = Add(v, tiny) s = Sqrt(e) n = Div(d, s) g = Mul(n, gain) y = Add(g, bias)"""
    weights = {"two": np.float32(2), "tiny": np.float32(1e-5), "gain": (8,), "bias": (8,)}
    path = onnx_models.save(tmp_path / "m.onnx", "(float[1, 4, 8] x) => (float[1, 4, 8] y)", body, weights)
    model, options = graph(path, [tensor("x", 1, 4, 8)]), {"soc": SOCS["SM8650"], "options": {"precision": "fp16"}}
    report = bench.run(layers={"floatGraph": model, "graph": model, **options}).succeeded().result["layers"]
    assert [layer["operator"] for layer in report["layers"]] == ["Add"]


def test_the_margin_of_top_classes_is_zero_where_as_many_change_as_may():
    generator = torch.Generator().manual_seed(0)
    golden = torch.randn(4000, 1, 10, generator=generator)
    found = golden + 0.1 * torch.randn(golden.shape, generator=generator)
    agreement = float((golden.argmax(2) == found.argmax(2)).double().mean())
    judge = Judge(Gates(0, 0, agreement, None), [[each] for each in golden[:64]], {0: leads(golden)})
    assert np.abs(judge.margin([[each] for each in found[:64]])) < 2
