"""Each ONNX rewrite against the untouched model: in float on the CPU, and on the emulator with and without it."""

import faulthandler
import multiprocessing

import numpy as np
import onnx
import pytest
from hexforge_toolchain.formats.onnx.model import Model
from hexforge_toolchain.messages import Graph, Options
from hexforge_toolchain.rewrites.driver import Context
from hexforge_toolchain.rewrites.onnx import BEFORE_FOLDING, REWRITES, functions
from hexforge_toolchain.step import Step

from tests.workers.toolchains.rewrites.onnx_cases import (
    CALL,
    CRASHES,
    FAULTS,
    GROUP_NORM_18,
    LEFT_ALONE,
    MORE_FORMS,
    QUANTIZED_FAULTS,
    ROWS,
    Case,
)


def each(*tables):
    cases = [(name, case) for table in tables for name, listed in table.items() for case in listed]
    return pytest.mark.parametrize(("name", "case"), cases)


def rewritten(case, folder, precision="fp16"):
    """The names of the rewrites that fire, once it is shown that the outputs are still the same."""
    described = Graph.from_json(case.saved(folder), folder)
    model, step = Model(described), Step(folder, print)
    sample = [np.load(described.samples)["x"][0]]
    for rewrites in BEFORE_FOLDING, REWRITES:
        rewrites.apply(model, Context("forward", Options.from_json({"precision": precision}, 1), step, [sample]))
    np.testing.assert_allclose(model.run(sample)[0], Model(described).run(sample)[0], 1e-5, case.rounding, strict=True)
    return [repair["name"] for repair in step.repairs]


@each(FAULTS, CRASHES, MORE_FORMS)
def test_a_rewrite_is_exact_in_float(tmp_path, name, case):
    assert name in rewritten(case, tmp_path)


@pytest.mark.parametrize("name", LEFT_ALONE)
def test_what_needs_no_rewrite_or_fits_none_stays(tmp_path, name):
    assert rewritten(LEFT_ALONE[name], tmp_path) == []


@pytest.mark.parametrize("form", [lambda op, x: 1 / 0, lambda op, x: op("Flatten", x), lambda op, x: op("Not", x)])
def test_a_replacement_that_raises_or_gives_another_tensor_is_skipped(tmp_path, monkeypatch, form):
    monkeypatch.setitem(functions._FORMS, "Softsign", form)
    assert rewritten(Case(ROWS, "a = Softsign(x) y = Erf(a)"), tmp_path) == ["erf"]


def test_a_node_that_only_a_subgraph_reads_is_kept(tmp_path):
    branches = "then_branch = t () => (float[] p) { p = Neg(a) }, else_branch = e () => (float[] q) { q = Abs(a) }"
    body = f"a = Softsign(x) top = ReduceMax<keepdims = 0>(x) on = Cast<to = 9>(top) y = If<{branches}>(on)"
    assert rewritten(Case(ROWS, body), tmp_path) == ["functions"]


def is_right_on_the_npu(bench, done, model, decibels=40):
    try:
        return not done.report["fallbacks"] and bench.sqnr(done, model) > decibels
    except Exception:
        return False


@each(FAULTS)
def test_a_model_is_right_and_wholly_on_the_npu_only_with_its_rewrite(bench, tmp_path, name, case):
    model = case.saved(tmp_path)
    done = bench.compile(model)
    assert (name in done.repairs, done.report["fallbacks"]) == (True, [])
    assert bench.sqnr(done, model) > 40
    assert not is_right_on_the_npu(bench, bench.compile(model, noRepair=True), model)


@each(CRASHES)
def test_a_model_crashes_the_compiler_only_without_its_rewrite(bench, tmp_path, name, case):
    model = case.saved(tmp_path)

    def crash():
        faulthandler.disable()
        bench.compile(model, noRepair=True)

    vendors = multiprocessing.get_context("fork").Process(target=crash)
    bench.folder = tmp_path / "vendors"
    bench.folder.mkdir()
    vendors.start()
    vendors.join()
    assert vendors.exitcode < 0
    bench.folder = tmp_path
    done = bench.compile(model)
    assert (name in done.repairs, is_right_on_the_npu(bench, done, model)) == (True, True)


def wholly_quantized(bench, model, layers=()):
    done = bench.build(model, "16a8w", layers)
    assert done.report["fallbacks"] == []
    assert bench.sqnr(done, model) > 30
    return done


@each(QUANTIZED_FAULTS)
def test_a_quantized_model_is_right_and_wholly_on_the_npu_only_with_its_rewrite(bench, tmp_path, name, case):
    assert name in rewritten(case, tmp_path, "16a8w")
    model = case.saved(tmp_path)
    assert name in wholly_quantized(bench, model).repairs
    assert not is_right_on_the_npu(bench, bench.build(model, "16a8w", noRepair=True), model, decibels=30)


@pytest.mark.parametrize(("name", "case"), [("local_functions", CALL), ("group_norm", GROUP_NORM_18)])
def test_what_the_opset_converter_fails_on_is_quantized(bench, tmp_path, name, case):
    model = case.saved(tmp_path)
    assert name in wholly_quantized(bench, model).repairs
    assert "failure" in bench.run(quantize={"graph": model, "precision": "16a8w", "noRepair": True}).result


def test_onnx_runtimes_own_norm_is_quantized_below_opset_21(bench, tmp_path):
    body = "a = Tanh(x) b = SimplifiedLayerNormalization<axis = -1, epsilon = 1e-5>(a, w) y = Tanh(b)"
    wholly_quantized(bench, Case(ROWS, body, {"w": (8,)}, 17).saved(tmp_path))


def test_a_layers_precision_may_name_the_operator_that_was_rewritten(bench, tmp_path):
    model = FAULTS["einsum"][0].saved(tmp_path)
    quantized = bench.quantize(model, "8a8w", [{"operator": "Einsum", "precision": "fp16"}]).succeeded()
    assert "QuantizeLinear" not in {node.op_type for node in onnx.load(quantized.folder / "quantized.onnx").graph.node}


def test_a_lone_fp16_layer_between_quantized_ones_stays_in_float(bench, tmp_path):
    """Its weights span more than 8 bits hold, and only the small ones meet values that are not zero."""
    weights = np.float32(np.eye(8) + 1000 * (np.arange(8) == 0)[:, None])
    constants = {"kept": np.float32(np.arange(8) > 0), "w": weights, "b": np.zeros(8, np.float32)}
    model = Case((4, 8), "a = Mul(x, kept) c = Gemm(a, w, b) y = Tanh(c)", constants).saved(tmp_path)
    assert bench.sqnr(bench.build(model, "16a8w"), model) < 10
    wholly_quantized(bench, model, [{"operator": "Gemm", "precision": "fp16"}])
