"""What signals do to a real worker in mid-step. Its compiler is a double that ends when the test lets it."""

import re
import signal

import pytest

from tests.storage.cluster import make_toolchain
from tests.support import onnx_models
from tests.support.http import Http
from tests.support.service import Client, Service, wait_for


class Busy:
    """A worker of two slots, one of which runs a step."""

    def __init__(self, service, hold):
        self.service, self.hold = service, hold
        self.worker = service.processes["worker"]
        self.job = self.submit(seed=0)
        wait_for(lambda: self.step(self.job)["stage"] == "pretending to compile", "the step")

    def submit(self, seed):
        model = onnx_models.save_conv_net(self.service.folder / "net.onnx", seed)
        return self.service.json("compile", model, "--soc", "SM8650", "--no-validate", "--no-wait")["id"]

    def step(self, job):
        return self.service.json("job", job)["steps"][0]

    @property
    def log(self):
        return (self.service.folder / "worker.log").read_text()

    def drain(self):
        probes = Http("127.0.0.1:" + re.search(r"probes are on port (\d+)", self.log)[1])
        assert probes.get("/readyz").status == 200
        self.worker.terminate()
        wait_for(lambda: probes.get("/readyz").status == 503, "the worker to drain")
        assert probes.get("/readyz").body == b"it is draining\n"
        assert probes.get("/healthz").status == 200

    def assert_hands_back(self):
        assert self.worker.wait(60) == 0
        assert self.service.json("job", self.job)["waitingReason"] == "no worker serves SM8650"
        assert "handed back unfinished" in self.service.cli("logs", self.job).stdout


@pytest.fixture
def toolchain(tmp_path):
    folder = make_toolchain(tmp_path / "toolchain")
    (folder / "hold").touch()
    return folder


@pytest.fixture
def busy(request, toolchain, tmp_path):
    flags = ["--toolchain", toolchain, "--slots", 2, "--step-memory", "2G", "--metrics-port", 0]
    with Service(tmp_path, worker=flags + getattr(request, "param", []), farm=None) as service:
        yield Busy(service, toolchain / "hold")


def test_sigterm_lets_the_running_step_end_and_the_idle_slot_takes_no_other(busy):
    busy.drain()
    later = busy.submit(seed=1)
    wait_for(lambda: busy.service.json("job", later)["waitingReason"].endswith("is shutting down"), "the reason")
    busy.hold.unlink()
    assert busy.worker.wait(60) == 0
    assert (busy.step(busy.job)["state"], busy.step(busy.job)["attempts"]) == ("STATE_SUCCEEDED", 1)
    assert busy.step(later)["state"] == "STATE_QUEUED"
    assert busy.log.count("starts, attempt") == 1


def test_a_second_signal_hands_the_step_back_and_the_next_worker_ends_it(busy):
    busy.drain()
    busy.worker.terminate()
    busy.assert_hands_back()
    busy.hold.unlink()
    busy.service.start("worker")
    assert busy.service.json("job", busy.job, "--wait")["state"] == "STATE_SUCCEEDED"


@pytest.mark.parametrize("busy", [["--drain-time", "0.2"], ["--drain-time", "0"]], indirect=True, ids=["0.2", "0"])
def test_a_step_that_outlasts_the_drain_time_is_handed_back(busy):
    busy.worker.terminate()
    busy.assert_hands_back()


def test_ctrl_c_hands_the_step_back_at_once(busy):
    busy.worker.send_signal(signal.SIGINT)
    busy.assert_hands_back()


def test_up_does_not_drain(toolchain, tmp_path):
    client = Client(tmp_path / "data")
    client.environment["HEXFORGE_TOOLCHAIN_DIR"] = str(toolchain)
    up = client.start_cli("up", "--data", client.data, "--port", 0, "--http-port", 0, "--no-adb")
    try:
        wait_for(lambda: up.poll() is not None or (client.data / "client.toml").exists(), "hexforge up")
        job = client.json(
            "compile", onnx_models.save_conv_net(tmp_path / "net.onnx"), "--soc", "SM8650", "--no-validate", "--no-wait"
        )
        client.wait_for_step(job["id"], "COMPILE")
    finally:
        up.send_signal(signal.SIGINT)
        said = client.finish_cli(up).stderr
    assert "is handed back" in said and "draining" not in said
