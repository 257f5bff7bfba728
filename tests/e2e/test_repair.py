"""A model on which Qualcomm's compiler crashes, and that no rewrite knows, from the command line."""

import numpy as np
import pytest

from tests.support import onnx_models
from tests.support.service import Service


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    with Service(tmp_path_factory.mktemp("service"), farm=None) as service:
        yield service


@pytest.fixture
def command(tmp_path):
    signature = "(float[2, 1, 4] x, float[2, 0, 4] none) => (float[2, 1, 4] y)"
    body = 'a = MatMul(x, w) ["least"] b = ReduceMin(none, axes) c = Min(a, b) y = Tanh(c)'
    model = onnx_models.save(tmp_path / "m.onnx", signature, body, {"w": (4, 4), "axes": np.array([1])}, 18)
    return ["compile", model, "--soc", "SM8650"]


def test_a_crash_is_repaired_reported_and_cached(service, command, tmp_path):
    said = service.cli(*command, "-o", tmp_path / "out").stdout
    assert "ReduceMin crashes the compiler. It runs on the CPU instead." in said
    job = service.json(*command)
    assert {step["cacheHit"] for step in job["steps"]} == {True}
    report = job["targets"][0]["report"]
    assert [fallback["node"] for fallback in report["fallbacks"]] == report["repairs"][-1]["nodes"] == ["least"]
    assert "try 1: 4 of 4 nodes" in service.cli("logs", job["id"]).stdout

    smallest = tmp_path / "out" / "SM8650" / report["repairs"][-1]["smallestModel"]
    (alone,) = service.json("compile", smallest, "--soc", "SM8650", "--no-repair", status=1)["targets"]
    assert alone["diagnosis"]["cause"] == "process_crashed"


@pytest.mark.parametrize(("flag", "cause"), [("--no-repair", "process_crashed"), ("--require-npu", "cpu_fallback")])
def test_it_fails_where_the_move_is_forbidden(service, command, flag, cause):
    assert service.json(*command, flag, status=1)["targets"][0]["diagnosis"]["cause"] == cause


def test_a_time_that_is_none_is_refused(service, command):
    assert "--repair-time" in service.cli(*command, "--repair-time", "soon", status=2).stderr
