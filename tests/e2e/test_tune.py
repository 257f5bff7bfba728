"""`hexforge tune` and the default toolchain, against the real compiler and emulator."""

import hashlib
import signal

from tests.support import models, onnx_models
from tests.support.service import wait_for


def worst_sqnr(trial):
    return min(output["sqnrDb"] for output in trial["result"]["validation"]["outputs"])


def test_a_higher_gate_takes_a_wider_precision_and_compiles_nothing_again(service, tmp_path):
    command = ["tune", onnx_models.save_conv_net(tmp_path / "net.onnx", seed=701), "--soc", "sm8650"]
    command += ["--calibration", models.save_conv_net_samples(tmp_path / "calibration.npz", 16), "--on", "emulator"]
    command += ["--inputs", models.save_conv_net_samples(tmp_path / "held_out.npz", 2, seed=1)]
    command += ["--precision", "FP16,8a8w"]
    (tuned,) = service.json(*command, "--min-sqnr", 10)["targets"]
    small, wide = tuned["trials"]
    assert (tuned["soc"], tuned["precision"], wide["precision"]) == ("SM8650", "8a8w", "fp16")

    between = (worst_sqnr(small) + worst_sqnr(wide)) / 2
    (tuned,) = service.json(*command, "--min-sqnr", between, "-o", tmp_path / "out")["targets"]
    assert tuned["precision"] == "fp16"
    assert [trial["result"]["cacheHit"] for trial in tuned["trials"]] == [True, True]
    saved = (tmp_path / "out/SM8650/net_ctx.onnx").read_bytes()
    assert hashlib.sha256(saved).hexdigest() == wide["result"]["artifacts"][0]["sha256"]

    assert "The closest is fp16" in service.cli(*command, "--min-sqnr", 199, status=1).stdout


def test_a_file_that_is_no_model_is_explained_once(service, tmp_path):
    (tmp_path / "net.onnx").write_text("not a model")
    printed = service.cli("tune", tmp_path / "net.onnx", "--soc", "SM8650", "--min-sqnr", 20, status=2).stdout
    assert printed.count("Failed") == 1


def test_fp16_does_not_win_for_want_of_calibration_data(service, conv_net):
    assert "--calibration" in service.cli("tune", conv_net, "--soc", "SM8650", "--min-sqnr", 20, status=2).stdout


def test_an_interrupt_cancels_every_precision(service, tmp_path):
    model = onnx_models.save_conv_net(tmp_path / "net.onnx", seed=702)
    flags = ["--min-sqnr", 20, "--precision", "8a8w,fp16", "--on", "no-such-phone", "--label", "test=tune"]
    tuning = service.start_cli("tune", model, "--soc", "SM8650", "--calibration", "random", *flags)

    def states():
        jobs = service.json("jobs", "--label", "test=tune")["jobs"]
        return [trial["state"] for job in jobs for trial in service.json("job", job["id"])["targets"][0]["trials"]]

    wait_for(states, "the job")
    tuning.send_signal(signal.SIGINT)
    service.finish_cli(tuning, status=1)
    assert states() == ["STATE_CANCELLED"] * 2


def test_the_default_toolchain_is_set_by_an_admin_and_by_its_name(service):
    name = service.json("toolchains")["defaultToolchain"]
    assert service.json("toolchains", "--default", name)["liveWorkers"] == 1
    assert name in service.cli("toolchains", "--default", "newest", status=2).stderr
    service.cli("toolchains", "--default", name, "--config", service.data / "worker.toml", status=2)
