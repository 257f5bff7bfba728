"""The metrics and logs of a real server, worker and farm, and deploy/monitoring, under a real Prometheus."""

import json
import re
import signal
import subprocess
import urllib.parse
from pathlib import Path

import pytest

from tests.support import onnx_models
from tests.support.api import Api
from tests.support.http import Http
from tests.support.service import BIN, Service, wait_for

HERE = Path(__file__).parent
ROOT = HERE.parents[1]
ALERTS = ROOT / "deploy/monitoring/alerts.yml"
PROGRAMS = ("server", "worker", "farm")


@pytest.fixture(scope="module")
def tools():
    return Path(subprocess.run([HERE / "install"], check=True, stdout=subprocess.PIPE, text=True).stdout.strip())


def log_of(service, program):
    text = (service.folder / f"{program}.log").read_text()
    return [json.loads(line) for line in text.splitlines(keepends=True) if line.endswith("\n")]


def port_of(service, program):
    """The port of its /metrics."""
    if program == "server":
        return Http(service.config["http_address"])
    log = service.folder / f"{program}.log"
    port = wait_for(lambda: re.search(r"probes are on port (\d+)", log.read_text()), f"the {program}'s port")[1]
    return Http(f"127.0.0.1:{port}")


def lose_a_lease(service, model):
    """A double takes a step and leaves. Another stands for a farm with a phone, whose sensors the emulator lacks."""
    admin = Http(service.config["http_address"], service.config["token"])
    job = admin.submit(admin.upload("net.onnx", model.read_bytes()), ["SM8750"])
    api = Api(service)
    with api.channel:
        toolchains = api.call("ListToolchains", {})[0].toolchains
        worker = {"id": "w", "name": "double", "toolchains": toolchains, "slots": 1, "step_memory_bytes": 1 << 33}
        api.call("Announce", {"worker": worker})
        assert api.call("ClaimStep", {"worker_id": "w", "lease_id": "l"})[0].lease.job_ids == [job["id"]]
        api.call("Announce", {"worker": worker, "leaving": True})
        readings = {"battery_percent": 80, "battery_celsius": 31.5, "thermal_status": 0}
        phone = {"serial": 'R5"\\', "soc": "SM8550", "state": "DEVICE_STATE_IDLE", "readings": readings}
        api.call("Announce", {"worker": {"id": "f", "name": "lab", "devices": [phone]}})
    return job


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    """It has validated a model, had it from the cache, and failed a job by a lost lease."""
    folder = tmp_path_factory.mktemp("monitoring")
    both = ["--log-format", "json", "--metrics-port", 0]
    server = ["--log-format", "JSON", "--max-attempts", 1, "--lease-time", "10m"]
    with Service(folder, server=server, worker=[*both, "--slots", 1, "--soc", "SM8650"], farm=both) as service:
        model = onnx_models.save_conv_net(folder / "net.onnx")
        service.validated = service.json("compile", model, "--soc", "SM8650", "--validate")
        service.json("compile", model, "--soc", "SM8650", "--no-validate")
        service.lost = lose_a_lease(service, model)
        for program in ("worker", "farm"):
            port = port_of(service, program)
            wait_for(lambda port=port: b"hexforge_attempts_running 0" in port.get("/metrics").body, "its last step")
        yield service


@pytest.fixture(scope="module")
def query(tools, lab):
    """Asks a Prometheus that has scraped all three programs. Gives the values."""
    targets = [port_of(lab, program).address for program in PROGRAMS]
    scrape = {"job_name": "hexforge", "scrape_interval": "5s", "static_configs": [{"targets": targets}]}
    config, log = lab.folder / "prometheus.yml", lab.folder / "prometheus.log"
    config.write_text(json.dumps({"rule_files": [str(ALERTS)], "scrape_configs": [scrape]}))
    flags = [f"--config.file={config}", f"--storage.tsdb.path={lab.folder}/tsdb", "--web.listen-address=127.0.0.1:0"]
    with log.open("w") as output, subprocess.Popen([tools / "prometheus", *flags], stderr=output) as process:
        try:
            wait_for(lambda: "ready to receive" in log.read_text(), "Prometheus")
            found = wait_for(lambda: re.search(r'"Listening on" address=(\S+)', log.read_text()), "its address")

            def query(expression):
                answer = Http(found[1]).get("/api/v1/query?" + urllib.parse.urlencode({"query": expression}))
                assert answer.status == 200, (expression, answer.body)
                return [float(series["value"][1]) for series in answer.json["data"]["result"]]

            wait_for(lambda: query("up") == [1, 1, 1], "a scrape of each program")
            yield query
        finally:
            process.kill()


def test_the_alerts_fire_when_they_should(tools):
    subprocess.run([tools / "promtool", "check", "rules", ALERTS], check=True)
    subprocess.run([tools / "promtool", "test", "rules", HERE / "alerts_test.yml"], check=True)
    tested = set(re.findall(r'alertname="(\w+)"', (HERE / "alerts_test.yml").read_text()))
    assert tested == set(re.findall(r"alert: (\w+)", ALERTS.read_text()))


@pytest.mark.parametrize("program", PROGRAMS)
def test_promtool_finds_no_fault_and_the_docs_have_every_metric(tools, lab, program):
    text = port_of(lab, program).get("/metrics").body.decode()
    subprocess.run([tools / "promtool", "check", "metrics"], input=text, text=True, check=True)
    docs = (ROOT / "docs/monitoring.md").read_text()
    assert [name for name in re.findall(r"# TYPE (\w+)", text) if f"`{name}`" not in docs] == []
    assert lab.validated["id"] not in text


def test_the_numbers_are_what_happened(query):
    expected = {
        "hexforge_jobs_accepted_total": 3,
        'hexforge_jobs_ended_total{state="succeeded"}': 2,
        'hexforge_job_failures_total{cause="lease_lost",fault="machine"}': 1,
        "hexforge_leases_lost_total": 1,
        "hexforge_cache_hits_total": 1,
        "hexforge_cache_misses_total": 1,
        "hexforge_cache_saved_seconds_total > bool 0": 1,
        "hexforge_cache_size_bytes > bool 10000": 1,
        'hexforge_rpcs_total{method="JobService/SubmitJob",code="OK"}': 3,
        'hexforge_step_duration_seconds_count{kind="compile",state="succeeded"}': 1,
        'hexforge_step_wait_seconds_count{kind="compile"}': 2,
        "sum(hexforge_queue_depth)": 0,
        'hexforge_pool_slots{pool="SM8650"}': 1,
        'hexforge_device_state{serial="emulator",state="idle",emulated="true"}': 1,
        'hexforge_device_temperature_celsius{farm="lab",sensor="battery"}': 31.5,
        'hexforge_attempts_total{task="compile",outcome="succeeded"}': 1,
        'hexforge_attempts_total{task="run",outcome="succeeded"}': 1,
        'sum(hexforge_client_rpcs_total{method="FinishStep",code="OK"})': 4,
        "hexforge_worker_slots": 1,
        'hexforge_farm_devices{state="usable"}': 1,
        "sum(hexforge_server_connected)": 2,
    }
    assert {expression: query(expression) for expression in expected} == {k: [v] for k, v in expected.items()}


def test_every_panel_and_alert_asks_for_real_metrics_and_labels(query):
    panels = json.loads((ROOT / "deploy/monitoring/grafana.json").read_text())["panels"]
    targets = [target for panel in panels for target in panel.get("targets", [])]
    rules = re.findall(r"expr: \|?(.*?)\n +(?:for|labels):", ALERTS.read_text(), re.DOTALL)
    assert len(rules) == ALERTS.read_text().count("- alert:")
    assert len(targets) >= len(panels) / 2
    for expression, legend in [(t["expr"], t.get("legendFormat", "")) for t in targets] + [(r, "") for r in rules]:
        query(re.sub(r"\$__\w+", "5m", expression))
        names = re.findall(r"\b(?:hexforge|process)_\w+", expression)
        assert names
        grouped = ",".join(re.findall(r"\b(?:by|on) \(([^)]*)\)", expression))
        labels = (
            re.findall(r"\w+", grouped) + re.findall(r'(\w+)[=!]=?~?"', expression) + re.findall(r"{{(\w+)", legend)
        )
        for name in names:
            assert query(name), f"{name} is no metric, in {expression}"
        for label in labels:
            assert any(query(f'{name}{{{label}!=""}}') for name in names), f"{label} is no label, in {expression}"


def test_each_programs_log_is_json_and_names_the_job(lab):
    for program in PROGRAMS:
        lines = log_of(lab, program)
        assert all({"time", "level", "program", "message"} <= set(line) for line in lines)
        about_job = [line for line in lines if lab.validated["id"] in line.get("jobs", [])]
        assert any("succeeded" in line["message"] for line in about_job), program
    (fault,) = [line for line in log_of(lab, "server") if line["level"] == "warning"]
    assert (fault["jobs"], fault["step"]) == ([lab.lost["id"]], lab.lost["steps"][0]["id"])


def test_a_farm_is_ready_only_while_its_server_answers(tmp_path):
    with Service(tmp_path, server=["--lease-time", "2s"], worker=None, farm=["--metrics-port", 0]) as service:
        farm = port_of(service, "farm")
        wait_for(lambda: farm.get("/readyz").status == 200, "the farm")
        command = [BIN / "hexforge-worker", "--config", tmp_path / "data/worker.toml", "--work", tmp_path / "worker"]
        command += ["--metrics-port", farm.address.rpartition(":")[2]]
        second = subprocess.run(command, capture_output=True, text=True, check=False, timeout=120)
        assert (second.returncode, "choose another --metrics-port" in second.stderr) == (3, True)

        service.stop("server", signal.SIGTERM)
        wait_for(lambda: farm.get("/readyz").status == 503, "the farm to miss its server")
        assert farm.get("/healthz").status == 200
        assert b"hexforge_server_connected 0" in farm.get("/metrics").body
        service.start("server")
        wait_for(lambda: farm.get("/readyz").status == 200, "the farm to find its server")
