"""Cut connections, restarts and lost files."""

import contextlib
import os
import socket
import threading
from concurrent.futures import ThreadPoolExecutor

import hexforge
import pytest
from hexforge._blobs import describe_file

from tests.support import onnx_models
from tests.support.service import wait_for

MIB = 1 << 20


class CuttingRelay:
    """Passes connections on to `address`, and cuts each once it has carried `limit` bytes."""

    def __init__(self, address, limit):
        host, port = address.rsplit(":", 1)
        self.target, self.limit, self.cuts = (host, int(port)), limit, 0
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.address = f"127.0.0.1:{self.listener.getsockname()[1]}"
        threading.Thread(target=self.accept, daemon=True).start()

    def accept(self):
        with contextlib.suppress(OSError):
            while True:
                ends = self.listener.accept()[0], socket.create_connection(self.target)
                for pair in (ends, ends[::-1]):
                    threading.Thread(target=self.carry, args=pair, daemon=True).start()

    def carry(self, source, sink):
        left = self.limit
        with contextlib.suppress(OSError), source:
            while left > 0 and (data := source.recv(1 << 16)):
                sink.sendall(data)
                left -= len(data)
            self.cuts += left <= 0
            sink.shutdown(socket.SHUT_RDWR)

    def close(self):
        self.listener.shutdown(socket.SHUT_RDWR)
        self.listener.close()


def test_a_file_larger_than_any_connection_lasts_goes_up_and_comes_down(lone_server, tmp_path):
    (tmp_path / "big").write_bytes(os.urandom(40 * MIB))
    local = describe_file(tmp_path / "big", "big")
    with contextlib.closing(CuttingRelay(lone_server.config["address"], 16 * MIB)) as relay:
        blobs = hexforge.Client(relay.address, lone_server.config["token"])._remote.blobs
        blobs.upload([local])
        cuts_of_upload = relay.cuts
        blobs.download(local.file, tmp_path / "down/big")
    assert cuts_of_upload >= 2 and relay.cuts >= cuts_of_upload + 2
    assert os.listdir(tmp_path / "down") == ["big"]
    assert (tmp_path / "down/big").read_bytes() == (tmp_path / "big").read_bytes()


@pytest.mark.parametrize("replacement", [b"other bytes", b"less"])
def test_a_file_that_changes_after_it_was_hashed_is_named(lone_server, tmp_path, replacement):
    (tmp_path / "model").write_bytes(b"first bytes")
    local = describe_file(tmp_path / "model", "model")
    (tmp_path / "model").write_bytes(replacement)
    with pytest.raises(hexforge.InputError, match="model changed while"):
        hexforge.Client(config=lone_server.data / "client.toml")._remote.blobs.upload([local])


def test_waiting_outlasts_a_crash_a_new_port_and_a_lost_model(lone_server, tmp_path, caplog):
    client = hexforge.Client(config=lone_server.data / "client.toml", patience=0)
    model = onnx_models.save_conv_net(tmp_path / "net.onnx")
    job = client.compile(model, socs="SM8650")
    with ThreadPoolExecutor() as pool, client:
        waiting = pool.submit(job.wait, 300)
        lone_server.stop("server")
        wait_for(lambda: "trying again" in caplog.text, "the client to notice")
        (blob,) = lone_server.data.rglob(f"*{describe_file(model, '').file.sha256[2:]}")
        blob.unlink()
        config = lone_server.data / "client.toml"
        config.write_text(config.read_text().replace(lone_server.config["address"], "127.0.0.1:0"))
        lone_server.start("server")
        wait_for(lambda: "the server is back" in caplog.text, "the client to re-attach")
        lone_server.flags["worker"] = []
        lone_server.start("worker")
        assert waiting.result().state == "succeeded"
    assert client.address == lone_server.config["address"]


def test_a_stopped_server_and_a_wrong_token_are_told_apart(lone_server):
    config = lone_server.data / "client.toml"
    with pytest.raises(hexforge.AuthError):
        hexforge.Client(token="hxf_wrong", config=config).devices()
    lone_server.stop("server")
    with pytest.raises(ConnectionError, match=f"cannot reach the server at {lone_server.config['address']}"):
        hexforge.Client(config=config, patience=0).devices()


@pytest.mark.parametrize(
    ("token", "host", "follows"), [("t", "127.0.0.1", True), ("t", "127.0.0.2", False), (None, "127.0.0.2", True)]
)
def test_only_a_files_own_token_follows_it_to_another_host(tmp_path, token, host, follows):
    # Bound and not listening: the ports are ours, and nothing answers.
    with socket.socket() as first, socket.socket() as second:
        first.bind(("127.0.0.1", 0))
        second.bind((host, 0))
        addresses = ["{}:{}".format(*port.getsockname()) for port in (first, second)]
        client = None
        for address in addresses:
            (tmp_path / "client.toml").write_text(f'address = "{address}"\ntoken = "saved"')
            client = client or hexforge.Client(token=token, config=tmp_path / "client.toml", patience=0)
            with pytest.raises(hexforge.UnreachableError):
                client.socs()
        assert client.address == addresses[follows]


def test_a_file_that_is_too_large_is_refused_unread(lone_server, tmp_path):
    with (tmp_path / "huge.pt2").open("wb") as file:
        file.truncate(8 << 40)
    with hexforge.Client(config=lone_server.data / "client.toml") as client:
        with pytest.raises(hexforge.ServiceError, match=r"huge\.pt2.* at most 64"):
            client.compile(tmp_path / "huge.pt2", socs="SM8650")
        os.truncate(tmp_path / "huge.pt2", 513 << 20)
        client._remote.blobs.check_size(tmp_path / "huge.pt2")
