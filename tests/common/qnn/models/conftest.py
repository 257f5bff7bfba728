import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

HERE = Path(__file__).parent
PROBE = HERE.parents[3] / "build/tests/bin/preflight_probe"


class Findings(dict):
    """A ModelInfo in JSON, with fixed inputs and the problems of every check."""

    @property
    def causes(self):
        return [problem["cause"] for problem in self["problems"]]

    @property
    def text(self):
        return " ".join(f"{problem['summary']} {problem['fix']}" for problem in self["problems"])

    @property
    def shapes(self):
        return {tensor["name"]: [int(size) for size in tensor["shape"]] for tensor in self["inputs"]}


@pytest.fixture(scope="session")
def preflight(tmp_path_factory):
    """Runs every check on a model's bytes. `shapes` and `external_data` are pairs of a name and its sizes or size."""
    folder = tmp_path_factory.mktemp("preflight")
    with subprocess.Popen([PROBE], stdin=subprocess.PIPE, stdout=subprocess.PIPE, encoding="utf-8") as probe:

        def run(model, samples=None, shapes=(), external_data=(), versions=None, calibrates=False):
            (folder / "model").write_bytes(model)
            (folder / "samples").write_bytes(samples or b"")
            graph = {
                "shapes": [{"name": name, "dims": dims} for name, dims in shapes],
                "externalData": [{"name": name, "sizeBytes": size} for name, size in external_data],
                **({"calibration": {}} if calibrates else {}),
            }
            request = [folder / "model", "" if samples is None else folder / "samples", json.dumps(graph)]
            print(*request, json.dumps({"versions": versions or {}}), sep="\n", file=probe.stdin, flush=True)
            findings = Findings(json.loads(probe.stdout.readline()))
            assert all(p["fault"] == "FAULT_INPUT" and p["summary"] and p["fix"] for p in findings["problems"])
            return findings

        yield run


@pytest.fixture(scope="session")
def digest(preflight):
    def of(model):
        findings = preflight(model)
        assert findings["contentSha256"], findings.text
        return findings["contentSha256"]

    return of


@pytest.fixture(scope="session")
def both_exports(tmp_path_factory):
    """Real exports by kind, from two processes that share no folder, script name or file name."""
    runs = []
    for name, extent in (("first", "all"), ("sécond try", "repeated")):
        folder = tmp_path_factory.mktemp("export") / name
        folder.mkdir()
        script = shutil.copy(HERE / "export_models.py", folder / f"{name}.py")
        runs.append((folder, subprocess.Popen([sys.executable, script, name, extent], cwd=folder)))
    assert [process.wait(timeout=600) for _, process in runs] == [0, 0]
    return [{path.name.split("-")[1]: path.read_bytes() for path in folder.glob("*-*")} for folder, _ in runs]


@pytest.fixture(scope="session")
def exports(both_exports):
    return both_exports[0]
