"""What the deployment files pass to the programs, held against the real programs."""

import functools
import json
import re
import shutil
import ssl
import subprocess
import urllib.request
from contextlib import ExitStack
from pathlib import Path

import pytest

from tests.deploy.files import BARE, EVERYTHING, PLAINTEXT, ROOT, UNITS, compose, free_ports, pods, render, run
from tests.support.service import BIN, wait_for


def chart_commands():
    for values in (PLAINTEXT, EVERYTHING):
        for pod in pods(render(*values)).values():
            (container,) = pod["spec"]["containers"]
            yield container["args"], [variable["name"] for variable in container.get("env", [])]


def compose_commands():
    return [(service["command"], service["environment"]) for service in compose()["services"].values()]


def container_commands():
    for stage in (ROOT / "deploy/containers/Containerfile").read_text().split("\nFROM "):
        for command in re.findall(r"^CMD (.*)", stage, re.MULTILINE):
            yield json.loads(command), re.findall(r"^ENV (\w+)", stage, re.MULTILINE)


def unit_commands():
    for text in map(Path.read_text, UNITS):
        command = re.search(r"^ExecStart=(.*) \$FLAGS$", text, re.MULTILINE)[1]
        yield command.split(), re.findall(r"^Environment=(\w+)", text, re.MULTILINE)


@functools.cache
def flags_of(program):
    return set(re.findall(r"^ +(--[a-z-]+)", run(BIN / program, "--help"), re.MULTILINE))


@pytest.mark.parametrize("commands", [chart_commands, compose_commands, container_commands, unit_commands])
def test_every_flag_and_variable_is_one_that_its_program_reads(commands):
    found = list(commands())
    assert len(found) >= 2
    for (program, *arguments), variables in found:
        assert {argument.partition("=")[0] for argument in arguments} <= flags_of(program)
        for variable in variables:
            reader = Path(shutil.which("adb")) if variable.startswith("ADB_") else BIN / program
            is_read = f"{variable}\0".encode() in reader.read_bytes()
            assert is_read or f"$({variable})" in " ".join(arguments), f"{program} does not read {variable}"


def test_the_charts_server_and_farm_meet_over_mutual_tls_pass_their_probes_and_stop_cleanly(tmp_path):
    """Each gets its pod's flags, variables and secrets, but on loopback, SQLite and a local disk."""
    certificate = "req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    secrets = {"hexforge-tokens": {"admin": "a" * 32, "worker": "w" * 32}}
    for name in ("hexforge-tls", "hexforge-worker-tls"):
        run("openssl", *certificate.split(), "-keyout", "key", "-out", "cert", cwd=tmp_path)
        cert, key = ((tmp_path / file).read_text() for file in ("cert", "key"))
        secrets[name] = {"ca.crt": cert, "tls.crt": cert, "tls.key": key}
    ports = dict(zip(("50551", "50580", "50581"), map(str, free_ports(3)), strict=True))
    trust = ssl.create_default_context(cadata=secrets["hexforge-tls"]["ca.crt"])
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}), urllib.request.HTTPSHandler(context=trust))

    def start(name, stack):
        spec = pods(render(*EVERYTHING))[name]["spec"]
        (container,) = spec["containers"]
        root = tmp_path / name
        volumes = {volume["name"]: volume for volume in spec["volumes"]}
        for mount in container["volumeMounts"]:
            folder = root / mount["mountPath"].lstrip("/")
            folder.mkdir(parents=True)
            secret = volumes[mount["name"]].get("secret", {})
            files = secrets.get(secret.get("secretName"), {})
            for key in [item["key"] for item in secret.get("items", [])] or files:
                (folder / key).write_text(files[key])

        def local(text):
            text = re.sub(r"0\.0\.0\.0|^hexforge(?=:)", "127.0.0.1", text.replace("$(NAME)", name))
            return re.sub(r"(^|=)/", rf"\1{root}/", re.sub(r"505\d\d", lambda port: ports[port[0]], text))

        program, *flags = (local(a) for a in container["args"] if not a.startswith(("--database=", "--blobs=")))
        variables = {v["name"]: local(v["value"]) for v in container.get("env", []) if "value" in v}
        process = stack.enter_context(subprocess.Popen([BIN / program, *flags], env={**BARE, **variables}))
        stack.callback(process.kill)

        def get(probe, path=None):
            assert process.poll() is None
            request = container[probe]["httpGet"]
            port = next(port["containerPort"] for port in container["ports"] if port["name"] == request["port"])
            url = f"{request['scheme'].lower()}://127.0.0.1:{ports[str(port)]}{path or request['path']}"
            try:
                with opener.open(url, timeout=60) as answer:
                    return answer.read().decode() or "empty"
            except OSError:
                return None

        for probe in ("startupProbe", "livenessProbe", "readinessProbe"):
            wait_for(functools.partial(get, probe), f"the {probe} of {name}", pause=0.2)
        return process, get("livenessProbe", "/metrics")

    with ExitStack() as stack:
        server, metrics = start("hexforge-server", stack)
        farm, _ = start("hexforge-emulator", stack)
        for process in (farm, server):
            process.terminate()
            assert process.wait(60) == 0

    scaler = render(*EVERYTHING)["ScaledObject", "hexforge-worker-general"]["spec"]["triggers"][0]
    names = re.findall(r"hexforge_\w+", scaler["metadata"]["query"])
    assert len(names) == 2
    for name in names:
        assert f'{name}{{pool="any",runner="worker"}} 0' in metrics


def seconds(text):
    units = {"s": 1, "m": 60, "min": 60}
    return sum(int(count) * units[unit] for count, unit in re.findall(r"(\d+)([a-z]+)", text))


def test_whatever_stops_a_worker_or_farm_waits_a_minute_longer_than_it_drains():
    def default(program):
        return seconds(re.search(r"--drain-time T ?[=\[](\w+)", run(BIN / program, "--help"))[1])

    times = {}
    for name in ("worker", "emulator"):
        service = compose()["services"][name]
        times[f"Compose's {name}"] = default(service["command"][0]), seconds(service["stop_grace_period"])
    for program in ("hexforge-worker", "hexforge-farm"):
        unit = (ROOT / f"deploy/systemd/{program}.service").read_text()
        assert "\nKillMode=mixed\n" in unit
        times[program] = default(program), seconds(re.search(r"^TimeoutStopSec=(.*)", unit, re.MULTILINE)[1])
    for name, pod in pods(render(*EVERYTHING)).items():
        if flag := re.search(r"--drain-time=(\d+)", " ".join(pod["spec"]["containers"][0]["args"])):
            times[f"pod {name}"] = int(flag[1]), pod["spec"]["terminationGracePeriodSeconds"]
    assert times.pop("pod hexforge-worker-phones") == (3600, 3660)
    assert list(times.values()) == [(300, 360)] * 7, times
