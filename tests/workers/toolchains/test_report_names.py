"""A report speaks of the user's nodes, and says which of them makes a shape depend on the data."""

import numpy as np
import onnx
import pytest
import torch
from hexforge_toolchain import data_shapes
from torch import nn
from torch.nn import functional

from tests.support import models, onnx_models
from tests.workers.toolchains.workbench import graph, tensor


def names_in(report):
    names = {name for repair in report["repairs"] for name in repair["nodes"]}
    return names | {fallback[field] for fallback in report["fallbacks"] for field in ("node", "operator")}


def takes(bench, model, names):
    return bench.quantize(model, "8a8w", [{"name": name, "precision": "16a8w"} for name in names]).succeeded()


class Renamed(nn.Module):
    """It has a node that two rewrites change in turn, and some that lowering renames and leaves on the CPU."""

    def forward(self, x):
        pooled = functional.max_pool3d(x[None], 2, 1, 1, dilation=2)[0]
        return pooled.kthvalue(2).values.fmod(0.3), torch.special.erfinv(x.tanh() / 2), torch.ones(2)


@pytest.mark.parametrize("precision", ["fp16", "8a8w"])
def test_a_pt2s_report_has_the_exports_own_names_which_layer_precisions_take(bench, tmp_path, precision):
    path = models.save(tmp_path / "m.pt2", Renamed(), (torch.randn(2, 4, 4, 4),))
    model = graph(path, [tensor("x", 2, 4, 4, 4)])
    report = bench.build(model, precision).report
    own = {node.name: str(node.target) for node in torch.export.load(path).graph.nodes}
    fallbacks = {fallback["node"]: fallback["operator"] for fallback in report["fallbacks"]}
    assert {"ones", "special_erfinv"} <= fallbacks.keys() and fallbacks.items() <= own.items()
    assert {name for repair in report["repairs"] for name in repair["nodes"]} <= own.keys()
    assert len(report["repairs"]) > 1
    takes(bench, model, names_in(report))


def test_an_onnx_report_for_any_precision_has_names_that_layer_precisions_take(bench, tmp_path):
    # All that follows a selection stays on the CPU: a fusion of ONNX Runtime's, and the parts of a rewritten node.
    body = """
        r = Relu(x) s = Shrink(r) ["select"] i = NonZero(s) ["rows"] t = Transpose(i) ["float"] f = Cast<to = 1>(t)
        ["/fc/MatMul"] a = MatMul(f, w) ["/fc/Add"] b = Add(a, bias) ["sign"] c = Softsign(b)
        ["folded"] h = Neg(bias) ["shift"] y = Add(c, h)
    """
    weights = {"w": (2, 8), "bias": (8,)}
    path = onnx_models.save(tmp_path / "m.onnx", "(float[2, 8] x) => (float[n, 8] y)", body, weights)
    model = graph(path, [tensor("x", 2, 8)])
    report = bench.compile(model).report
    fallbacks = {fallback["node"]: fallback["operator"] for fallback in report["fallbacks"]}
    own = {node.name or "Shrink_s": node.op_type for node in onnx.load(path).graph.node}
    assert {"/fc/MatMul", "sign"} <= fallbacks.keys() and fallbacks.items() <= own.items()
    takes(bench, model, names_in(report) | names_in(bench.build(model, "8a8w").report) | {"folded", "Neg"})


class Selections(nn.Module):
    def forward(self, x):
        y = x.tanh()
        return y[y > 0.5].sum(), y.masked_select(y < 0) * 2


def sizing(done):
    wanted = (data_shapes.SIZES_ITS_RESULT, data_shapes.SIZES_AN_OUTPUT)
    return {
        (each["node"], reason) for each in done.report["fallbacks"] for reason in wanted if reason in each["reason"]
    }


def test_the_nodes_of_a_pt2_that_size_a_tensor_by_its_values_are_told_from_the_rest(bench, tmp_path):
    model = graph(models.save(tmp_path / "m.pt2", Selections(), (torch.randn(4, 8),)), [tensor("x", 4, 8)])
    expected = {("index", data_shapes.SIZES_ITS_RESULT), ("masked_select", data_shapes.SIZES_AN_OUTPUT)}
    assert sizing(bench.compile(model)) == expected
    assert bench.reference(model).failure["cause"] == "data_dependent_shape"


def test_an_onnx_selection_that_is_scattered_back_is_not_blamed_for_the_outputs_shape(bench, tmp_path):
    body = """
        a = Relu(x) ["select"] i = NonZero(a) t = Transpose(i) g = GatherND(a, t)
        many = Shape(g) updates = Reshape(g, many) s = ScatterND(x, t, updates)
        n = Shape(s) flat = Reshape(s, n) top = ReduceMax<keepdims = 0>(flat)
        ["count"] r = Range(zero, top, step) size = Shape(r) y = Expand(top, size)
    """
    constants = {"zero": np.float32(0), "step": np.float32(0.1)}
    path = onnx_models.save(tmp_path / "m.onnx", "(float[4, 8] x) => (float[n] y)", body, constants)
    expected = {("select", data_shapes.SIZES_ITS_RESULT), ("count", data_shapes.SIZES_AN_OUTPUT)}
    assert sizing(bench.compile(graph(path, [tensor("x", 4, 8)]))) == expected
