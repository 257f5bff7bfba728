"""The operators' commands, and a real compile and validation on PostgreSQL and S3."""

import os
import shutil
import signal
import sqlite3
import subprocess
from contextlib import closing

import pytest

from tests.support import onnx_models
from tests.support.service import BIN, Service, wait_for


class Installation:
    def __init__(self, stack, folder, shared=False):
        self.stack = stack
        self.folder = folder
        self.data = folder / "data"
        folder.mkdir()
        self.flags = []
        if shared:
            self.share()

    def share(self):
        self.database, self.blobs = self.stack.postgres.create(), self.stack.seaweed.create()
        self.flags = ["--database", self.database, "--blobs", self.blobs]

    def service(self, *server_flags, **programs):
        programs = {"worker": None, "farm": None, **programs}
        service = Service(self.folder, self.stack.rig.prefix, server=[*self.flags, *server_flags], **programs)
        service.environment |= self.stack.seaweed.environment
        return service

    def command(self, *arguments, status=0, **variables):
        command = [*self.stack.rig.prefix, BIN / "hexforge-server", *arguments, "--data", self.data, *self.flags]
        environment = os.environ | self.stack.seaweed.environment | variables
        result = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=300)
        output = result.stdout + result.stderr
        assert result.returncode == status, output
        assert self.stack.postgres.password not in output and environment["AWS_SECRET_ACCESS_KEY"] not in output
        return output

    def adopt_tokens_of(self, other):
        self.data.mkdir(exist_ok=True)
        for name in ("client.toml", "worker.toml"):
            shutil.copy(other.data / name, self.data)

    def key(self, sha256):
        return f"{self.blobs.split('/', 3)[3]}/default/{sha256}"


def compile_flags(model, out, check="--no-validate"):
    return ["compile", model, "--soc", "SM8650", "-o", out, check]


def all_rows(data):
    with closing(sqlite3.connect(data / "hexforge.db")) as database:
        tables = database.execute("SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT LIKE 'sqlite%'")
        return {name: sorted(database.execute(f"SELECT * FROM {name}"), key=repr) for [name] in tables.fetchall()}


def until_it_answers(service):
    wait_for(lambda: service.check_alive() and service.cli("jobs", status=None).returncode == 0, "the server")


@pytest.fixture(scope="module")
def original(stack, tmp_path_factory):
    """An installation on PostgreSQL and S3 that has compiled and validated a model, and its backup."""
    folder = tmp_path_factory.mktemp("original")
    original = Installation(stack, folder / "shared", shared=True)
    original.model = onnx_models.save_conv_net(folder / "net.onnx")
    original.out = folder / "out"
    original.backup = folder / "my backup é"
    with original.service(worker=["--slots", 1], farm=[]) as service:
        original.job = service.json(*compile_flags(original.model, original.out, "--validate"))
        original.log = service.cli("logs", original.job["id"]).stdout
        assert "(1 jobs)" in original.command("backup", original.backup)
    return original


def restored(original, folder, shared):
    copy = Installation(original.stack, folder, shared)
    copy.command("restore", original.backup)
    copy.adopt_tokens_of(original)
    return copy


def test_a_model_is_compiled_and_validated_on_postgres_and_s3(original):
    [target] = original.job["targets"]
    assert original.job["state"] == "STATE_SUCCEEDED"
    assert target["validation"]["outputs"][0]["sqnrDb"] > 30
    binary = target["artifacts"][0]
    [downloaded] = original.out.rglob(binary["name"])
    assert original.stack.seaweed.request("GET", original.key(binary["sha256"])) == (200, downloaded.read_bytes())
    assert not (original.data / "hexforge.db").exists() and not (original.data / "blobs").exists()
    assert "problems: 0" in original.command("check")


def test_a_move_keeps_every_row_the_tokens_the_logs_and_the_cache(original, tmp_path):
    moved = restored(original, tmp_path / "moved", shared=False)
    assert "needs --database" in moved.command("move", status=2)
    with moved.service() as service:
        until_it_answers(service)
        moved.share()
        assert "stop its server first" in moved.command("move", status=3)
    assert "(1 jobs)" in moved.command("move")
    assert "has rows" in moved.command("move", status=3)
    moved.command("backup", tmp_path / "after")
    assert all_rows(tmp_path / "after") == all_rows(moved.data)
    shutil.rmtree(moved.data / "blobs")
    with moved.service() as service:
        until_it_answers(service)
        assert service.config["token"] == original.service().config["token"]
        assert service.cli("logs", original.job["id"]).stdout == original.log != ""
        again = service.json(*compile_flags(original.model, tmp_path / "out"))
        assert all(step["cacheHit"] for step in again["steps"])
        assert [job["id"] for job in service.json("jobs")["jobs"]] == [again["id"], original.job["id"]]


def test_check_names_each_kind_of_damage_and_repairs_the_account_of_blobs(original, tmp_path):
    damaged = restored(original, tmp_path / "damaged", shared=True)
    postgres, seaweed = original.stack.postgres, original.stack.seaweed
    flipped, missing, stray = postgres.sql(damaged.database, "SELECT sha256 FROM blobs LIMIT 3")
    seaweed.request("PUT", damaged.key(flipped), b"other bytes")
    seaweed.request("DELETE", damaged.key(missing))
    postgres.sql(damaged.database, f"DELETE FROM blobs WHERE sha256 = '{stray}'")
    found = damaged.command("check", status=1)
    for words in (f"{flipped} is corrupt", f"{missing} is missing", f"{stray} is outside", "the budget counts"):
        assert words in found
    assert "problems: 4, repaired: 4" in damaged.command("check", "--repair")
    assert "problems: 0" in damaged.command("check")
    assert seaweed.request("GET", damaged.key(stray))[0] == 200

    postgres.sql(damaged.database, "DELETE FROM steps; UPDATE jobs SET record = '\\xff'")
    found = damaged.command("check", "--repair", status=1)
    assert "results.step_id names" in found and f"the record of {original.job['id']} in jobs is corrupt" in found


def test_a_server_with_another_blob_store_than_the_databases_is_refused(original, tmp_path):
    copy = restored(original, tmp_path / "copy", shared=True)
    copy.flags[-1] = original.blobs
    assert "the same --blobs" in copy.command(status=3)
    assert "the same --blobs" in copy.command("backup", tmp_path / "backup", status=3)
    copy.flags[-1] = original.stack.seaweed.create()
    assert "is missing (repaired)" in copy.command("check", "--repair", "--new-blob-store")
    assert "problems: 0" in copy.command("check")


def test_a_mistake_is_named_and_nothing_is_overwritten(original, tmp_path):
    assert "give a new or an empty folder" in original.command("backup", original.backup, status=2)
    assert "has rows" in original.command("restore", original.backup, status=3)
    assert "SignatureDoesNotMatch" in original.command("check", status=3, AWS_SECRET_ACCESS_KEY="mistyped")
    empty = Installation(original.stack, tmp_path / "empty")
    assert "neither a data folder nor a whole backup" in empty.command("restore", tmp_path, status=2)
    assert "neither a data folder" in empty.command("check", status=2)
    for days in ("90", "3m", "0d", "soon"):
        assert "write 90d" in empty.command("--keep-jobs", days, status=2)
    assert "postgres://" in empty.command("--database", "mysql://host/db", status=2)
    assert "s3://" in empty.command("--blobs", "https://host/bucket", status=2)
    empty.flags = ["--database", original.database, "--blobs", "s3://absent"]
    assert "NoSuchBucket" in empty.command("check", status=3)


@pytest.mark.parametrize("shared", [False, True])
def test_retention_deletes_old_logs_and_jobs_but_not_cached_binaries(original, tmp_path, shared):
    copy = restored(original, tmp_path / "copy", shared)
    with copy.service("--keep-logs", "1s", "--keep-jobs", "90 days") as service:
        until_it_answers(service)

        def logs_are_gone():
            log = service.cli("logs", original.job["id"]).stdout
            return log.count("--keep-logs") == len(original.job["steps"]) and "attempt 1" not in log

        wait_for(logs_are_gone, "the logs to go")
    with copy.service("--keep-jobs", "1s") as service:
        until_it_answers(service)
        wait_for(lambda: not service.json("jobs").get("jobs"), "the job to go")
    assert "problems: 0" in copy.command("check")
    with copy.service() as service:
        until_it_answers(service)
        again = service.json(*compile_flags(original.model, tmp_path / "out"))
        assert again["targets"][0]["cacheHit"]


def test_a_server_outlives_a_crash_of_postgres_and_of_s3(original, tmp_path):
    copy = restored(original, tmp_path / "copy", shared=True)
    with copy.service() as service:
        until_it_answers(service)
        for store in (original.stack.postgres, original.stack.seaweed):
            store.crash()
            store.start()
        again = service.json(*compile_flags(original.model, tmp_path / "out"))
        assert again["targets"][0]["artifacts"] == original.job["targets"][0]["artifacts"]
        assert service.stop("server", signal.SIGTERM) == 0
    assert original.stack.postgres.password not in (copy.folder / "server.log").read_text()
