"""`hexforge up`. Its compiler is a double, which starts at once."""

import contextlib
import signal

import pytest

from tests.storage.cluster import make_toolchain
from tests.support.kernel import REFUSING_KERNEL
from tests.support.service import Client, wait_for


@pytest.fixture
def user(tmp_path):
    client = Client(tmp_path / "data")
    client.environment["HEXFORGE_TOOLCHAIN_DIR"] = str(make_toolchain(tmp_path / "toolchain"))
    return client


@contextlib.contextmanager
def up(user, *flags, status=0):
    """Until it is ready or has ended. What it said is then in `user.said`."""
    process = user.start_cli("up", "--data", user.data, "--port", 0, "--http-port", 0, "--no-adb", *flags)
    try:
        wait_for(lambda: process.poll() is not None or (user.data / "client.toml").exists(), "hexforge up")
        yield
    finally:
        process.send_signal(signal.SIGINT)
        user.said = user.finish_cli(process, status).stderr


def test_it_keeps_to_its_own_folder_whatever_stores_the_environment_names(user, tmp_path):
    (elsewhere := tmp_path / "elsewhere").mkdir()
    user.environment |= {"HEXFORGE_BLOBS": str(elsewhere), "HEXFORGE_DATABASE": f"postgres:///x?host={elsewhere}"}
    with up(user):
        assert user.json("jobs")["jobs"] == []
    assert not list(elsewhere.iterdir())
    assert (user.data / "blobs").is_dir()
    assert "ignoring HEXFORGE_BLOBS, HEXFORGE_DATABASE" in user.said


def test_without_a_sandbox_it_starts_only_if_asked_and_says_how_to_get_one(user):
    user.prefix = REFUSING_KERNEL
    with up(user, status=2):
        assert not (user.data / "admin.toml").exists()
    assert "kernel.apparmor_restrict_unprivileged_userns=0" in user.said and "--allow-unsandboxed" in user.said
    with up(user, "--allow-unsandboxed"):
        assert user.json("pools")["pools"]
    assert "without a sandbox" in user.said


def test_it_forgets_jobs_after_the_time_given(user, tmp_path):
    (tmp_path / "junk.onnx").write_text("not a model")
    with up(user, "--keep-jobs", "1s", "--keep-logs", "1s"):
        job = user.json("compile", tmp_path / "junk.onnx", "--soc", "SM8650", status=2)
        wait_for(lambda: user.cli("job", job["id"], status=None).returncode == 2, "the job to go", pause=0.5)
