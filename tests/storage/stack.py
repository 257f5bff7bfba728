"""Real PostgreSQL and SeaweedFS, for tests and benchmarks.

PostgreSQL listens on a Unix socket only. SeaweedFS is in a rig's network namespace, so a program reaches it only if its
command starts with `rig.prefix`. Both end when this process does.
"""

import json
import os
import secrets
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

from tests.rig.rig import Rig
from tests.support.service import wait_for

INSTALL = Path(__file__).with_name("install")
# SeaweedFS's parts call each other through sockets with fixed names in /tmp, where two of them would cross. So its
# folder becomes its /tmp. The program is opened first, as it may lie under the real one.
OWN_TMP = ["unshare", "--mount", "sh", "-c", 'exec 9<"$0" && mount --bind . /tmp && cd /tmp && exec /dev/fd/9 "$@"']


def programs():
    """The folders of PostgreSQL's programs and of SeaweedFS's."""
    return [Path(line) for line in subprocess.check_output([INSTALL], text=True).splitlines()]


class Postgres:
    def __init__(self, programs):
        self.programs = programs
        self.password = secrets.token_hex(12)
        self.process = None
        # PostgreSQL refuses to run as root, and another user cannot enter root's pytest folder.
        self.folder = Path(tempfile.mkdtemp(prefix="hexforge-postgres-"))
        self.folder.chmod(0o711)
        self.as_owner = ["setpriv", "--pdeathsig=QUIT"]
        if os.geteuid() == 0:
            shutil.chown(self.folder, "nobody")
            self.as_owner += ["--reuid=nobody", "--regid=nogroup", "--clear-groups"]

    def __enter__(self):
        try:
            (self.folder / "password").write_text(self.password)
            (self.folder / "password").chmod(0o644)
            flags = ["--username=hexforge", "--auth=scram-sha-256", "--pwfile=password", "-E", "UTF8", "--no-locale"]
            initdb = [*self.as_owner, self.programs / "initdb", *flags, "--no-sync", "data"]
            subprocess.run(initdb, cwd=self.folder, check=True, stdout=subprocess.DEVNULL)
            (self.folder / "password").unlink()
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.crash()
        shutil.rmtree(self.folder)

    def start(self):
        command = [*self.as_owner, self.programs / "postgres", "-D", "data", "-h", "", "-k", self.folder, "-p", "5432"]
        with (self.folder / "log").open("ab") as log:
            self.process = subprocess.Popen(command, cwd=self.folder, stdout=log, stderr=log)

        def ready():
            assert self.process.poll() is None, (self.folder / "log").read_text()
            return subprocess.run([self.programs / "pg_isready", "-q", "-d", self.url("postgres")]).returncode == 0

        wait_for(ready, "PostgreSQL")

    def crash(self):
        """It writes nothing more, and recovers from its log at the next start."""
        if self.process:
            self.process.send_signal(signal.SIGQUIT)
            self.process.wait(60)

    def url(self, database):
        return f"postgres://hexforge:{self.password}@/{database}?host={self.folder}&port=5432"

    def create(self):
        """Gives the URL of a new, empty database."""
        name = f"db{secrets.token_hex(4)}"
        self.sql(self.url("postgres"), f"CREATE DATABASE {name}")
        return self.url(name)

    def sql(self, url, statement):
        """Gives a line for each row."""
        command = [self.programs / "psql", "-XAtq", "-v", "ON_ERROR_STOP=1", "-d", url, "-c", statement]
        return subprocess.check_output(command, text=True).splitlines()


class Seaweed:
    """It checks signatures, and starts with one bucket."""

    def __init__(self, programs, rig):
        self.programs = programs
        self.rig = rig
        self.folder = rig.folder / "seaweed"
        self.process = None
        self.bucket = "hexforge"
        self.environment = {
            "AWS_ENDPOINT_URL": "http://127.0.0.1:8333",
            "AWS_REGION": "us-east-1",
            "AWS_ACCESS_KEY_ID": secrets.token_hex(8),
            "AWS_SECRET_ACCESS_KEY": secrets.token_hex(16) + "/+",
            "no_proxy": "*",
        }

    def __enter__(self):
        self.folder.mkdir()
        key = {
            "accessKey": self.environment["AWS_ACCESS_KEY_ID"],
            "secretKey": self.environment["AWS_SECRET_ACCESS_KEY"],
        }
        identity = {"name": "hexforge", "credentials": [key], "actions": ["Admin", "Read", "Write", "List"]}
        (self.folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
        try:
            self.start()
        except BaseException:
            self.crash()
            raise
        return self

    def __exit__(self, *_):
        self.crash()

    def start(self):
        flags = {
            "dir": "/tmp",
            "ip": "127.0.0.1",
            "ip.bind": "127.0.0.1",
            "master.telemetry": "false",
            "master.peers": "none",
            "master.volumeSizeLimitMB": 8000,
            "volume.max": 32,
            "volume.minFreeSpace": "100MiB",
            "filer.localSocket": "filer.sock",
            "s3": "true",
            "s3.config": "s3.json",
            "s3.localSocket": "s3.sock",
            "s3.port.iceberg": 0,
        }
        command = [*self.rig.prefix, *OWN_TMP, self.programs / "weed", "server"]
        command += [f"-{flag}={value}" for flag, value in flags.items()]
        # It would add six more volumes, but not in its first 15 s, and hold up writes until then.
        environment = {"PATH": os.environ["PATH"], "HOME": "/tmp", "WEED_MASTER_VOLUME_GROWTH_COPY_1": "1"}
        with (self.folder / "log").open("ab") as log:
            self.process = subprocess.Popen(command, cwd=self.folder, env=environment, stdout=log, stderr=log)

        def ready():
            assert self.process.poll() is None, (self.folder / "log").read_text()
            made = self.request("PUT", "")[0] in (200, 409) and self.request("PUT", "ready", b"yes")[0] == 200
            return made and self.request("GET", "ready") == (200, b"yes")

        wait_for(ready, "SeaweedFS")

    def crash(self):
        if self.process:
            self.process.kill()
            self.process.wait(60)

    def create(self):
        """Gives the URL of a new, empty prefix."""
        return f"s3://{self.bucket}/tests/{secrets.token_hex(4)}"

    def request(self, method, key, body=b"", bucket=None):
        """Gives the status and the body."""
        user = f"{self.environment['AWS_ACCESS_KEY_ID']}:{self.environment['AWS_SECRET_ACCESS_KEY']}"
        command = ["curl", "-s", "--noproxy", "*", "-m", "30", "-X", method, "-w", "%{http_code}", "--user", user]
        command += ["--aws-sigv4", "aws:amz:us-east-1:s3", "-H", "x-amz-content-sha256: UNSIGNED-PAYLOAD"]
        command += ["-H", "content-type: application/octet-stream", "--data-binary", "@-"] if body else []
        url = f"{self.environment['AWS_ENDPOINT_URL']}/{bucket or self.bucket}/{key}"
        answer = subprocess.run([*self.rig.prefix, *command, url], input=body, capture_output=True).stdout
        return int(answer[-3:]), answer[:-3]


def start_stack(exits, folder):
    """Gives a Rig, a Postgres and a Seaweed, which the ExitStack `exits` ends."""
    postgres_programs, seaweed_programs = programs()
    rig = exits.enter_context(Rig(folder))
    return rig, exits.enter_context(Postgres(postgres_programs)), exits.enter_context(Seaweed(seaweed_programs, rig))
