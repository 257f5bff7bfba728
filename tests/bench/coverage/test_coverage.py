import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from tests.bench.coverage import judge, suites, tables

PAGE = Path(__file__).with_name("README.md")
SLICE = ("--count", "1", "--seed", "3")


def coverage(folder, *flags):
    command = [sys.executable, "-m", "tests.bench.coverage", folder, *SLICE, *flags]
    return subprocess.run(command, capture_output=True, text=True, timeout=900)


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("coverage")
    done = coverage(folder, "--page", shutil.copy(PAGE, folder))
    assert done.returncode == 0, done.stdout + done.stderr
    return folder


def results(folder):
    return {path.parent.name: path for path in folder.glob("seed-*/results/*/*.json")}


def test_a_seeded_case_of_each_suite_is_right_and_wholly_on_the_npu(finished):
    outcomes = {suite: json.loads(path.read_text())["ours"]["outcome"] for suite, path in results(finished).items()}
    assert outcomes == dict.fromkeys(("text", "timm", "executorch", "executorch-16a8w", "onnx"), "on the NPU")


def test_the_page_has_the_vendors_result_beside_ours(finished):
    page = (finished / PAGE.name).read_text()
    assert "| Text architectures of transformers | 1 | Hexforge | 1 (100%) | 0 | 0 | 0 |\n" in page
    assert "|  |  | the vendor | 0 (0%) | 1 | 0 | 0 |\n" in page


def test_a_run_keeps_its_results_and_fails_on_a_binary_below_the_gate(finished, tmp_path):
    (sample,) = finished.glob("seed-*")
    shutil.copytree(sample, tmp_path / sample.name)
    path = results(tmp_path)["onnx"]
    wrong = {"outcome": "wrong", "cause": "3 dB", "belowGate": True, "repairs": []}
    path.write_text(json.dumps({**json.loads(path.read_text()), "ours": wrong}))
    done = coverage(tmp_path)
    assert (done.returncode, done.stdout.split()[-1]) == (1, f"onnx/{path.stem}")
    assert not (tmp_path / "server.log").exists()


@pytest.mark.parametrize(
    ("golden", "output", "text", "right"),
    [
        ([3.0, 4.0], [3.0, 4.1], "33 dB", True),
        ([3.0, 4.0], [3.0, 4.2], "27 dB", False),
        ([3.0, 4.0, -np.inf], [3.0, 4.1, -np.inf], "33 dB", True),
        ([3.0, 4.0], [3.0, np.nan], "-inf dB", False),
        ([0.0, 0.0], [0.0, 0.1], "-inf dB", False),
        ([1, 2, 3, 4], [1, 2, 3, 5], "75% equal", False),
    ],
)
def test_a_binary_is_as_good_as_its_worst_output(golden, output, text, right):
    score = judge.score([np.ones(2), np.array(golden)], [np.ones(2), np.array(output)])
    assert (str(score), score.reaches(judge.RIGHT)) == (text, right)


def test_an_output_of_another_shape_gets_no_score():
    with pytest.raises(ValueError, match="shape"):
        judge.score([np.ones((2, 3))], [np.ones((3, 2))])


def test_an_operator_is_credited_to_a_rewrite_only_if_the_vendor_misses_it():
    def result(operator, ours, vendor):
        return {"operators": [operator], "ours": {"outcome": ours, "repairs": ["erf"]}, "vendor": {"outcome": vendor}}

    cases = [("Gelu", "on the NPU", "on the NPU"), ("Erf", "on the NPU", "refused"), ("Det", "refused", "refused")]
    table = tables.operators({suites.SUITES[-1]: {case[0]: result(*case) for case in cases}})
    assert table.splitlines()[-3:] == [
        "| On the NPU as it is | `Gelu` |",
        "| On the NPU by `erf` | `Erf` |",
        "| Refused | `Det` |",
    ]


def test_a_page_keeps_its_own_words():
    page = PAGE.read_text()
    emptied = tables.rewritten(page, {})
    assert [line for line in emptied.splitlines() if line.startswith("## ")] == [
        line for line in page.splitlines() if line.startswith("## ")
    ]
    with pytest.raises(ValueError, match="no <!-- summary -->"):
        tables.rewritten("# Coverage\n", {})
