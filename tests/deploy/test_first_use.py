"""Installed programs set up their toolchain. A double of uv stands in for the download."""

import signal
import subprocess

import pytest

from tests.deploy.files import ROOT, run
from tests.support.service import descendants, is_running, wait_for

# The installation's packages are one folder. It ends when the test lets it.
UV = """#!/bin/sh
case "$3" in
  venv) for folder; do :; done; exec /usr/bin/python3 -m venv --without-pip "$folder" ;;
  pip) echo "$UV_CACHE_DIR $9" >>"$HOME/syncs"; [ ! -e "$HOME/offline" ] || exit 1
    echo "Downloading torch"; until [ -e "$HOME/may-end" ]; do sleep 0.02; done
    cd "$(dirname "$7")"/../lib/python*/site-packages && mkdir -p executorch onnxruntime/capi onnxruntime_qnn torch/lib
    cp /bin/true torch/lib/libtorch_python.so
    touch onnxruntime/capi/libonnxruntime.so.1.32.0 onnxruntime_qnn/libonnxruntime_providers_qnn.so ;;
esac
"""


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("a prefix")
    run("cmake", "--install", ROOT / "build", "--component", "programs", "--prefix", folder)
    return folder


class Machine:
    """It has no network."""

    def __init__(self, prefix, folder):
        self.prefix, self.folder = prefix, folder
        self.home = folder / "its home"
        self.variables = {"PATH": "/usr/bin:/bin", "HOME": str(folder), "HEXFORGE_HOME": "its home"}
        self.processes = []
        self.uv = self.home / "uv/bin/uv"
        self.uv.parent.mkdir(parents=True)
        self.uv.write_text(UV)
        self.uv.chmod(0o755)

    def start(self, program, *arguments, before="true"):
        offline = ["unshare", "--map-root-user", "--net", "--mount", "sh", "-c", f'{before} && exec "$@"', "sh"]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        command = [*offline, self.prefix / "bin" / program, *arguments]
        self.processes.append(subprocess.Popen(command, env=self.variables, cwd=self.folder, **pipes))
        return self.processes[-1]

    def start_download(self, *arguments):
        process = self.start("hexforge", *arguments)
        assert f"Installing the compiler toolchain (2 GB) in {self.home}/" in process.stderr.readline()
        assert process.stderr.readline() == "  Downloading torch\n"
        return process

    def finish(self, process, status=0):
        (self.folder / "may-end").touch()
        out, err = process.communicate(timeout=120)
        assert process.returncode == status, err
        return out, err

    @property
    def syncs(self):
        return (self.folder / "syncs").read_text().splitlines()

    @property
    def toolchain(self):
        (folder,) = self.home.glob("toolchains/*")
        return folder


@pytest.fixture
def machine(prefix, tmp_path):
    machine = Machine(prefix, tmp_path)
    yield machine
    (tmp_path / "may-end").touch()
    for process in machine.processes:
        with process:
            process.kill()


def test_two_setups_at_once_install_it_once_and_a_third_needs_no_write(machine):
    first = machine.start_download("setup")
    second = machine.start("hexforge", "setup")
    assert second.stderr.readline().startswith("Waiting for another setup")
    assert "Qualcomm_LICENSE.pdf" in machine.finish(first)[1]
    assert machine.finish(second) == (f"{machine.toolchain}\n", "")
    assert (machine.toolchain / "qnn/lib/x86_64-linux-clang").resolve().is_dir()
    read_only = 'mount --bind -o ro "its home" "its home"'
    assert machine.finish(machine.start("hexforge", "setup", before=read_only)) == (f"{machine.toolchain}\n", "")
    assert machine.syncs == [f"{machine.home}/uv-cache "]


def test_up_sets_it_up_first_and_after_ctrl_c_nothing_half_written_stays(machine):
    up = machine.start_download("up", "--port=0", "--http-port=0", "--no-adb")
    children = descendants(up.pid)
    up.send_signal(signal.SIGINT)
    assert up.wait(60) == 0
    wait_for(lambda: not any(map(is_running, children)), "the download to end")
    (machine.toolchain / "half-written").touch()
    machine.finish(machine.start_download("setup"))
    assert not (machine.toolchain / "half-written").exists()


def test_other_pins_are_installed_over_the_old_ones(machine):
    machine.finish(machine.start("hexforge", "setup"))
    (machine.toolchain / "requirements.txt").write_text("torch==1.0\n")
    machine.finish(machine.start("hexforge", "setup"))
    assert (machine.toolchain / "requirements.txt").read_text() == (
        ROOT / "deploy/requirements/toolchain.txt"
    ).read_text()
    assert len(machine.syncs) == 2


def test_an_update_that_keeps_failing_leaves_the_old_packages(machine):
    machine.finish(machine.start("hexforge", "setup"))
    (machine.toolchain / "requirements.txt").write_text("torch==1.0\n")
    (machine.folder / "offline").touch()
    for _ in range(2):
        machine.finish(machine.start("hexforge", "setup"), status=3)
        assert (machine.toolchain / "executorch").resolve().is_dir()
    (machine.folder / "offline").unlink()
    machine.finish(machine.start("hexforge", "setup"))
    assert [line.endswith("--reinstall") for line in machine.syncs] == [False, False, True, True]
    assert not (machine.toolchain / "requirements.old").exists()


@pytest.mark.parametrize(("status", "restarted"), [(0, ["server", "worker", "farm"]), (3, ["server"])])
def test_an_upgrade_of_the_package_updates_the_units_toolchain_before_it_restarts_them(tmp_path, status, restarted):
    for name in "hexforge", "systemd-sysusers", "systemctl", "deb-systemd-invoke":
        (tmp_path / name).write_text(
            f'#!/bin/sh\necho "{name} $* $HEXFORGE_HOME"; exit {status * (name == "hexforge")}'
        )
        (tmp_path / name).chmod(0o755)
    machine = (
        "mount -t tmpfs none /opt && mount -t tmpfs none /run && mkdir -p /opt/hexforge/toolchains /run/systemd/system"
    )
    script = f"{machine} && exec bash -s configure 0.0.1"
    done = subprocess.run(
        ["unshare", "--map-root-user", "--net", "--mount", "sh", "-c", script],
        input=(ROOT / "deploy/debian/postinst").read_text(),
        env={"PATH": f"{tmp_path}:/usr/bin:/bin"},
        capture_output=True,
        text=True,
        check=True,
    )
    *_, setup, restart = done.stdout.splitlines()
    assert setup == "hexforge setup /opt/hexforge"
    assert restart.split()[2:] == [f"hexforge-{name}.service" for name in restarted]
    assert ("hexforge setup" in done.stderr) == bool(status)


def test_offline_it_says_what_it_needs(machine):
    machine.uv.unlink()
    assert "It needs a Python package index" in machine.finish(machine.start("hexforge", "up"), status=3)[1]


def test_a_folder_that_cannot_be_written_is_named(machine):
    setup = machine.start("hexforge", "setup", before='mount --bind -o ro "its home" "its home"')
    assert f"Cannot write to {machine.home}. Set HEXFORGE_HOME" in machine.finish(setup, status=2)[1]


def test_a_worker_without_a_toolchain_names_the_command_that_installs_one(machine):
    machine.variables |= {"HEXFORGE_SERVER": "127.0.0.1:1", "HEXFORGE_TOKEN": "made-up"}
    said = machine.finish(machine.start("hexforge-worker"), status=2)[1]
    assert f"{machine.home}/toolchains/" in said and "`hexforge setup` installs one" in said
