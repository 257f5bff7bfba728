"""The .deb files and the tarball, as deploy/package makes them, installed away from the checkout."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.deploy.files import ROOT, UNITS, run
from tests.support import onnx_models
from tests.support.service import wait_for

TOOLCHAIN = (ROOT / "build/share/hexforge/toolchain").resolve()
AS_ROOT = ["unshare", "--map-root-user", "--mount"]
HIDE_CHECKOUT = [*AS_ROOT, "sh", "-c", 'mount -t tmpfs none "$0" && exec "$@"', ROOT]
LAY_OVER_USR = ["sh", "-c", 'mount -t overlay none -o "lowerdir=$0/usr:/usr" /usr && exec "$@"']


@pytest.fixture(scope="module")
def packages(tmp_path_factory):
    folder = tmp_path_factory.mktemp("packages")
    run(ROOT / "deploy/package", folder, env=os.environ)
    return folder


@pytest.fixture(scope="module")
def unpacked(packages, tmp_path_factory):
    folder = tmp_path_factory.mktemp("a prefix")
    run("tar", "--extract", "--strip-components=1", "--file", *packages.glob("*.tar.gz"), cwd=folder)
    return folder


def dpkg(root, *arguments):
    flags = [f"--root={root}", f"--log={root}/log", "--force-script-chrootless", "--no-triggers"]
    return run(*AS_ROOT, "dpkg", *flags, *arguments, env={"PATH": "/usr/sbin:/usr/bin:/sbin:/bin"})


def run_the_main_job(hexforge, folder):
    home = {"HOME": str(folder), "HEXFORGE_HOME": str(TOOLCHAIN.parents[1]), "PATH": "/usr/bin:/bin"}
    user = {"env": {**home, "HEXFORGE_CONFIG": str(folder / "data/client.toml")}, "cwd": folder}
    model = onnx_models.save_conv_net(folder / "model.onnx")
    flags = ["--data=data", "--port=0", "--http-port=0", "--no-adb", "--slots=1"]
    with subprocess.Popen([*hexforge, "up", *flags], **user) as up:
        try:
            wait_for(lambda: up.poll() is not None or (folder / "data/client.toml").exists(), "up", seconds=600)
            job = json.loads(run(*hexforge, "compile", model, "--soc", "SM8650", "--validate", "--json", **user))
        finally:
            up.terminate()
    assert job["targets"][0]["validation"]["outputs"][0]["sqnrDb"] > 40


def test_the_debs_install_run_the_main_job_without_the_checkout_and_leave_nothing(packages, tmp_path):
    root = tmp_path / "root"
    for folder in ("var/lib/dpkg/info", "var/lib/dpkg/updates", "etc"):
        (root / folder).mkdir(parents=True)
    # So that dpkg holds the dependencies against this machine's packages.
    shutil.copy("/var/lib/dpkg/status", root / "var/lib/dpkg")
    (root / "var/lib/dpkg/info/format").write_text("1\n")
    dpkg(root, "--install", *packages.glob("*.deb"))
    assert re.findall(r"^[\w-]+", (root / "etc/passwd").read_text(), re.MULTILINE) == ["hexforge-server", "hexforge"]
    assert (root / "usr/lib/cmake/Hexforge/HexforgeConfig.cmake").exists()
    run_the_main_job([*HIDE_CHECKOUT, *LAY_OVER_USR, root, "hexforge"], tmp_path)
    dpkg(root, "--purge", "hexforge", "hexforge-dev")
    assert not [path for path in root.glob("usr/**/*") if not path.is_dir()]


def test_the_deb_depends_on_its_libraries_and_on_what_the_toolchain_needs(packages):
    fields = run("dpkg-deb", "--field", *packages.glob("hexforge_*.deb"), "Depends")
    names = {entry.split()[0] for entry in fields.split(",")}
    assert {"binutils", "libc6", "libseccomp2", "libsqlite3-0", "libpq5", "python3-venv", "libatomic1"} <= names
    assert not [name for name in names if name.endswith("-dev")]


def test_the_tarball_runs_the_main_job_without_the_checkout(unpacked, tmp_path):
    run_the_main_job([*HIDE_CHECKOUT, unpacked / "bin/hexforge"], tmp_path)


def test_the_packages_hold_the_same_files_with_the_licence_and_the_units_and_nothing_of_qualcomms(packages, unpacked):
    files = {str(path.relative_to(unpacked)): path for path in unpacked.rglob("*") if not path.is_dir()}
    listings = "".join(run("dpkg-deb", "--contents", deb) for deb in packages.glob("*.deb"))
    assert set(re.findall(r"^[^d].* \./usr/(.*)", listings, re.MULTILINE)) == set(files)
    assert set(re.findall(r"^\S+ (\S+)", listings, re.MULTILINE)) == {"root/root"}
    wanted = ["share/doc/hexforge/LICENSE", "share/doc/hexforge/NOTICE", "share/bash-completion/completions/hexforge"]
    assert {*wanted, *(f"lib/systemd/system/{unit.name}" for unit in UNITS)} <= set(files)
    assert not [path for path in unpacked.rglob("*") if path.is_symlink() or path.name == "__pycache__"]
    binaries = {Path(name).name for name, path in files.items() if path.read_bytes().startswith(b"\x7fELF")}
    ours = {"hexforge", *(f"hexforge-{name}" for name in ("server", "worker", "farm", "sandbox"))}
    assert binaries == ours | {"libhexforge_forks.so", "qnn_executor_runner", "hexforge_runner"}
