"""A model that Qualcomm's compiler gets wrong, and that no rewrite knows, from the command line."""

import json
import re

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
    """On the NPU, a cast to integers and back does not cut the fraction off."""
    body = 'a = MatMul(x, w) b = Mul(a, k) c = Cast<to = 6>(b) ["back"] d = Cast<to = 1>(c) y = MatMul(d, w)'
    weights = {"w": (4, 4), "k": np.float32(20)}
    model = onnx_models.save(tmp_path / "m.onnx", "(float[1, 3, 8, 4] x) => (float[1, 3, 8, 4] y)", body, weights)
    return ["compile", model, "--soc", "SM8650"]


def test_a_miscompile_is_repaired_reported_and_cached(service, command, tmp_path):
    said = service.cli(*command, "--verbose", "-o", tmp_path / "out").stdout
    assert re.search(r"Cast (reaches only|gives garbage).* It runs on the CPU instead", said)
    job = service.json(*command)
    assert {step["cacheHit"] for step in job["steps"]} == {True}
    report = job["targets"][0]["report"]
    assert [fallback["node"] for fallback in report["fallbacks"]] == report["repairs"][-1]["nodes"] == ["back"]
    assert "try 1: 5 of 5 nodes" in service.cli("logs", job["id"]).stdout

    smallest = tmp_path / "out" / "SM8650" / report["repairs"][-1]["smallestModel"]
    flags = ["--soc", "SM8650", "--no-repair", "--inputs", smallest.with_suffix(".npz")]
    (alone,) = service.json("compile", smallest, *flags, status=1)["targets"]
    assert alone["diagnosis"]["cause"] == "accuracy_below_gate"


@pytest.mark.parametrize(("flag", "cause"), [("--no-repair", "accuracy_below_gate"), ("--require-npu", "cpu_fallback")])
def test_it_fails_where_the_move_is_forbidden(service, command, flag, cause):
    assert service.json(*command, flag, status=1)["targets"][0]["diagnosis"]["cause"] == cause


def test_explain_finds_the_failure_in_all_that_was_printed_of_it(service, command, tmp_path):
    done = service.cli(*command, "--no-repair", "--json", status=1)
    for text in done.stderr, service.cli("logs", json.loads(done.stdout)["id"]).stdout:
        (tmp_path / "log").write_text(text)
        assert service.json("explain", tmp_path / "log")["cause"] in ("accuracy_below_gate", "unknown")
    assert service.json("explain", tmp_path / "log")["cause"] == "accuracy_below_gate"


def test_a_time_that_is_none_is_refused(service, command):
    assert "--repair-time" in service.cli(*command, "--repair-time", "soon", status=2).stderr
