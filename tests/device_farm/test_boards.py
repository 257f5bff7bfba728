"""Linux boards, through the real ssh and sshd. An x86-64 one runs Qualcomm's emulator."""

import subprocess

import pytest

from tests.device_farm.driven_farm import BUILD, binary_run
from tests.rig.board import Board


@pytest.fixture
def board(rig, tmp_path):
    return Board(rig, tmp_path / "board", "SM8650", machine="x86_64").start()


def test_a_board_runs_steps_and_comes_back_after_a_loss_of_power(board, start_farm, binaries):
    farm = start_farm(board=board.serial, ssh_config=board.ssh_config)
    first = farm.start_step(board.serial, binaries, binary_run())
    assert min(output["sqnrDb"] for output in first.validation["outputs"]) > 40
    assert "Pushing kit" in first.log and list(board.home.glob(".cache/hexforge/bundles/*/model.pte"))

    board.kill()
    assert farm.start_step(board.serial, binaries, binary_run()).blame == ("FAULT_MACHINE", "device_lost")
    farm.await_device(board.serial, "UNAVAILABLE", "Connection refused")
    (copy,) = board.home.glob(".cache/hexforge/bundles/*/model.pte")
    copy.write_bytes(b"cut short")
    copy.chmod(0o444)
    board.start()
    again = farm.start_step(board.serial, binaries, binary_run())
    assert again.validation and again.log.count("Pushing") == 1


@pytest.mark.parametrize(
    ("emptied", "cure"), [("known_hosts", "check and keep its key"), ("user_key.pub", "with ssh-copy-id")]
)
def test_a_board_that_is_not_trusted_or_does_not_trust_says_so(board, start_farm, emptied, cure):
    (board.folder / emptied).write_text("")
    start_farm(board=board.serial, ssh_config=board.ssh_config).await_device(board.serial, "UNAVAILABLE", cure)
    assert not list(board.home.iterdir())


@pytest.mark.parametrize("typed", ["-oProxyCommand=x", "a b", "host:port", "me@"])
def test_what_is_no_boards_name_is_refused(typed):
    command = [BUILD / "bin/hexforge-farm", "--no-adb", f"--board={typed}"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert done.returncode == 2 and "is not [USER@]HOST[:PORT]" in done.stderr
