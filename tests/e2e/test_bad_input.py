import numpy as np
import pytest
import torch

from tests.e2e import coded_model
from tests.support import models
from tests.support.service import descendants, is_running, wait_for

HANG = "print('hanging', flush=True)\nwhile True: __import__('time').sleep(1)"

PROBE = """
import os, socket
def attempt(name, action):
    try:
        print("PROBE", name, "worked", action(), flush=True)
    except OSError as error:
        print("PROBE", name, "refused", error, flush=True)
attempt("socket", lambda: socket.create_connection(("127.0.0.1", {port}), 5))
attempt("token", lambda: open({config!r}).read())
for folder in ("/tmp", "/dev/shm", "/usr", os.getcwd(), {work!r}):
    attempt("leftover", lambda: open(folder + "/left-behind").read())
for folder in ("/tmp", "/dev/shm", "/usr", {work!r}):
    attempt("write", lambda: open(folder + "/left-behind", "w").write("x"))
print("PROBE environment", dict(os.environ), flush=True)
"""


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (lambda good: b"", "empty"),
        (lambda good: good[: len(good) // 2], "cut off"),
        (lambda good: b"<!DOCTYPE html><html><body>Sign in</body></html>", "HTML"),
        (lambda good: b"version https://git-lfs.github.com/spec/v1\noid sha256:" + b"0" * 64 + b"\nsize 1\n", "LFS"),
    ],
)
def test_a_file_that_is_no_model_is_named_for_what_it_is(service, conv_net, damage, words):
    conv_net.write_bytes(damage(conv_net.read_bytes()))
    result = service.cli("compile", conv_net, "--soc", "SM8650", status=2)
    assert words in result.stdout + result.stderr
    assert "net.pt2" in result.stdout + result.stderr


def test_an_unknown_soc_gets_a_suggestion(service, conv_net):
    assert "SM8650" in service.cli("compile", conv_net, "--soc", "SM8560", status=2).stderr


def test_a_dynamic_shape_is_never_frozen_and_is_reported_with_all_else(service, tmp_path):
    model = models.save_dynamic_conv_net(tmp_path / "net.pt2")
    np.savez(tmp_path / "samples.npz", x=np.zeros((4, 3, 16, 16), np.uint8))
    flags = ["--soc", "SM8650", "--precision", "8a8w", "--calibration", tmp_path / "samples.npz"]
    job = service.json("compile", model, *flags, status=2)
    assert job["steps"] == []
    shape, samples = job["problems"]
    assert shape["cause"] == job["targets"][0]["diagnosis"]["cause"] == "dynamic_shape"
    assert "--shape x=2x3x16x16" in shape["fix"]
    assert "uint8" in samples["summary"]

    service.cli("compile", model, "--soc", "SM8650", "--shape", "x=5x3x16x16", "--validate", "-o", tmp_path)
    (method,) = service.json("inspect", tmp_path / "SM8650/net.pte")["methods"]
    assert method["inputs"][0]["shape"] == ["5", "3", "16", "16"]


def test_a_model_that_eats_all_memory_fails_alone_and_is_not_retried(service, conv_net, tmp_path):
    hog = coded_model.save(tmp_path / "hog.pt2", "kept = []\nwhile True: kept.append(b'x' * 2**26)")
    other = service.start_cli("compile", conv_net, "--soc", "SM8650")
    job = service.json("compile", hog, "--soc", "SM8650", "--no-validate", status=1)
    assert job["targets"][0]["diagnosis"]["cause"] == "memory_limit_exceeded"
    assert job["steps"][0]["attempts"] == 1
    service.finish_cli(other)


def test_a_model_that_hangs_holds_up_no_other_and_a_cancel_ends_its_processes(service, conv_net, tmp_path):
    worker = service.processes["worker"].pid
    hanging = coded_model.save(tmp_path / "hang.pt2", HANG)
    job_id = service.json("compile", hanging, "--soc", "SM8650", "--no-validate", "--no-wait")["id"]
    wait_for(lambda: "hanging" in service.cli("logs", job_id).stdout, "the model to hang")
    service.cli("compile", conv_net, "--soc", "SM8650")
    _fork_server, *step = descendants(worker)
    assert any(map(is_running, step))
    assert service.json("cancel", job_id, status=None)["state"] == "STATE_CANCELLED"
    wait_for(lambda: not any(map(is_running, step)), "the step's processes to end")


def test_a_model_that_hangs_is_ended_by_the_jobs_timeout(service, tmp_path):
    job = service.json(
        "compile", coded_model.save(tmp_path / "hang.pt2", HANG), "--soc", "SM8650", "--timeout", 2, status=1
    )
    assert job["targets"][0]["diagnosis"]["cause"] == "deadline_exceeded"


def test_a_models_code_reaches_no_socket_no_token_and_no_later_step(service, tmp_path):
    config = service.data / "worker.toml"
    port = service.config["address"].rpartition(":")[2]
    code = PROBE.format(port=port, config=str(config), work=str(service.folder / "worker"))
    model = coded_model.save(tmp_path / "probe.pt2", code)
    for _ in range(2):
        log = service.cli("logs", service.json("compile", model, "--soc", "SM8650", "--no-cache")["id"]).stdout
        outcomes = {tuple(line.split()[1:3]) for line in log.splitlines() if line.startswith("PROBE")}
        assert {("socket", "refused"), ("token", "refused"), ("leftover", "refused"), ("write", "worked")} <= outcomes
        assert not outcomes & {("socket", "worked"), ("token", "worked"), ("leftover", "worked")}
        assert "hxf_" not in log
    assert not (service.folder / "worker/left-behind").exists()


def test_a_compilers_failure_is_diagnosed_from_its_log(service, tmp_path):
    @torch.library.custom_op("acme::twice", mutates_args=())
    def twice(x: torch.Tensor) -> torch.Tensor:
        return x * 2

    twice.register_fake(torch.empty_like)

    class Custom(torch.nn.Module):
        def forward(self, x):
            return twice(x)

    model = models.save(tmp_path / "net.pt2", Custom(), (torch.ones(4),))
    diagnosis = service.json("compile", model, "--soc", "SM8650", status=1)["targets"][0]["diagnosis"]
    assert diagnosis["cause"] not in ("unknown", "none")
    assert "acme" in diagnosis["evidence"][0]["text"]
