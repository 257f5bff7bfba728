"""A user who remembers all that the service has promised, and holds it to that after a fault."""

import json
import shutil
import sqlite3
import subprocess
from contextlib import closing

import numpy as np

from tests.storage import audit
from tests.storage.cluster import make_toolchain
from tests.support import onnx_models
from tests.support.service import BIN, Service, wait_for


class Witness:
    """It runs a real server and a real worker, whose compiler is the double that puts a word before the model."""

    def __init__(self, folder, *server_flags, postgres=None, database=None, prefix=(), variables=None):
        """`variables` are for all programs. With `postgres`, `database` is its URL for the audit."""
        self.folder = folder
        self.postgres, self.database = postgres, database
        worker = ["--toolchain", make_toolchain(folder / "toolchain"), "--slots", 2, "--step-memory", "4G"]
        # Each fault may cost a step an attempt.
        self.service = Service(folder, prefix, server=["--max-attempts", 100, *server_flags], worker=worker, farm=None)
        self.service.environment |= variables or {}
        # While this file exists, no compile ends.
        self.hold = folder / "toolchain/hold"
        self.models = []
        # By the model's number: the id of its accepted job, and that job as it was first seen ended.
        self.accepted = {}
        self.ended = {}

    def __enter__(self):
        self.service.__enter__()
        try:
            self.sql(audit.POSTGRES if self.postgres else audit.SQLITE, script=True)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.service.__exit__()

    def sql(self, statement, script=False):
        if self.postgres:
            return self.postgres.sql(self.database, statement)
        with closing(sqlite3.connect(self.service.data / "hexforge.db", timeout=60)) as database:
            return [row[0] for row in (database.executescript if script else database.execute)(statement)]

    def restart_server(self):
        self.service.start("server")
        wait_for(lambda: self.service.check_alive() and self.service.cli("jobs", status=None).returncode == 0, "it")

    def new_model(self, weights=4):
        """Gives its number."""
        number = len(self.models)
        signature = f"(float[1, {weights}] x) => (float[1, {weights}] y)"
        weight = {"w": np.full(weights, number, np.float32)}
        self.models.append(onnx_models.save(self.folder / f"net{number}.onnx", signature, "y = Add(x, w)", weight))
        return number

    def start_submitting(self, number):
        flags = ["--soc", "SM8650", "--no-wait", "--json", "--request-id", number, "--label", f"model={number}"]
        flags.append("--no-validate")
        return self.service.start_cli("compile", self.models[number], *flags)

    def finish_submitting(self, number, process):
        """Gives the refusal, or nothing."""
        result = self.service.finish_cli(process, status=None)
        if result.returncode != 0:
            assert result.returncode == 3, f"the service's fault must not be taken for the user's: {result.stderr}"
            assert ("hexforge up" in result.stderr) == ("cannot reach the server" in result.stderr)
            return result.stderr
        job = json.loads(result.stdout)["id"]
        assert self.accepted.setdefault(number, job) == job
        return ""

    def submit(self, number):
        return self.finish_submitting(number, self.start_submitting(number))

    def submit_and_hold(self, number):
        """Returns once its compiler runs."""
        self.hold.touch()
        assert self.submit(number) == ""
        wait_for(lambda: "compiling" in self.service.cli("logs", self.accepted[number]).stdout, "the compiler")

    def collect(self, number):
        """Waits for the job, which must give the right binary, and never change again."""
        out = self.folder / "out"
        shutil.rmtree(out, ignore_errors=True)
        job = self.service.json("fetch", self.accepted[number], "--wait", "-o", out)
        assert job["state"] == "STATE_SUCCEEDED"
        assert (out / f"SM8650/net{number}_ctx.onnx").read_bytes() == b"compiled " + self.models[number].read_bytes()
        assert self.ended.setdefault(number, job) == job
        return job

    def verify(self):
        """Once the faults are over. A submission that was refused is repeated, as its user would."""
        for number in self.accepted:
            assert self.service.json("job", self.accepted[number])["missingInputs"] == []
            self.collect(number)
        for number in set(range(len(self.models))) - set(self.accepted):
            assert self.submit(number) == ""
            self.collect(number)
        assert sorted(self.sql("SELECT id FROM jobs")) == sorted(self.accepted.values())
        assert len(self.sql("SELECT id FROM steps")) == len(self.accepted)
        assert self.sql(audit.FINDINGS) == []
        assert self.service.check_alive()
        check = [*self.service.prefix, BIN / "hexforge-server", "check", "--data", self.service.data]
        result = subprocess.run(check, env=self.service.environment, capture_output=True, text=True, timeout=300)
        assert result.returncode == 0, result.stdout + result.stderr
