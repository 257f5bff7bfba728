"""A second version of QNN for a service that has not started yet."""

import os
from pathlib import Path

from tests.support.service import Client


def add_qnn_version(service, version):
    """Gives its folder, in the service's own home, which gets the default toolchain by a link."""
    real, default = Path(os.environ["HEXFORGE_HOME"]), Path(os.environ["HEXFORGE_TOOLCHAIN_DIR"])
    home = Path(service.environment["HEXFORGE_HOME"])
    (home / "toolchains").mkdir(parents=True)
    for path in default, real / "uv", real / "uv-cache":
        (home / path.relative_to(real)).symlink_to(path)
    # Outside any rig, where it reaches the packages.
    return Path(Client(service.data).cli("setup", "--qnn", version).stdout.strip())
