"""Samples that preflight refuses for what the job does with them, and the most that it lets through."""

import numpy as np

from tests.support import onnx_models


def doubler(folder):
    weights = {"two": np.float32(2)}
    return onnx_models.save(folder / "m.onnx", "(float[1, 4] x) => (float[1, 4] y)", "y = Mul(x, two)", weights)


def save_samples(folder, count, first=0.0):
    """They repeat, so that their files are many and their blobs few."""
    samples = np.resize(np.random.default_rng(count).standard_normal((100, 4), np.float32), (count, 4))
    samples[0, 0] = first
    np.save(folder / "samples.npy", samples)
    return folder / "samples.npy"


def test_infinity_is_blamed_on_the_samples_only_if_they_calibrate(service, tmp_path):
    command = ["compile", doubler(tmp_path), "--soc", "SM8650", "--calibration", save_samples(tmp_path, 10, np.inf)]
    assert service.json(*command)["problems"] == []
    job = service.json(*command, "--precision", "8a8w", status=2)
    assert ([problem["cause"] for problem in job["problems"]], job["steps"]) == (["sample_value"], [])


def test_samples_up_to_the_limit_validate_and_one_more_is_refused_before_any_step(service, tmp_path):
    command = ["compile", doubler(tmp_path), "--soc", "SM8650", "--inputs"]
    job = service.json(*command, save_samples(tmp_path, 10_001), status=2)
    assert ([problem["cause"] for problem in job["problems"]], job["steps"]) == (["too_many_samples"], [])
    for where in [], ["--on", "emulator"]:
        (target,) = service.json(*command, save_samples(tmp_path, 10_000), *where)["targets"]
        assert (target["validation"]["samples"], target["validation"]["passed"]) == (10_000, True)
