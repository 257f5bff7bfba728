"""Suites from Python, with the real compiler and emulator."""

import json
from xml.etree import ElementTree

import hexforge
import pytest

from tests.support import models, onnx_models, text_samples

SUITE = """\
name: from-python
socs: [SM8650, SM8550]
precisions: [fp16, 8a8w]
gates: {min_sqnr_db: 20}
models:
  - {name: net, path: net.onnx, calibration: images.npz}
"""


def test_a_suite_passes_and_its_rerun_compiles_nothing(client, tmp_path, monkeypatch):
    onnx_models.save_conv_net(tmp_path / "net.onnx", seed=810)
    models.save_conv_net_samples(tmp_path / "images.npz", count=2)
    suite = tmp_path / "suite.yaml"
    suite.write_text(SUITE)
    monkeypatch.setenv("GITHUB_SHA", "abc123")
    assert [cell.cached for cell in client.plan_batch(suite)] == [False] * 4

    first = client.batch(suite, save_baseline="main", labels={"branch": "mine"}).wait()
    assert (first.outcome, first.counts.passed, first.counts.cache_hits) == ("passed", 4, 0)
    assert (first.labels["commit"], first.labels["branch"]) == ("abc123", "mine")
    assert all(cell.measurements.sqnr_db > 20 for cell in first.cells())
    assert len(ElementTree.fromstring(first.report("junit")).findall(".//testcase")) == 4

    assert [cell.cached for cell in client.plan_batch(suite)] == [True] * 4
    second = client.batch(suite, baseline="main").wait()
    steps = [step for cell in second.cells(verdict="same") for step in client.get_job(cell.job_id).steps]
    assert [step.cache_hit for step in steps if step.kind in ("quantize", "compile")] == [True] * 4

    assert [past.batch_id for past in client.history("from-python", "net", "SM8650", "fp16")] == [second.id, first.id]
    assert [batch.id for batch in client.batches(suite="from-python", limit=1)] == [second.id]
    assert [baseline.batch_id for baseline in client.baselines()] == [first.id]
    client.delete_baseline("main")
    assert client.baselines() == []


def test_one_bad_model_fails_only_its_own_cell_and_only_that_is_rerun(client, tmp_path):
    (tmp_path / "bad.onnx").write_text("not a model")
    good = onnx_models.save_conv_net(tmp_path / "good.onnx", seed=811)
    entries = [{"name": "good", "path": good}, {"name": "bad", "path": tmp_path / "bad.onnx"}]
    batch = client.batch({"name": "mixed", "socs": ["SM8650"], "models": entries})
    with pytest.raises(hexforge.BatchFailedError, match="bad/SM8650") as raised:
        batch.wait()
    assert [(cell.model, cell.diagnosis.cause) for cell in raised.value.cells] == [("bad", "not_a_model")]
    assert json.loads(client.get_batch(batch.id).report("json"))["batch"]["counts"]["passed"] == 1
    assert [cell.carried_over for cell in batch.rerun().wait(check=False).cells()] == [True, False]
    assert batch.save_baseline("mixed").cells == 2
    client.delete_baseline("mixed")


def test_mistakes_and_missing_files_get_their_lines(client, tmp_path):
    suite = tmp_path / "suite.yaml"
    suite.write_text(SUITE.replace("gates", "gate"))
    with pytest.raises(hexforge.InputError, match=r"suite\.yaml:4: .*'gates'"):
        client.batch(suite)
    suite.write_text(SUITE)
    (tmp_path / "Net.onnx").touch()
    with pytest.raises(hexforge.InputError, match=r"suite\.yaml:6: .*did you mean 'Net\.onnx'\?") as raised:
        client.batch(suite)
    assert "images.npz" in str(raised.value)


def test_a_waiting_batch_is_cancelled(lone_server, tmp_path):
    entries = [{"name": "net", "path": onnx_models.save_conv_net(tmp_path / "net.onnx")}]
    client = hexforge.Client(config=lone_server.data / "client.toml")
    batch = client.batch({"name": "waits", "socs": "SM8650", "models": entries})
    with pytest.raises(hexforge.CancelledError):
        batch.cancel().wait()


@pytest.mark.parametrize("key", ["baseline", "save_baseline"])
def test_an_empty_name_of_a_baseline_is_refused(client, tmp_path, key):
    with pytest.raises(hexforge.InputError, match=f"{key} needs a name"):
        client.batch(tmp_path / "suite.yaml", **{key: ""})


def test_a_suites_tokenizer_may_be_a_folder_and_its_recipe_may_not(client, service, tmp_path):
    onnx_models.save_conv_net(tmp_path / "net.onnx", seed=812)
    (tmp_path / "words").mkdir()
    text_samples.save_tokenizer(tmp_path / "words/tokenizer.json")
    (suite := tmp_path / "suite.yaml").write_text("{socs: SM8650, tokenizer: words, models: net.onnx}")
    assert client.batch(suite).wait().outcome == "passed"
    service.cli("batch", suite)
    suite.write_text("{socs: SM8650, models: {path: net.onnx, recipe: words}}")
    assert "'words' is a folder; name a file" in service.cli("batch", suite, status=2).stderr
    with pytest.raises(hexforge.InputError, match="words") as raised:
        client.batch(suite)
    assert "pictures" not in str(raised.value)
