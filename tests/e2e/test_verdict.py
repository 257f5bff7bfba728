"""A binary that exits 0 works: models that Qualcomm's toolchain gets wrong without a word, from the command line."""

import numpy as np
import pytest
import torch
from torch import nn

from tests.support import models, onnx_models
from tests.support.service import Service
from tests.workers.toolchains.rewrites.fx_cases import Function


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    """The default check needs no farm."""
    with Service(tmp_path_factory.mktemp("service"), farm=None) as service:
        yield service


@pytest.fixture
def compiled(service, tmp_path):
    torch.manual_seed(1)

    def compile_module(module, example, *flags, status):
        model = models.save(tmp_path / "net.pt2", module.eval(), (example,))
        return service.json("compile", model, "--soc", "SM8650", *flags, status=status)["targets"][0]

    return compile_module


@pytest.fixture
def unrepaired(compiled):
    """The target of a model that fails without the rewrite that mends it."""
    return lambda module, example, *flags: compiled(module, example, "--no-repair", *flags, status=1)


def normal_samples(path, *shape):
    np.savez(path, np.random.default_rng(0).standard_normal((16, *shape), np.float32))
    return path


def test_a_plain_compile_is_checked_and_a_second_one_runs_nothing(service, conv_net):
    command = ["compile", conv_net, "--soc", "SM8650"]
    assert "not checked" in service.cli(*command, "--no-validate").stdout
    first, again = service.json(*command), service.json(*command)
    validation = first["targets"][0]["validation"]
    assert (validation["inputSource"], validation["samples"]) == ("INPUT_SOURCE_EXAMPLE_AND_RANDOM", 3)
    assert (validation["emulated"], validation["minSqnrDb"], validation["passed"]) == (True, 25, True)
    assert 50 < validation["outputs"][0]["sqnrDb"] < 100
    assert [step["cacheHit"] for step in again["steps"]] == [True] * 3
    assert again["targets"][0]["validation"] == validation


def test_what_a_rewrite_mends_passes_and_is_reported(compiled):
    target = compiled(nn.MaxPool2d(2, 2, 1), torch.randn(1, 8, 20, 20), status=0)
    assert [repair["name"] for repair in target["report"]["repairs"]] == ["padded_max_pool"]


def test_a_miscompiled_operator_is_named(unrepaired):
    diagnosis = unrepaired(nn.MaxPool2d(2, 2, 1), torch.randn(1, 8, 20, 20))["diagnosis"]
    assert diagnosis["cause"] == "accuracy_below_gate"
    assert "max_pool2d" in diagnosis["operator"]
    assert "computes that operator wrongly" in diagnosis["fix"]


def test_a_miscompile_that_zeros_would_hide_is_found(unrepaired):
    assert unrepaired(nn.MaxPool2d(2, 2, 1), torch.zeros(1, 8, 20, 20))["validation"]["passed"] is False


def test_an_overflow_is_named(unrepaired):
    def norm(x, layer):
        big = layer(x) * 900
        return big / (big * big).mean(-1, keepdim=True).sqrt()

    diagnosis = unrepaired(Function(norm, nn.Linear(64, 64)), torch.randn(1, 64))["diagnosis"]
    assert (diagnosis["operator"], "overflows fp16" in diagnosis["summary"]) == ("aten.mul.Tensor", True)


def test_a_quantized_miscompile_is_not_blamed_on_the_precision(unrepaired):
    def padded(x, first, second):
        return second(torch.cat([first(x), torch.full((1, 2, 6, 10), 0.75)], 1))

    model = Function(padded, nn.Conv2d(3, 5, 3, padding=1), nn.Conv2d(7, 4, 3))
    target = unrepaired(model, torch.randn(1, 3, 6, 10), "--precision", "16a8w", "--calibration", "random")
    assert "Quantizing is not the cause" in target["diagnosis"]["summary"]


def test_float64_is_named(unrepaired):
    target = unrepaired(Function(lambda x: torch.erf(x.double()).float()), torch.randn(1, 64))
    assert "float64" in target["diagnosis"]["summary"]


def test_an_output_of_the_wrong_shape_fails(unrepaired):
    diagnosis = unrepaired(nn.MaxPool3d(2, (1, 2, 2), (0, 1, 1), 2), torch.randn(1, 4, 8, 10, 10))["diagnosis"]
    assert diagnosis["cause"] == "output_mismatch"
    assert "[1, 4, 6, 5, 5]" in diagnosis["summary"]


def test_scores_that_boxes_drown_fail_unless_they_are_joined_in_16_bits(compiled, tmp_path):
    def head(x, box, score):
        return torch.cat([box(x).sigmoid().flatten(2) * 640, score(x).sigmoid().flatten(2)], 1)

    model, example = Function(head, nn.Conv2d(8, 4, 3), nn.Conv2d(8, 6, 3)), torch.randn(1, 8, 8, 8)
    flags = ["--calibration", normal_samples(tmp_path / "c.npz", 1, 8, 8, 8), "--precision"]
    narrow = compiled(model, example, *flags, "8a8w", "--no-repair", status=1)
    assert narrow["validation"]["outputs"][0]["sqnrDb"] > 35
    assert narrow["diagnosis"]["cause"] == "output_part_lost"
    assert "indices 4 to 9 of axis 1" in narrow["diagnosis"]["summary"]
    wide = compiled(model, example, *flags, "8a8w", status=0)["validation"]
    assert (wide["inputSource"], wide["samples"], wide["minSqnrDb"]) == ("INPUT_SOURCE_HELD_OUT", 3, 20)


def test_quantizing_needs_calibration_and_an_example_of_zeros_does_not_pass_for_it(compiled):
    model, flags = models.seeded(lambda: nn.Conv2d(3, 4, 3)), [torch.zeros(1, 3, 8, 8), "--precision", "8a8w"]
    assert compiled(model, *flags, status=2)["diagnosis"]["cause"] == "no_calibration_data"
    assert compiled(model, *flags, "--calibration", "example", status=1)["diagnosis"]["cause"] == "accuracy_below_gate"
    assert compiled(model, *flags, "--calibration", "random", status=0)["validation"]["passed"]


def test_class_numbers_are_judged_by_agreement(compiled):
    target = compiled(Function(lambda x, fc: fc(x).argmax(-1), nn.Linear(16, 10)), torch.randn(200, 16), status=0)
    assert target["validation"]["outputs"][0]["agreement"] > 0.99


def test_zeros_on_both_sides_prove_nothing(compiled):
    target = compiled(Function(lambda x: (-x.abs() - 1).relu()), torch.randn(1, 16), status=1)
    assert target["diagnosis"]["cause"] == "nothing_proven"


def test_a_model_that_draws_random_numbers_is_told_so(compiled):
    target = compiled(
        Function(lambda x, fc: fc(x) + torch.rand(1, 16), nn.Linear(16, 16)), torch.randn(1, 16), status=1
    )
    assert target["diagnosis"]["cause"] == "random_model"


def test_a_kernel_that_the_phone_lacks_fails_even_unchecked(compiled):
    model = Function(lambda x, fc: fc(x).median(-1)[0], nn.Linear(9, 9))
    diagnosis = compiled(model, torch.randn(4, 9), "--no-validate", "--no-repair", status=1)["diagnosis"]
    assert (diagnosis["cause"], "median" in diagnosis["summary"]) == ("missing_kernel", True)


def test_nothing_on_the_npu_fails_with_the_reason(service, tmp_path):
    model = onnx_models.save(tmp_path / "m.onnx", "(float[1, 32] x) => (float[1, 32] y)", "y = Shrink(x)")
    diagnosis = service.json("compile", model, "--soc", "SM8650", status=1)["targets"][0]["diagnosis"]
    assert (diagnosis["cause"], diagnosis["operator"]) == ("nothing_on_npu", "Shrink")


@pytest.mark.parametrize(
    ("operator", "cause"), [("ReduceMin", "process_crashed"), ("ReduceL2", "op_validation_failed")]
)
def test_a_compiler_that_trips_over_an_empty_tensor_is_not_left_unknown(service, tmp_path, operator, cause):
    signature = "(float[2, 0, 4] x) => (float[2, 1, 4] y)"
    model = onnx_models.save(tmp_path / "m.onnx", signature, f"y = {operator}(x, axes)", {"axes": np.array([1])}, 18)
    (target,) = service.json("compile", model, "--soc", "SM8650", "--no-repair", status=1)["targets"]
    assert target["diagnosis"]["cause"] == cause


def test_shared_weights_are_checked_through_a_twin(service, tmp_path):
    first, second = (models.save_linear(tmp_path / f"{rows}.pt2", rows, seed=14) for rows in (4, 2))
    command = ["compile", first, "--graph", f"decode={second}", "--soc", "SM8650"]
    (target,) = service.json(*command)["targets"]
    assert target["validation"]["twin"] == "without shared weights"
    assert sorted(output["graph"] for output in target["validation"]["outputs"]) == ["decode", "forward"]
    assert int(target["report"]["sizeBytes"]) < 2 * 256 * 512 * 2
    assert "twin of the binary, compiled without shared weights" in service.cli(*command).stdout


def test_a_binary_that_uses_the_system_level_cache_has_a_twin(service, conv_net):
    (target,) = service.json("compile", conv_net, "--soc", "SM8650", "--htp-slc-allocator")["targets"]
    assert target["validation"]["twin"] == "without the system-level cache"


def test_a_gpu_binary_for_a_soc_without_fp16_has_a_twin_for_another(service, conv_net):
    (target,) = service.json("compile", conv_net, "--soc", "QCM6490", "--backend", "gpu")["targets"]
    assert target["validation"]["twin"] == "for the HTP of SM8650 instead of the GPU"


def test_opting_out_rules_out_a_gate(service, conv_net):
    refused = service.cli("compile", conv_net, "--soc", "SM8650", "--no-validate", "--min-sqnr", 30, status=2)
    assert "--no-validate rules out" in refused.stderr
