import subprocess
from pathlib import Path

import pytest

from tests.app.building import Tools
from tests.support.service import Service


@pytest.fixture(scope="package")
def tools():
    done = subprocess.run([Path(__file__).with_name("install")], stdout=subprocess.PIPE, text=True, check=True)
    return Tools(*map(Path, done.stdout.splitlines()))


@pytest.fixture(scope="package")
def service(tmp_path_factory):
    with Service(tmp_path_factory.mktemp("service"), farm=None) as service:
        yield service
