"""The Compose file and the systemd units."""

import re
import subprocess

from tests.deploy.files import ROOT, UNITS, compose, run, tools
from tests.support.service import BIN


def test_compose_builds_stages_that_exist_and_publishes_only_to_loopback():
    services = compose()["services"]
    assert set(services) == {"server", "worker", "emulator"}
    for service in services.values():
        build = service["build"]
        assert build["context"] == str(ROOT)
        assert re.search(rf"^FROM \S+ AS {build['target']}$", (ROOT / build["dockerfile"]).read_text(), re.MULTILINE)
    assert [port["host_ip"] for service in services.values() for port in service.get("ports", [])] == ["127.0.0.1"] * 2


def test_compose_says_how_to_make_a_missing_token():
    assert "openssl rand" in compose(tokens={}, succeeds=False)


def test_systemd_has_no_complaint_about_the_units(tmp_path):
    tools()
    assert len(UNITS) == 3
    for unit in UNITS:
        (tmp_path / unit.name).write_text(unit.read_text().replace("ExecStart=", f"ExecStart={BIN}/"))
    command = ["systemd-analyze", "verify", "--man=no", *tmp_path.iterdir()]
    result = subprocess.run(command, capture_output=True, text=True, timeout=300)
    # An unknown key is only a warning.
    assert (result.returncode, [line for line in result.stderr.splitlines() if "hexforge" in line]) == (0, [])


def test_the_users_of_the_units_are_created(tmp_path):
    tools()
    (tmp_path / "etc").mkdir()
    run("unshare", "--map-root-user", "systemd-sysusers", "--root", tmp_path, ROOT / "deploy/systemd/sysusers.conf")
    created = {line.split(":")[0] for line in (tmp_path / "etc/passwd").read_text().splitlines()}
    assert created == {re.search(r"^User=(.*)", unit.read_text(), re.MULTILINE)[1] for unit in UNITS}
