"""A `.tflite`, compiled ahead of time for LiteRT."""

import numpy as np
import pytest

from tests.support import tflite_models

SOC = ["--soc", "SM8650"]


def test_a_float_model_is_compiled_checked_and_read_back(service, tmp_path):
    model = tflite_models.save_conv_net(tmp_path / "net.tflite")
    (target,) = service.json("compile", model, *SOC, "-o", tmp_path)["targets"]
    (output,) = target["validation"]["outputs"]
    assert (output["name"], output["classifier"], 50 < output["sqnrDb"] < 100) == ("logits", True, True)
    assert (target["report"]["partitions"], target["report"]["delegatedNodes"]) == (1, 3)
    binary = tmp_path / "SM8650/net_npu.tflite"
    info = service.json("inspect", binary)
    assert (info["format"], info["socs"], info["qnnVersion"]) == ("BINARY_FORMAT_LITERT", ["SM8650"], "2.51.0")
    service.cli("dump", binary, "-o", tmp_path / "dump")
    assert (tmp_path / "dump/forward_0.bin").read_bytes() == (tmp_path / "SM8650/forward_0.bin").read_bytes()
    assert service.json("compile", binary, *SOC, status=2)["problems"][0]["cause"] == "already_compiled"


@pytest.mark.parametrize("check", [[], ["--on", "emulator"]])
def test_quantized_ends_are_checked_as_the_numbers_that_they_stand_for(service, tmp_path, check):
    model = tflite_models.save_conv_net(tmp_path / "net.tflite", int8=True)
    (target,) = service.json("compile", model, "--soc", "QCM6490", *check)["targets"]
    (image,) = target["report"]["signatures"][0]["inputs"]
    assert (image["dtype"], image["scale"], image["zeroPoint"]) == ("int8", pytest.approx(0.03), "3")
    assert 25 < target["validation"]["outputs"][0]["sqnrDb"] < 60


def test_an_operator_on_the_cpu_between_two_partitions_is_run_and_named(service, tmp_path):
    model = tflite_models.save_conv_net(tmp_path / "net.tflite", cpu_operator=True)
    (target,) = service.json("compile", model, *SOC)["targets"]
    (fallback,) = target["report"]["fallbacks"]
    assert (target["report"]["partitions"], fallback["operator"]) == (2, "LOCAL_RESPONSE_NORMALIZATION")
    assert "plugin has no" in fallback["reason"]
    assert 50 < target["validation"]["outputs"][0]["sqnrDb"] < 100


def test_a_dynamic_batch_is_compiled_at_the_size_that_is_asked_for(service, tmp_path):
    model = tflite_models.save_conv_net(tmp_path / "net.tflite", batch=-1)
    assert service.json("compile", model, *SOC, status=2)["problems"][0]["cause"] == "dynamic_shape"
    (target,) = service.json("compile", model, *SOC, "--shape", "image=3x8x8x3")["targets"]
    assert target["report"]["signatures"][0]["outputs"][0]["shape"] == ["3", "10"]


@pytest.mark.parametrize("where", [["--qnn-version", "2.51"], ["--on", "emulator"]])
def test_tensors_go_by_their_signatures_names_whatever_their_order(service, tmp_path, where):
    service.cli("compile", tflite_models.save_crossed(tmp_path / "net.tflite"), *SOC, "-o", tmp_path)
    np.savez(
        tmp_path / "in.npz", **{name: np.full((1, 16), n, np.float32) for name, n in (("a", 1), ("b", 3), ("c", 5))}
    )
    service.cli(
        "run", tmp_path / "SM8650/net_npu.tflite", "--inputs", tmp_path / "in.npz", *where, "-o", tmp_path / "run"
    )
    product, difference = (np.fromfile(tmp_path / f"run/SM8650/output_0_{n}.raw", np.float32) for n in (0, 1))
    assert (product.tolist(), difference.tolist()) == (
        pytest.approx([12] * 16, rel=0.01),
        pytest.approx([4] * 16, rel=0.01),
    )


@pytest.mark.parametrize(
    ("more", "flags", "cause"),
    [
        ({"keys": ("prefill", "decode")}, [], "format_unsupported"),
        ({}, ["--precision", "8a8w", "--calibration", "random"], "precision_unsupported"),
        ({}, ["--channels-last", "image"], "option_unsupported"),
    ],
)
def test_what_litert_cannot_do_is_refused_before_any_step(service, tmp_path, more, flags, cause):
    job = service.json("compile", tflite_models.save_conv_net(tmp_path / "net.tflite", **more), *SOC, *flags, status=2)
    assert ([problem["cause"] for problem in job["problems"]], job["steps"]) == ([cause], [])


def test_a_file_that_is_cut_off_is_called_that(service, tmp_path):
    model = tflite_models.save_conv_net(tmp_path / "net.tflite")
    model.write_bytes(model.read_bytes()[:-300])
    assert service.json("compile", model, *SOC, status=2)["problems"][0]["cause"] == "corrupt_model"
