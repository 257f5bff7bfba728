"""The built `hexforge` against a real server that has no worker, so that every job waits."""

import json
import os
import select
import signal
import socket
import subprocess
import time
from pathlib import Path

import pytest
from onnx import TensorProto, helper

from tests.support.service import Service, wait_for

BIN = Path(__file__).resolve().parents[3] / "build/bin"
ENVIRONMENT = {name: value for name, value in os.environ.items() if not name.startswith("HEXFORGE_")}


def hexforge(*arguments, stdin=None):
    command = [BIN / "hexforge", *arguments]
    return subprocess.run(command, input=stdin, capture_output=True, text=True, env=ENVIRONMENT, timeout=60)


@pytest.fixture(scope="module")
def config(tmp_path_factory):
    data = tmp_path_factory.mktemp("data")
    with subprocess.Popen([BIN / "hexforge-server", "--data", data, "--port", "0", "--http-port", "0"]) as server:
        try:
            deadline = time.monotonic() + 60
            while not (data / "client.toml").exists():
                assert server.poll() is None and time.monotonic() < deadline
                time.sleep(0.01)
            yield data / "client.toml"
        finally:
            server.kill()


@pytest.fixture
def model(tmp_path):
    x, y = (helper.make_tensor_value_info(name, TensorProto.FLOAT, [1, 4]) for name in "xy")
    graph = helper.make_graph([helper.make_node("Relu", ["x"], ["y"])], "relu", [x], [y])
    path = tmp_path / "my model.onnx"
    path.write_bytes(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)]).SerializeToString())
    return path


def test_every_flag_reaches_the_job(config, model):
    flags = """--precision 8A8W --layer-precision a=16a8w --op-precision Conv=16a8w --backend HTP --require-npu
        --online-prepare --one-binary --no-repair --shape x=1,4 --shape second:x=1x4 --min-sqnr -3.5 --on emulator
        --timeout 2m --no-cache --priority -5 --label team=a=b --submitter ci --htp-performance-mode power-saver
        --htp-vtcm-mb 2 --htp-optimization-level 0 --htp-dlbc --no-htp-weight-sharing --htp-shared-spill-fill
        --htp-slc-allocator
        --htp-graph-splitting --htp-conv-hmx --no-htp-fold-relu --no-wait --json --soc SM8650, SM8550 --soc SM8750"""
    ran = hexforge("--config", config, "compile", "--graph", f"second={model}", *flags.split(), model)
    job = json.loads(ran.stdout or pytest.fail(ran.stderr))
    spec = job["compile"]
    assert (job["priority"], job["submitter"], job["timeout"], job["noCache"]) == (-5, "ci", "120s", True)
    assert job["labels"] == {"team": "a=b"}
    assert spec["socs"] == ["SM8650", "SM8550", "SM8750"]
    assert spec["oneBinary"] and spec["requireNpu"]
    assert spec["validation"] == {
        "on": "emulator",
        "minSqnrDb": -3.5,
        "debugAccuracy": False,
        "direct": False,
        "farmOptional": True,
    }
    assert [(graph["name"], graph["shapes"]) for graph in spec["graphs"]] == [
        (name, [{"name": "x", "dims": ["1", "4"], "dtype": ""}]) for name in ("forward", "second")
    ]
    assert spec["options"] == {
        "precision": "8a8w",
        "layerPrecisions": [{"name": "a", "precision": "16a8w"}, {"operator": "Conv", "precision": "16a8w"}],
        "backend": "BACKEND_HTP",
        "channelsLast": [],
        "int32Io": False,
        "pixels": [],
        "quantizeIo": False,
        "onlinePrepare": True,
        "noRepair": True,
        "direct": False,
        "htp": {
            "performanceMode": "HTP_PERFORMANCE_MODE_POWER_SAVER",
            "vtcmMb": 2,
            "optimizationLevel": 0,
            "dlbc": True,
            "weightSharing": False,
            "sharedSpillFill": True,
            "slcAllocator": True,
            "graphSplitting": True,
            "convHmx": True,
            "foldRelu": False,
        },
    }


def test_an_interrupt_cancels_the_job(config, model):
    command = [BIN / "hexforge", "compile", model, "--soc", "SM8650", "--timeout", "1m", "--json", "--config", config]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, env=ENVIRONMENT) as run:
        assert any("waiting: " in line for line in run.stderr)
        run.send_signal(signal.SIGINT)
        assert "cancelling the job" in run.stderr.read()
        assert json.load(run.stdout)["state"] == "STATE_CANCELLED"
    assert run.returncode == 1


def test_a_signal_that_arrives_twice_still_cancels_the_job(tmp_path, model):
    with Service(tmp_path, worker=None, farm=None) as service:
        run = service.start_cli("compile", model, "--soc", "SM8650")
        assert any("waiting: " in line for line in run.stderr)
        # So that the repeat comes while it is cancelling, as it sometimes does under `timeout`.
        service.processes["server"].send_signal(signal.SIGSTOP)
        run.terminate()
        assert any("cancelling the job" in line for line in run.stderr)
        run.terminate()
        service.processes["server"].send_signal(signal.SIGCONT)
        service.finish_cli(run, status=1)
        assert [job["state"] for job in service.json("jobs")["jobs"]] == ["STATE_CANCELLED"]


def test_a_later_signal_leaves_a_server_that_does_not_answer(tmp_path, model):
    with Service(tmp_path, worker=None, farm=None) as service:
        run = service.start_cli("compile", model, "--soc", "SM8650")
        assert any("waiting: " in line for line in run.stderr)
        service.processes["server"].send_signal(signal.SIGSTOP)
        wait_for(lambda: run.terminate() or run.poll() is not None, "it to leave")
        service.processes["server"].send_signal(signal.SIGCONT)
        service.finish_cli(run, status=128 + signal.SIGTERM)


@pytest.fixture
def huge(tmp_path):
    """It takes no disk, and hours to hash."""
    with (tmp_path / "huge.pt2").open("wb") as file:
        file.truncate(8 << 40)
    return tmp_path / "huge.pt2"


def test_a_mistyped_model_file_is_not_taken_for_a_language_model(config, model):
    ran = hexforge("run", model, "--model", "modle.pt2", "--min-agreement", "90", "--config", config)
    assert (ran.returncode, "modle.pt2: No such file" in ran.stderr) == (2, True), ran.stderr


def test_a_file_that_is_too_large_is_refused_unread(config, model, huge):
    for command in ("compile", huge), ("compile", model, "--inputs", huge), ("run", huge):
        ran = hexforge(*command, "--soc", "SM8650", "--config", config)
        assert (ran.returncode, "refused huge.pt2" in ran.stderr, "at most 64" in ran.stderr) == (3, True, True)


def test_a_signal_ends_the_hashing(tmp_path, huge):
    limits = ["--max-file-size", "9000G", "--blob-budget", "9000G"]
    with Service(tmp_path, server=limits, worker=None, farm=None) as service:
        run = service.start_cli("compile", huge, "--soc", "SM8650")
        assert run.stderr.readline().startswith("hashing huge.pt2")
        run.terminate()
        assert "no job was submitted" in service.finish_cli(run, status=1).stderr


def test_the_saved_token_does_not_reach_another_server(config):
    with socket.create_server(("127.0.0.1", 0)) as other:
        environment = ENVIRONMENT | {"HEXFORGE_SERVER": f"127.0.0.1:{other.getsockname()[1]}"}
        for command in ["hexforge", "jobs"], ["hexforge-worker"], ["hexforge-farm", "--no-adb"]:
            home = {"HEXFORGE_CONFIG": str(config), "HEXFORGE_HOME": str(config.parent / "home")}
            ran = subprocess.run(
                [BIN / command[0], *command[1:]], capture_output=True, text=True, env=environment | home, timeout=60
            )
            assert not select.select([other], [], [], 0)[0]
            assert (ran.returncode, "set HEXFORGE_TOKEN too" in ran.stderr) == (2, True), ran.stderr


def test_jobs_come_in_pages_and_a_request_id_makes_one_job(config, model):
    def ask(*arguments):
        return json.loads(hexforge(*arguments, "--json", "--config", config).stdout)

    submit = ("compile", model, "--soc", "SM8650", "--no-wait", "--label", "test=pages", "--request-id")
    ids = [ask(*submit, request)["id"] for request in "abca"]
    first = ask("jobs", "--label", "test=pages", "--limit", "2")
    second = ask("jobs", "--label", "test=pages", "--page-token", first["nextPageToken"])
    assert [job["id"] for job in first["jobs"] + second["jobs"]] == [ids[2], ids[1], ids[3]]


def test_a_folder_that_cannot_be_written_is_refused_before_any_job(config, model):
    ran = hexforge("compile", model, "--soc", "SM8650", "--label", "test=o", "-o", model / "out", "--config", config)
    assert (ran.returncode, "-o: cannot make the folder" in ran.stderr) == (2, True)
    assert json.loads(hexforge("jobs", "--label", "test=o", "--json", "--config", config).stdout)["jobs"] == []


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["comple"], "did you mean compile?"),
        (["compile", "m.pt2", "--sox", "A"], "did you mean --soc?"),
        (["compile", "m.pt2"], "--soc is required"),
        (["job", "no-such-job"], "no-such-job"),
        (["jobs", "--state", "done"], "not one of queued, running"),
        (["socs", "SM8651"], "SM8650"),
        (["explain", "no.log"], "cannot open no.log"),
    ],
)
def test_a_wrong_command_exits_2_and_says_why(config, arguments, message):
    ran = hexforge("--config", config, *arguments)
    assert (ran.returncode, ran.stdout) == (2, "")
    assert message in ran.stderr


def test_up_leaves_a_folder_that_is_in_use_alone(config):
    ran = hexforge("up", "--data", config.parent, "--port", "0", "--http-port", "0", "--no-adb")
    assert (ran.returncode, "is in use" in ran.stderr, config.exists()) == (2, True, True)


def test_explain_reads_stdin_and_inspect_reads_a_model(model):
    ran = hexforge("explain", "-", "--json", stdin="[ERROR] [Qnn ExecuTorch]: QnnDsp Dynamic tensor is not supported\n")
    assert (ran.returncode, json.loads(ran.stdout)["cause"]) == (0, "dynamic_shape")
    assert json.loads(hexforge("inspect", model, "--json").stdout)["inputs"][0]["shape"] == ["1", "4"]
