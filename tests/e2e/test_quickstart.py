import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.kernel import REFUSING_KERNEL

ROOT = Path(__file__).resolve().parents[2]


@pytest.mark.parametrize("kernel", [[], REFUSING_KERNEL], ids=["sandboxed", "refused"])
def test_the_quickstart_checks_two_socs_and_then_hits_the_cache(tmp_path, kernel):
    result = subprocess.run(
        [*kernel, ROOT / "deploy/quickstart", tmp_path], capture_output=True, text=True, timeout=1800
    )
    assert result.returncode == 0, result.stdout + result.stderr
    first, second = result.stdout.split("Asking for the same binaries again")
    decibels = [float(value) for value in re.findall(r"SQNR ([\d.]+) dB", first)]
    assert len(decibels) == 2
    assert min(decibels) > 40
    assert re.findall(r"SQNR ([\d.]+) dB", second) == re.findall(r"SQNR ([\d.]+) dB", first)
    assert ("without a sandbox" in result.stderr) == bool(kernel)
    assert "(cache hit)" not in first
    assert " serves every SoC" in (tmp_path / "service.log").read_text()
    assert " serves every SoC" not in result.stdout + result.stderr
    assert second.count("(cache hit)") == 2
    assert sorted(path.parent.name for path in tmp_path.glob("*/*.pte")) == ["SM8550", "SM8650"]


def test_the_quickstart_has_a_model_of_its_own_when_offline(tmp_path):
    offline = {**os.environ, "HF_HUB_OFFLINE": "1", "HF_HOME": str(tmp_path / "nothing")}
    command = [sys.executable, ROOT / "deploy/export_example.py", tmp_path]
    path = subprocess.check_output(command, env=offline, text=True).strip()
    assert Path(path).name == "small_network.pt2"
    assert Path(path).stat().st_size > 0
