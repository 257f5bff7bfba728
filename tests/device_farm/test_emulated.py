"""Real binaries on Qualcomm's emulator: built in, and on a virtual phone."""

import os
import shutil
import subprocess

import pytest

from tests.device_farm.driven_farm import BUILD, binary_run, tensor


@pytest.fixture(params=["built-in", "adb"])
def serial(request, rig):
    return "emulator" if request.param == "built-in" else rig.start_phone("SM8650").serial


@pytest.fixture
def inputs(binaries, tmp_path):
    return shutil.copytree(binaries, tmp_path / "inputs")


def test_each_method_matches_its_float_model_with_its_cpu_operator(start_farm, serial, binaries):
    step = start_farm().start_step(serial, binaries, binary_run("forward"), binary_run("another"))
    validation = step.validation
    assert (validation["device"], validation["emulated"], validation["samples"]) == (serial, True, 3)
    assert validation["inputSource"] == "INPUT_SOURCE_RANDOM"
    names = [(output["graph"], output["name"]) for output in validation["outputs"]]
    assert names == [(graph, name) for graph in ("forward", "another") for name in ("logits", "sinh")]
    for output in validation["outputs"]:
        assert 50 < output["sqnrDb"] < 100
        assert output["cosine"] > 0.9999 and 0 < output["maxAbsError"] < 0.05 and output["top1Agreement"] == 1
    assert " ms" not in step.log


def test_other_weights_measure_badly(start_farm, binaries):
    step = start_farm().start_step("emulator", binaries, binary_run("another", referenceFolder="forward"))
    assert step.validation["outputs"][0]["sqnrDb"] < 20


def test_a_binary_that_the_runner_rejects_is_the_models_fault(start_farm, serial, inputs):
    (inputs / "forward/input_1_0.raw").write_bytes(b"short")
    step = start_farm().start_step(serial, inputs, binary_run())
    assert step.blame[0] == "FAULT_MODEL"
    assert "size mismatch" in step.log


def test_an_output_of_another_size_is_the_models_fault(start_farm, inputs):
    (inputs / "forward/golden_2_1.raw").write_bytes(bytes(80))
    assert start_farm().start_step("emulator", inputs, binary_run()).blame == ("FAULT_MODEL", "output_mismatch")


def test_a_run_that_does_not_fit_its_files_is_refused(start_farm, inputs):
    farm = start_farm()
    (inputs / "cut.pte").write_bytes((inputs / "model.pte").read_bytes()[:5000])
    for run, said in [
        (binary_run("absent", referenceFolder="forward"), "no method 'absent', only another, forward"),
        (binary_run(referenceFolder="elsewhere"), "lack elsewhere/golden_0_0.raw"),
        (binary_run(binary="cut.pte"), "cut.pte"),
        (binary_run(reference={}), "no sample"),
    ]:
        step = farm.start_step("emulator", inputs, run)
        assert step.blame == ("FAULT_INPUT", "bad_run")
        assert said in step.result["failure"]["summary"]


def test_onnx_runs_on_the_built_in_emulator_and_on_a_pushed_one(start_farm, rig, binaries):
    phone = rig.start_phone("SM8650")
    farm = start_farm()
    reference = {"inputs": [tensor("x", 1, 3, 16, 16)], "outputs": [tensor("scores", 1, 10)], "samples": 1}
    run = binary_run("onnx", binary="model_ctx.onnx", format="MODEL_FORMAT_ONNX", reference=reference)
    for serial in "emulator", phone.serial:
        assert farm.await_device(serial)["formats"][:2] == ["MODEL_FORMAT_PT2", "MODEL_FORMAT_ONNX"]
        assert 50 < farm.start_step(serial, binaries, run).validation["outputs"][0]["sqnrDb"] < 100


@pytest.mark.parametrize(
    ("limit", "cause"),
    [({"step_memory": "2M"}, "memory_limit_exceeded"), ({"step_timeout": "0.001"}, "time_limit_exceeded")],
)
def test_the_built_in_emulator_keeps_to_its_limits(start_farm, binaries, limit, cause):
    reference = {"inputs": [tensor("x", 1, 3, 16, 16)], "outputs": [tensor("scores", 1, 10)], "samples": 1}
    run = binary_run("onnx", binary="model_ctx.onnx", format="MODEL_FORMAT_ONNX", reference=reference)
    assert start_farm(**limit).start_step("emulator", binaries, run).blame == ("FAULT_MODEL", cause)


@pytest.mark.parametrize(
    ("flag", "said"),
    [
        ("--input_list_path=absent", "cannot read absent"),
        ("--output_folder_path=absent", "cannot write absent/output_0_0.raw"),
        ("--model_path=list", "Parsing list failed"),
        ("--method_index=2", "Finding method 2 failed"),
        ("--iteration=0", "--iteration: Value 0 not in range"),
    ],
)
def test_the_runner_never_fails_in_silence(inputs, flag, said):
    toolchain = BUILD / "share/hexforge/toolchain"
    (inputs / "list").write_text("forward/input_0_0.raw forward/input_0_1.raw\r\n\r\n")
    libraries = f"{toolchain}/executorch/lib:{toolchain}/qnn/lib/x86_64-linux-clang"
    done = subprocess.run(
        [BUILD / "libexec/hexforge/qnn_executor_runner", "--input_list_path=list", "--output_folder_path=.", flag],
        cwd=inputs,
        env={**os.environ, "LD_LIBRARY_PATH": libraries},
        capture_output=True,
        text=True,
        timeout=60,
    )
    assert done.returncode == 1
    assert said in done.stderr
