"""Workers and clients that stop without going away."""

import hashlib
import random
import signal
import socket

from tests.storage.cluster import resident_mib
from tests.storage.faults.witness import Witness
from tests.support.api import Api
from tests.support.service import wait_for

MIB = 1 << 20


def test_a_worker_that_was_frozen_past_its_lease_cannot_end_the_step_again(tmp_path):
    with Witness(tmp_path, "--lease-time", "2s") as witness:
        service = witness.service
        number = witness.new_model()
        witness.submit_and_hold(number)
        frozen = service.processes["frozen"] = service.processes.pop("worker")
        try:
            frozen.send_signal(signal.SIGSTOP)
            # Its compiler's process goes on, and leaves the result where the worker will find it.
            witness.hold.unlink()
            wait_for(lambda: list((tmp_path / "worker").rglob("model_ctx.onnx")), "its result")
            service.folder = tmp_path / "other"
            service.folder.mkdir()
            service.flags["worker"] += ["--name", "other"]
            service.start("worker")
            [step] = witness.collect(number)["steps"]
            assert (step["worker"], step["attempts"]) == ("other", 2)

            frozen.send_signal(signal.SIGCONT)
            wait_for(lambda: "is dropped" in (tmp_path / "worker.log").read_text(), "it to give the step up")
            service.stop("worker", signal.SIGINT)
            witness.new_model()
            witness.verify()
            assert witness.ended[1]["steps"][0]["worker"] != "other"
        finally:
            service.stop("frozen")


def test_clients_that_stop_reading_hold_up_nobody_and_cost_little_memory(tmp_path):
    content = random.Random(6).randbytes(96 * MIB)
    file = {"sha256": hashlib.sha256(content).hexdigest(), "size_bytes": len(content)}
    with Witness(tmp_path) as witness:
        service, api = witness.service, Api(witness.service)
        api.call("UploadBlob", file, *({"data": content[start : start + MIB]} for start in range(0, 96 * MIB, MIB)))
        before = resident_mib(service.processes["server"])
        stalled = [api.start("DownloadBlob", [{"sha256": file["sha256"]}]) for _ in range(4)]
        firsts = [next(stream).data for stream in stalled]
        host, port = service.config["http_address"].split(":")
        with socket.create_connection((host, port)) as browser:
            headers = f"Host: {host}:{port}\r\nAuthorization: Bearer {service.config['token']}\r\n\r\n"
            browser.sendall(f"GET /api/files/{file['sha256']} HTTP/1.1\r\n{headers}".encode())
            assert browser.recv(12) == b"HTTP/1.1 200"
            for _ in range(3):
                witness.new_model()
            witness.verify()
            assert resident_mib(service.processes["server"]) - before < 64
            assert firsts[0] + b"".join(piece.data for piece in stalled[0]) == content
            assert service.stop("server", signal.SIGTERM) == 0
