"""`hexforge batch`, with the real compiler and the emulator."""

import json
import signal
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from markdown_it import MarkdownIt

from tests.support import damage, language_models, onnx_models
from tests.support.service import Service, wait_for

SUITE = """name: nightly
socs: [SM8650, SM8550, SM8750]
precisions: [fp16, 8a8w]
gates: {min_sqnr_db: 20}
on: emulator
calibration: data/images.npz
models: [a.onnx, b.onnx, c.onnx]
"""
# Markup for XML, Markdown and a terminal.
ODD_NAME = '<b>"x" & `y` | z\\| @team [a](http://b) ]]> \uffff'


def write(path, text):
    path.write_text(text)
    return path


def valid_junit(path):
    subprocess.run(["xmllint", "--noout", "--schema", Path(__file__).with_name("junit.xsd"), path], check=True)
    return ElementTree.parse(path).getroot()[0]


@pytest.fixture(scope="module")
def idle(tmp_path_factory):
    """A server without a worker: its batches wait."""
    with Service(tmp_path_factory.mktemp("idle"), worker=None, farm=None) as service:
        yield service


@pytest.fixture
def one_cell(tmp_path):
    onnx_models.save_conv_net(tmp_path / "net.onnx", seed=7100)
    return write(tmp_path / "suite.yaml", "socs: SM8650\nmodels: net.onnx\n")


def test_a_rerun_compiles_nothing_and_only_a_damaged_model_is_worse(service, tmp_path):
    for seed, name in enumerate("abc", 7000):
        onnx_models.save_conv_net(tmp_path / f"{name}.onnx", seed=seed)
    (tmp_path / "data").mkdir()
    np.savez(tmp_path / "data/images.npz", x=np.random.default_rng(0).standard_normal((40, 3, 16, 16), np.float32))
    suite = write(tmp_path / "suite.yaml", SUITE)

    first = service.cli("batch", suite, "--save-baseline", "e2e", "--label", "commit=good").stdout
    assert "18 cells: 18 passed; 0 from the cache" in first
    assert "18 cells: 18 cached, 0 to compile" in service.cli("batch", suite, "--dry-run").stdout
    counts = service.json("batch", suite, "--baseline", "e2e")["batch"]["counts"]
    assert (counts["cacheHits"], counts["same"]) == (18, 18)

    damage.unbalance(tmp_path / "b.onnx", 5000)
    junit = tmp_path / "reports/junit.xml"
    report = service.json("batch", suite, "--baseline", "e2e", "--junit", junit, status=1)
    worse = [cell for cell in report["cells"] if cell["verdict"] in ("VERDICT_WORSE", "VERDICT_NEWLY_FAILING")]
    assert {cell["model"] for cell in worse} == {"b"}
    assert sum(cell["precision"] == "8a8w" for cell in worse) == 3
    assert {cell["verdict"] for cell in report["cells"] if cell["model"] != "b"} == {"VERDICT_SAME"}
    failures = valid_junit(junit).findall("testcase[failure]")
    assert [case.get("classname") for case in failures] == ["nightly.b"] * len(worse)

    history = service.json("history", "nightly", "b", "--soc", "sm8650", "--precision", "int8")["entries"]
    damaged, _, sound = (entry["cell"]["measurements"]["sqnrDb"] for entry in history)
    assert damaged < sound - 5 and history[-1]["labels"]["commit"] == "good"
    assert "e2e" in service.cli("baselines").stdout
    assert "e2e" not in service.cli("baselines", "--delete", "e2e").stdout


def test_a_latency_gate_on_the_emulator_exits_3(service, one_cell):
    write(one_cell, one_cell.read_text() + "on: emulator\ngates: {max_latency_ms: 1000}\n")
    assert "it needs hardware" in service.cli("batch", one_cell, status=3).stdout


def test_a_language_model_is_found_and_planned(service, tmp_path):
    language_models.save_model(tmp_path / "tiny")
    entry = "{path: tiny, llm: {mode: kv, context_len: 96}, gates: {min_token_agreement: 0.5}}"
    plan = service.json("batch", write(tmp_path / "s.yaml", f"socs: SM8650\nmodels: {entry}\n"), "--dry-run")
    assert plan["cells"][0]["steps"][-1] == "check" and "compile" in plan["cells"][0]["steps"]


def test_users_text_stays_text_in_every_report(idle, tmp_path):
    write(tmp_path / "<i>.onnx", "not a model")
    suite = {"name": ODD_NAME, "socs": "SM8650", "models": {"name": ODD_NAME, "path": "<i>.onnx"}}
    junit, markdown = tmp_path / "junit.xml", tmp_path / "comment.md"
    flags = [
        "--junit",
        junit,
        "--markdown",
        markdown,
        "--label",
        f"branch={ODD_NAME}",
        "--label",
        "ci_url=javascript:1",
    ]
    report = idle.json("batch", write(tmp_path / "s.yaml", json.dumps(suite)), *flags, status=1)
    assert report["cells"][0]["model"] == ODD_NAME
    assert valid_junit(junit).get("name") == ODD_NAME.replace("\uffff", "\ufffd")
    blocks = MarkdownIt("commonmark").enable("table").parse(markdown.read_text())
    spans = [span for block in blocks for span in block.children or []]
    assert {span.type for span in spans} == {"text", "code_inline", "strong_open", "strong_close"}
    assert [span.content for span in spans if "@team" in span.content] == [ODD_NAME] * 3
    assert not any("@" in span.content for span in spans if span.type == "text")


def test_mistakes_are_told_before_anything_starts(idle, one_cell):
    before = idle.json("batches")
    write(one_cell, "soc: SM8650\r\nmodels:\r\n  - {path: net.onnx, gates: {max_sise: 1MB}}\r\n")
    told = idle.cli("batch", one_cell, status=2).stderr
    assert "suite.yaml:1: unknown key 'soc'; did you mean 'socs'?" in told and "suite.yaml:3: " in told
    write(one_cell, "socs: SM8650\nmodels: nett.onnx\n")
    assert ":2: there is no file 'nett.onnx'; did you mean 'net.onnx'?" in idle.cli("batch", one_cell, status=2).stderr
    write(one_cell, "socs: SM8650\nmodels: net.onnx\n")
    for flags in (["--baseline", "none"], ["--baseline", ""], ["--junit", one_cell.parent], ["--timeout", "soon"]):
        idle.cli("batch", one_cell, *flags, status=2)
    assert idle.json("batches") == before


def test_a_timeout_gives_a_partial_report_with_the_labels_of_ci(idle, one_cell, tmp_path, monkeypatch):
    for name, value in {"GITHUB_SHA": "abc123", "GITHUB_HEAD_REF": "topic"}.items():
        monkeypatch.setitem(idle.environment, name, value)
    report = idle.json("batch", one_cell, "--timeout", 1, "--junit", tmp_path / "junit.xml", status=3)
    assert report["batch"]["timedOut"]
    assert report["batch"]["options"]["labels"].items() >= {"commit": "abc123", "branch": "topic"}.items()
    assert valid_junit(tmp_path / "junit.xml").get("errors") == "1"


def test_a_batch_outlives_its_client_and_a_crash_of_the_server(idle, one_cell):
    client = idle.start_cli("batch", one_cell)
    batch = next(line for line in client.stderr if "accepted" in line).split()[1]
    client.send_signal(signal.SIGINT)
    idle.finish_cli(client, status=1)
    idle.stop("server")
    idle.start("server")
    wait_for(lambda: batch in idle.cli("batches", status=None).stdout, "the server")
    assert idle.json("batch-report", batch)["batch"]["state"] in ("STATE_QUEUED", "STATE_RUNNING")
    attached = idle.start_cli("batch-report", batch, "--wait")
    assert "cancelled" in idle.cli("batch-cancel", batch).stdout
    assert "1 cell: 1 unmeasured" in idle.finish_cli(attached, status=3).stdout
    assert idle.json("batch-rerun", batch, "--no-wait")["batch"]["rerunOf"] == batch
