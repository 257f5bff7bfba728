"""Another project builds against the C++ client, each way, and compiles a model with it."""

import json
import re
import shutil
from pathlib import Path

import pytest

from tests.deploy.files import ROOT, run
from tests.storage.cluster import make_toolchain
from tests.support import onnx_models
from tests.support.service import Service

CONSUMER = Path(__file__).with_name("consumer")
NOT_FOR_A_CLIENT = ("GTest", "CLI11", "CURL", "SQLite3", "PostgreSQL")


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    folder = tmp_path_factory.mktemp("service")
    with Service(folder, worker=["--toolchain", make_toolchain(folder / "toolchain")], farm=None) as service:
        yield service


def build_and_use(service, folder, *settings):
    """Gives the flags with which the project's own file was compiled."""
    shutil.copytree(CONSUMER, folder, dirs_exist_ok=True)
    absent = [f"-DCMAKE_DISABLE_FIND_PACKAGE_{name}=ON" for name in NOT_FOR_A_CLIENT]
    run(
        "cmake", "-S", ".", "-B", "out", "-GNinja", "-DCMAKE_EXPORT_COMPILE_COMMANDS=ON", *absent, *settings, cwd=folder
    )
    run("cmake", "--build", "out", "--parallel", "2", cwd=folder)

    model = onnx_models.save_conv_net(folder / "net.onnx")
    run(folder / "out/compile_model", model, "SM8650", folder / "binary", env=service.environment)
    assert (folder / "binary").read_bytes() == b"compiled " + model.read_bytes()
    commands = json.loads((folder / "out/compile_commands.json").read_text())
    command = next(entry["command"] for entry in commands if entry["file"] == str(folder / "main.cc"))
    return set(re.findall(r" (-[WOf]\S+|-include|-DNDEBUG)", command))


def test_find_package_finds_an_installation_that_was_moved(service, tmp_path):
    run("cmake", "--install", ROOT / "build", "--component", "dev", "--prefix", tmp_path / "first")
    prefix = (tmp_path / "first").rename(tmp_path / "a prefix")
    assert not [file for file in prefix.rglob("*.cmake") if str(ROOT) in file.read_text()]
    assert build_and_use(service, tmp_path, f"-DCMAKE_PREFIX_PATH={prefix}") == set()


def test_fetch_content_needs_only_the_clients_folders_and_sets_none_of_its_parents_flags(service, tmp_path):
    source = tmp_path / "hexforge"
    for name in ("cmake", "proto", "common", "client/connection"):
        shutil.copytree(ROOT / name, source / name)
    (source / "deploy").mkdir()
    for name in ("CMakeLists.txt", "deploy/paths.sh"):
        shutil.copy(ROOT / name, source / name)
    assert build_and_use(service, tmp_path, f"-DHEXFORGE_SOURCE={source}") == set()
    assert "\nCMAKE_BUILD_TYPE:STRING=\n" in (tmp_path / "out/CMakeCache.txt").read_text()
    run("cmake", "--install", tmp_path / "out", "--prefix", tmp_path / "installed")
    assert not (tmp_path / "installed").exists()
