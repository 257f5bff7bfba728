"""The commands of docs/tutorial.md, as a reader types them: from the tarball, with the checkout hidden."""

import os
import re
import subprocess

import pytest

from tests.app.test_doctor import App
from tests.app.test_integrate import save_crops
from tests.deploy.files import ROOT, run
from tests.deploy.test_packages import HIDE_CHECKOUT, TOOLCHAIN
from tests.support.service import wait_for

BLOCKS = re.findall(r"(?ms)^```(sh|text)\n(.*?)^```", (ROOT / "docs/tutorial.md").read_text())
README_COMMAND, README_OUTPUT = re.search(
    r"(?s)```console\n\$ (.*?\n)(.*?)```", (ROOT / "README.md").read_text()
).groups()
JOB = re.compile(r"\b[0-9a-f]{12}\b")
# What the hub's client needs of the environment.
NETWORK = re.compile(r"HF_ENDPOINT|SSL_CERT_\w+|\w+_CA_BUNDLE|\w+_proxy", re.IGNORECASE)


class Reader:
    def __init__(self, folder):
        self.folder, self.up, self.job = folder, None, None
        self.home = folder / ".local/share/hexforge"
        # In place of the first download. Without its lock, setup cannot change the toolchain that other tests use.
        (self.home / "setup.lock").mkdir(parents=True)
        (self.home / "toolchains").mkdir()
        (self.home / "toolchains" / TOOLCHAIN.name).symlink_to(TOOLCHAIN)
        self.variables = {name: value for name, value in os.environ.items() if NETWORK.fullmatch(name)}
        self.variables |= {"HOME": str(folder), "PATH": "/usr/bin:/bin"}

    def start_service(self, command):
        """It must take neither the ports nor the phones of the machine's own service."""
        script = f"exec {command.strip()} --port=0 --http-port=0 --no-adb"
        self.up = subprocess.Popen([*HIDE_CHECKOUT, "bash", "-c", script], env=self.variables, cwd=self.folder)
        wait_for(lambda: self.up.poll() is not None or (self.home / "data/client.toml").exists(), "up", seconds=600)
        assert self.up.poll() is None

    def type(self, commands):
        """Gives what they print. What they export lasts, as in one terminal."""
        script = re.sub(r"\bID\b", str(self.job), commands) + "env -0 >.variables"
        printed = run(*HIDE_CHECKOUT, "bash", "-euc", script, env=self.variables, cwd=self.folder)
        self.variables = dict(each.split("=", 1) for each in (self.folder / ".variables").read_text().split("\0")[:-1])
        self.job = (JOB.findall(printed) or [self.job])[-1]
        return printed


@pytest.fixture
def reader(tmp_path):
    run("cpack", "--config", ROOT / "build/CPackConfig.cmake", "-G", "TGZ", "-B", tmp_path, env=os.environ)
    save_crops(tmp_path / "photos", 20)
    yield (reader := Reader(tmp_path))
    if reader.up:
        reader.up.terminate()
        reader.up.wait(60)


def without_figures(text):
    return [re.sub(r"\d+(\.\d+)?", "0", JOB.sub("0", line)).split() for line in text.splitlines()]


def assert_shows(printed, shown):
    assert [line for line in without_figures(shown) if line not in without_figures(printed)] == [], printed


def test_the_tutorial_goes_from_a_hub_name_to_an_app_and_prints_what_it_shows(reader, tmp_path):
    assert ("sh", README_COMMAND) in BLOCKS
    printed = ""
    for kind, text in BLOCKS:
        if kind == "text":
            assert_shows(printed, text)
        elif text.startswith("hexforge up"):
            reader.start_service(text)
        else:
            if "app.apk" in text:
                App(tmp_path / "app/SM8650", tmp_path).examine()
            printed = reader.type(text)
            if text == README_COMMAND:
                assert_shows(printed, README_OUTPUT)
    assert "package com.example.camera" in next(tmp_path.glob("app/SM8650/kotlin/*.kt")).read_text()
