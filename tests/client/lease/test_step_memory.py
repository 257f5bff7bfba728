"""Real workers with different limits. Their compiler is a double that takes the memory that the test says."""

import os
import signal

from tests.storage.cluster import make_toolchain
from tests.support import onnx_models
from tests.support.service import Service, wait_for


def test_a_step_that_the_sandbox_kills_for_its_memory_ends_on_a_larger_worker(tmp_path):
    toolchain = make_toolchain(tmp_path / "toolchain")
    hold = toolchain / "hold"
    hold.touch()
    model = onnx_models.save_conv_net(tmp_path / "net.onnx")
    flags = ["--toolchain", toolchain, "--slots", 1]
    with Service(tmp_path, worker=[*flags, "--name", "small", "--step-memory", "64M"], farm=None) as service:
        job = service.json("compile", model, "--soc", "SM8650", "--no-validate", "--no-wait")["id"]
        assert service.wait_for_step(job, "COMPILE")["worker"] == "small"
        large = Service(tmp_path / "large", worker=[*flags, "--name", "large", "--step-memory", "1G"])
        large.data = service.data
        large.folder.mkdir()
        large.start("worker")
        try:
            wait_for(lambda: service.json("toolchains")["liveWorkers"]["double"] == 2, "the second worker")
            os.truncate(hold, 128 << 20)
            wait_for(lambda: service.wait_for_step(job, "COMPILE")["worker"] == "large", "the step to move")
            hold.unlink()
            service.cli("fetch", job, "--wait", "-o", tmp_path / "out")
        finally:
            large.stop("worker", signal.SIGINT)
        assert "passed its memory limit of 64" in service.cli("logs", job).stdout
