"""The compiler's prediction of cycles, and each layer's work."""

import csv
import json

import pytest
import torch
from hexforge_toolchain.runtimes.onnxruntime import provider

from tests.support import models, onnx_models
from tests.workers.toolchains.workbench import SOCS, graph, tensor

SAVE = {".pt2": models, ".onnx": onnx_models}
both_formats = pytest.mark.parametrize("suffix", SAVE)
# Of the conv net's two convolutions and its head.
MULTIPLY_ADDS = [14 * 14 * 16 * 27, 6 * 6 * 32 * 144, 320]


def estimate(bench, *graphs, precision="fp16", soc="QCS9100"):
    done = bench.run(estimate={"graphs": graphs, "socs": [SOCS[soc]], "options": {"precision": precision}})
    assert done.files == ["costs.json"]
    return done.result["estimate"], json.loads((done.folder / "costs.json").read_text())


def test_the_cycles_are_those_that_onnx_runtime_writes_itself(bench, tmp_path):
    model = onnx_models.save_conv_net(tmp_path / "m.onnx")
    found, _ = estimate(bench, graph(model))
    options = provider.session_options()
    options.add_session_config_entry("ep.context_enable", "1")
    options.add_session_config_entry("ep.context_file_path", str(tmp_path / "ctx.onnx"))
    profile = {"profiling_level": "basic", "profiling_file_path": str(tmp_path / "p.csv")}
    provider.htp_session(model, options, {"soc_model": "77", "vtcm_mb": "8", "enable_htp_prepare_only": "1", **profile})
    rows = {row["Event Identifier"]: row["Time"] for row in csv.DictReader((tmp_path / "p.csv").open())}
    assert found["cycles"] == rows["Simulated (Accelerator exec cycles)"] != "0"


@both_formats
def test_each_layers_work_is_counted_at_the_npus_widths(bench, tmp_path, suffix):
    model = graph(SAVE[suffix].save_conv_net(tmp_path / f"m{suffix}"))
    quantized = model | {"model": str(bench.quantize(model, "8a8w").folder / f"quantized{suffix}")}
    for given, precision, width in (model, "fp16", 2), (quantized, "8a8w", 1):
        found, whole = estimate(bench, given, precision=precision)
        layers = [layer for layer in whole["layers"] if layer["multiplyAdds"]]
        assert [layer["multiplyAdds"] for layer in layers] == MULTIPLY_ADDS
        assert (found["multiplyAdds"], found["quantized"]) == (sum(MULTIPLY_ADDS), width == 1)
        # Its results and weights, and at most 32 biases of four bytes.
        assert 0 <= layers[1]["sizeBytes"] - width * (6 * 6 * 32 + 32 * 144) <= 32 * 4
        assert found["layers"][0]["layer"].endswith("features.2")
        assert int(found["cycles"]) > 0


def test_each_graph_has_its_own_cycles_which_grow_with_its_work(bench, tmp_path):
    def conv(name, side):
        path = models.save(tmp_path / f"{name}.pt2", torch.nn.Conv2d(32, 32, 3), (torch.randn(1, 32, side, side),))
        return graph(path, [tensor("input", 1, 32, side, side)], name=name)

    small, _ = estimate(bench, conv("small", 32), conv("large", 256))
    (large,) = small["otherGraphs"]
    assert (small["graph"], large["graph"]) == ("small", "large")
    assert int(large["cycles"]) > 10 * int(small["cycles"])


@both_formats
def test_nodes_on_the_cpu_are_named_as_not_counted(bench, tmp_path, suffix):
    found, _ = estimate(bench, graph(SAVE[suffix].save_fallback_net(tmp_path / f"m{suffix}")))
    assert found["notCounted"] == [{".pt2": "fmod (aten.fmod.Scalar)", ".onnx": "shrink (Shrink)"}[suffix]]
    assert found["multiplyAdds"] == 14 * 14 * 4 * 27 + 12 * 12 * 4 * 36


class Attention(torch.nn.Module):
    def forward(self, x):
        return (x @ x.transpose(-1, -2)).softmax(-1) @ x


class MeanOfRows(torch.nn.Module):
    def forward(self, x):
        return x.mean(-1, keepdim=True)


@both_formats
@pytest.mark.parametrize("module", [Attention, MeanOfRows])
def test_only_the_models_own_steps_without_a_cost_withhold_the_cycles(bench, tmp_path, suffix, module):
    path, example = tmp_path / f"m{suffix}", (torch.randn(1, 12, 128, 32),)
    if suffix == ".pt2":
        models.save(path, module(), example)
    else:
        torch.onnx.export(module(), example, path, input_names=["x"], dynamo=False)
    found, _ = estimate(bench, graph(path, [tensor("x", 1, 12, 128, 32)]))
    assert ("cycles" in found, "knows no cost" in found.get("withheld", "")) == (
        module is Attention,
        module is MeanOfRows,
    )


def test_without_a_prediction_there_are_no_cycles(bench, tmp_path):
    found, _ = estimate(bench, graph(onnx_models.save_conv_net(tmp_path / "m.onnx")), soc="SM8650")
    assert "cycles" not in found and "predicts nothing" in found["withheld"]
