"""Repairs of the vendor's real faults, with the rewrite that knows each taken away."""

import numpy as np
import onnx
import onnxruntime
import pytest
import torch
from hexforge_toolchain.formats.pt2 import nodes
from hexforge_toolchain.rewrites import fx
from hexforge_toolchain.rewrites import onnx as onnx_rewrites
from torch import nn

from tests.support import models, onnx_models
from tests.workers.toolchains.rewrites.fx_cases import Function
from tests.workers.toolchains.workbench import IMAGE, SOCS, graph


@pytest.fixture
def repair(bench, monkeypatch):
    threads = torch.get_num_threads()

    def run(model, without="", precision="fp16", seconds=300, **more):
        for rewrites in fx.REWRITES, fx.AFTER_CALIBRATION, onnx_rewrites.BEFORE_FOLDING, onnx_rewrites.REWRITES:
            monkeypatch.setattr(rewrites, "_rewrites", {k: v for k, v in rewrites._rewrites.items() if k != without})
        given = graph(model) | ({} if precision == "fp16" else {"calibrationStandIn": "CALIBRATION_STAND_IN_RANDOM"})
        task = {"graphs": [given], "socs": [SOCS["SM8650"] | {"capabilities": ["fp16"]}], "seconds": seconds, **more}
        done = bench.run(repair={**task, "options": {"precision": precision}}).succeeded()
        return done, done.result["repair"]["findings"], given | {"mends": done.result["repair"]["mends"]}

    yield run
    torch.set_num_threads(threads)


def between_convolutions(folder, function, *layers):
    torch.manual_seed(0)
    model = Function(lambda x, a, b, *own: b(function(a(x), *own)), nn.Conv2d(3, 3, 1), nn.Conv2d(3, 3, 1), *layers)
    return models.save(folder / "m.pt2", model.eval(), (torch.randn(1, 3, 16, 16),))


def padding_net(folder):
    body = 'a = Conv(x, w) ["pad"] b = Pad<mode = "edge">(a, pads) y = Conv(b, w)'
    weights = {"w": (3, 3, 1, 1), "pads": np.array([0, 0, 3, 3] * 2)}
    return onnx_models.save(folder / "m.onnx", "(float[1, 3, 16, 16] x) => (float[1, 3, 22, 22] y)", body, weights)


def test_a_miscompiled_layer_is_named_and_moved_and_stands_alone_in_a_model(bench, repair, tmp_path):
    model = between_convolutions(tmp_path, lambda x, pool: pool(x * 4), nn.MaxPool2d(2, 2, 1))
    done, (finding,), mended = repair(model, without="padded_max_pool")
    assert (finding["name"], finding["layer"], finding["nodes"]) == ("moved_to_cpu", "layers.2", ["max_pool2d"])
    assert "fx_cases.py:" in finding["source"]
    compiled = bench.build(mended)
    assert (compiled.report["partitions"], bench.sqnr(compiled, graph(model)) > 50) == (2, True)

    smallest = torch.export.load(done.folder / finding["smallestModel"])
    assert [nodes.short_operator(node) for node in nodes.calls(smallest.graph)] == ["max_pool2d"]
    alone = graph(done.folder / "fault_1.pt2", [IMAGE[0] | {"name": "x0"}], done.folder / "fault_1.npz")
    assert bench.sqnr(bench.build(alone, noRepair=True), alone) < 30


def test_an_operator_that_the_cpu_has_only_in_steps_can_be_moved(bench, tmp_path):
    model = between_convolutions(tmp_path, lambda x, fc: fc(x), nn.Linear(16, 16))
    compiled = bench.build(graph(model) | {"mends": [{"node": "linear", "form": "moved_to_cpu"}]})
    assert (compiled.report["partitions"], compiled.report["missingKernels"]) == (2, [])
    assert bench.sqnr(compiled, graph(model)) > 50


@pytest.mark.parametrize(("node", "form"), [("hardswish", "decomposed"), ("add", "flattened")])
def test_another_form_computes_the_same_in_more_nodes(bench, tmp_path, node, form):
    model = between_convolutions(tmp_path, lambda x: nn.functional.hardswish(x).add(x.amax(1, keepdim=True)))
    compiled = bench.build(graph(model) | {"mends": [{"node": node, "form": form}]})
    assert compiled.report["delegatedNodes"] > 5
    assert bench.sqnr(compiled, graph(model)) > 50


def test_without_a_check_only_a_failure_counts(repair, tmp_path):
    model = between_convolutions(tmp_path, lambda x: nn.functional.pad(x, (1, 1, 1, 1), "replicate"))
    _, (finding,), _ = repair(model, without="padding_mode", compileOnly=True)
    assert "aten.pad.default makes the compiler fail" in finding["reason"]
    assert repair(padding_net(tmp_path), without="padding", compileOnly=True)[1] == []


def test_a_quantized_miscompile_is_kept_in_fp16(bench, repair, tmp_path):
    model = between_convolutions(tmp_path, lambda x: (x.sigmoid() + 1).log())
    done, (finding,), mended = repair(model, without="logarithm_range", precision="16a8w")
    assert (finding["name"], "fault_1_quantized.pt2" in done.files) == ("kept_in_fp16", True)
    quantized = bench.quantize(mended, "16a8w")
    compiled = bench.compile(graph(quantized.folder / "quantized.pt2"), precision="16a8w")
    assert (compiled.report["fallbacks"], bench.sqnr(compiled, graph(model)) > 30) == ([], True)


def test_an_onnx_node_alone_is_moved_and_the_binary_takes_the_same_inputs(bench, repair, tmp_path):
    model = padding_net(tmp_path)
    done, (finding,), mended = repair(model, without="padding")
    compiled = bench.build(mended)
    assert [fallback["node"] for fallback in compiled.report["fallbacks"]] == finding["nodes"] == ["pad"]
    binary = onnx.load(compiled.binary).graph
    assert [node.op_type for node in binary.node] == ["EPContext", "Pad", "EPContext"]
    assert ([value.name for value in binary.input], bench.sqnr(compiled, graph(model)) > 50) == (["x"], True)
    ((name, stacked),) = np.load(done.folder / "fault_1.npz").items()
    (padded,) = onnxruntime.InferenceSession(done.folder / "fault_1.onnx").run(None, {name: stacked[0]})
    np.testing.assert_array_equal(padded, np.pad(stacked[0], [(0, 0), (0, 0), (3, 3), (3, 3)], "edge"))


@pytest.mark.parametrize("body", ["a = Add(x, big) y = Sub(a, big)", "a = Mul(x, big) b = Mul(a, big) y = Div(b, big)"])
def test_what_fp16_explains_is_no_fault(bench, repair, tmp_path, body):
    signature = "(float[1, 3, 16, 16] x) => (float[1, 3, 16, 16] y)"
    model = onnx_models.save(tmp_path / "m.onnx", signature, body, {"big": np.linspace(900, 2000, 16, dtype="f")})
    assert not bench.sqnr(bench.build(graph(model)), graph(model)) > 20
    assert repair(model)[1] == []


def test_it_stops_at_its_time_and_says_so(repair, tmp_path):
    done, findings, _ = repair(padding_net(tmp_path), without="padding", seconds=0)
    assert (findings, done.result["repair"]["outOfTime"]) == ([], True)
    assert "--repair-time" in done.notices["repair_incomplete"]
