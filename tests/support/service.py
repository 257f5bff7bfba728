"""The real server, worker and farm, each as its own process, and the command line that talks to them."""

import json
import os
import signal
import subprocess
import time
import tomllib
from pathlib import Path

BIN = Path(__file__).resolve().parents[2] / "build" / "bin"


def wait_for(condition, what, seconds=180, pause=0.05):
    """Gives the condition's first true value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"waited {seconds} s for {what}"
        time.sleep(pause)
    return value


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


def descendants(pid):
    found = []
    for listing in Path(f"/proc/{pid}/task").glob("*/children"):
        try:
            children = listing.read_text().split()
        except (FileNotFoundError, ProcessLookupError):
            continue
        for child in map(int, children):
            found += [child, *descendants(child)]
    return found


class Client:
    """`hexforge`, for the service whose data is in `data`. In a rig, `prefix` is the rig's."""

    def __init__(self, data, prefix=()):
        self.data = data
        self.prefix = list(prefix)
        self.environment = {k: v for k, v in os.environ.items() if k not in ("HEXFORGE_SERVER", "HEXFORGE_TOKEN")}
        self.environment["HEXFORGE_CONFIG"] = str(data / "client.toml")
        # The developer's own may hold kits.
        self.environment["HEXFORGE_HOME"] = str(data.parent / "home")

    @property
    def config(self):
        return tomllib.loads((self.data / "client.toml").read_text())

    def start_cli(self, *arguments):
        command = [*self.prefix, BIN / "hexforge", *map(str, arguments)]
        pipe = subprocess.PIPE
        return subprocess.Popen(command, env=self.environment, stdout=pipe, stderr=pipe, text=True, errors="replace")

    def finish_cli(self, process, status=0):
        try:
            out, err = process.communicate(timeout=900)
        finally:
            process.kill()
        assert status is None or process.returncode == status, f"exit status {process.returncode}\n{out}\n{err}"
        return subprocess.CompletedProcess(process.args, process.returncode, out, err)

    def cli(self, *arguments, status=0):
        return self.finish_cli(self.start_cli(*arguments), status)

    def json(self, *arguments, status=0):
        return json.loads(self.cli(*arguments, "--json", status=status).stdout)

    def wait_for_step(self, job_id, kind):
        """Until a step of this kind, such as "COMPILE", runs."""

        def running():
            job = self.json("job", job_id)
            assert job["state"] in ("STATE_QUEUED", "STATE_RUNNING"), job
            return [s for s in job["steps"] if s["kind"] == f"STEP_KIND_{kind}" and s["state"] == "STATE_RUNNING"]

        return wait_for(running, f"a {kind} step to run")[0]


class Service(Client):
    """Outside a rig, its farm leaves adb alone."""

    def __init__(self, folder, prefix=(), **flags):
        """`flags` gives more of them to the `server`, the `worker` or the `farm`. None leaves that program out."""
        super().__init__(folder / "data", prefix)
        self.folder = folder
        self.flags = {"server": [], "worker": [], "farm": [], **flags}
        self.processes = {}
        # By program: more of its environment.
        self.variables = {}

    def __enter__(self):
        try:
            self.start("server")
            wait_for((self.data / "client.toml").exists, "the server")
            for program in ("worker", "farm"):
                if self.flags[program] is not None:
                    self.start(program)
            if self.flags["worker"] is not None:
                # Asking more often would take the CPU from its imports.
                wait_for(lambda: self.check_alive() and self.json("toolchains")["toolchains"], "the worker", pause=0.5)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        for program in ("farm", "worker", "server"):
            if program in self.processes:
                # SIGTERM would wait for running steps.
                self.stop(program, signal.SIGINT)

    def start(self, program):
        if program == "server":
            before = self.config if (self.data / "client.toml").exists() else {}
            port, http_port = (before.get(key, "0").rpartition(":")[2] for key in ("address", "http_address"))
            flags = ["--data", self.data, "--port", port, "--http-port", http_port]
        else:
            flags = ["--config", self.data / "worker.toml", "--work", self.folder / program]
            flags += ["--no-adb"] if program == "farm" and not self.prefix else []
        command = [*self.prefix, BIN / f"hexforge-{program}", *map(str, flags + self.flags[program])]
        environment = self.environment | self.variables.get(program, {})
        with (self.folder / f"{program}.log").open("ab") as log:
            self.processes[program] = subprocess.Popen(command, env=environment, stdout=log, stderr=log)

    def stop(self, program, with_signal=signal.SIGKILL):
        process = self.processes.pop(program)
        process.send_signal(with_signal)
        try:
            return process.wait(60)
        finally:
            process.kill()

    def check_alive(self):
        for program, process in self.processes.items():
            assert process.poll() is None, (self.folder / f"{program}.log").read_text()
        return True
