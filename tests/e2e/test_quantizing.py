"""`--precision auto`, its recipe, the gates in a user's terms and samples as people have them."""

import json
import re
import shlex

import numpy as np
import onnxruntime
import pytest
import torch
from PIL import Image

from tests.support import mixed_models, models, onnx_models, text_samples


@pytest.fixture
def command(tmp_path, seed):
    """Compiles a model that 8 bits ruin. A quarter of its 20 held-out labels are wrong."""
    calibration = mixed_models.save_samples(tmp_path / "c.npz", 32, 0)
    held_out = mixed_models.save_samples(tmp_path / "h.npz", 20, 1, seed)
    model = mixed_models.save(tmp_path / "net.onnx", seed)
    return ["compile", model, "--soc", "SM8650", "--calibration", calibration, "--inputs", held_out]


def test_auto_finds_a_mix_whose_recipe_gives_the_same_binary_without_a_search(service, command, tmp_path):
    job = service.json(*command, "--precision", "auto", "--max-accuracy-drop", "10", "-o", tmp_path / "out")
    (target,) = job["targets"]
    (output,), (simulated,) = target["validation"]["outputs"], target["simulation"]["outputs"]
    assert (output["accuracy"]["floatPercent"], output["accuracy"]["dropInterval"]["count"]) == (75, "20")
    assert abs(output["sqnrDb"] - simulated["sqnrDb"]) < 6
    assert "8a8w" in target["report"]["multiplyAdds"]
    assert "SIMULATED" in service.cli("job", job["id"]).stdout

    x, saved = {"x": np.load(tmp_path / "h.npz")["x"][:1]}, tmp_path / "out/SM8650"
    golden, given_back = (
        onnxruntime.InferenceSession(each).run(None, x)[0] for each in (command[1], saved / "net.quantized.onnx")
    )
    assert 0 < np.linalg.norm(golden - given_back) < np.linalg.norm(golden) / 8

    again = service.json(*command, "--recipe", saved / "net.recipe.toml")
    assert again["targets"][0]["artifacts"][0] == target["artifacts"][0]
    assert all(step["cacheHit"] for step in again["steps"])
    (tmp_path / "edited.toml").write_text((saved / "net.recipe.toml").read_text() + 'no_such_layer = "8a8w"\n')
    assert "no_such_layer" in service.cli(*command, "--recipe", tmp_path / "edited.toml", status=2).stdout
    assert (
        "bad_recipe"
        in service.cli(*command, "--recipe", saved / "net.recipe.toml", "--precision", "fp16", status=2).stdout
    )


def test_the_flags_that_a_failure_suggests_mend_it_when_pasted(service, command):
    command += ["--precision", "8a8w", "--min-sqnr", "25", "--debug-accuracy"]
    diagnosis = service.json(*command, status=1)["targets"][0]["diagnosis"]
    assert re.search(r"of the error comes from.*shift", diagnosis["summary"])
    flags = shlex.split(re.match(r"Add (.*) : ", diagnosis["fix"])[1])
    assert service.json(*command, *flags)["targets"][0]["validation"]["passed"]


def test_each_gate_fails_by_its_own_cause_and_shares_one_run(service, command):
    command += ["--precision", "8a8w", "--min-sqnr", "-50"]
    gates = {"agreement_below_gate": ["--min-agreement", "100"], "cosine_below_gate": ["--min-cosine", "0.9999"]}
    gates["accuracy_dropped"] = ["--max-accuracy-drop", "0"]
    for number, (cause, flags) in enumerate(gates.items()):
        job = service.json(*command, *flags, status=1)
        assert job["targets"][0]["diagnosis"]["cause"] == cause
        assert [step["cacheHit"] for step in job["steps"]] == [number > 0] * len(job["steps"])


def test_a_gate_on_accuracy_without_labels_is_refused_before_any_step(service, command):
    job = service.json(*command[:-2], "--max-accuracy-drop", "1", status=2)
    assert ([problem["cause"] for problem in job["problems"]], job["steps"]) == (["no_labels"], [])


def test_an_embedding_has_a_cosine_and_no_top_class(service, tmp_path, seed):
    body, signature = "a = MatMul(x, w) y = Tanh(a)", "(float[1, 8] x) => (float[1, 8] y)"
    model = onnx_models.save(tmp_path / "m.onnx", signature, body, {"w": (8, 8)}, seed=seed)
    (output,) = service.json("compile", model, "--soc", "SM8650")["targets"][0]["validation"]["outputs"]
    assert ("top1Agreement" in output, output["meanCosine"] > 0.9999, output["cosineInterval"]["count"]) == (
        False,
        True,
        "3",
    )


def test_a_folder_of_pictures_calibrates_and_gives_the_same_job_each_time(service, tmp_path, seed):
    (folder := tmp_path / "my pictures").mkdir()
    for number, pixels in enumerate(np.random.default_rng(0).integers(0, 256, (10, 20, 30, 3), np.uint8)):
        Image.fromarray(pixels).save(folder / f"é{number}.jpg")
    (folder / "notes.txt").write_text("no picture")
    model = onnx_models.save_conv_net(tmp_path / "m.onnx", seed)
    command = ["compile", model, "--soc", "SM8650", "--precision", "8a8w", "--calibration", folder]
    assert "--mean" in service.cli(*command, status=2).stdout
    command += ["--mean", "0.5", "--std", "[0.2, 0.2, 0.3]"]
    validation = service.json(*command)["targets"][0]["validation"]
    assert (validation["samples"], validation["inputSource"]) == (2, "INPUT_SOURCE_HELD_OUT")
    (folder / "é0.jpg").touch()
    assert service.json(*command)["targets"][0]["cacheHit"]


def test_a_suite_gates_on_labelled_sentences_and_so_does_a_run_on_a_farm(service, tmp_path):
    model = models.save(tmp_path / "mood.pt2", text_samples.Mood().eval(), (torch.ones(1, 4, dtype=torch.int64),))
    tokenizer = text_samples.save_tokenizer(tmp_path / "tokenizer.json")
    (tmp_path / "held.txt").write_text("good film\t1\nbad film\t0\ngood good bad\t1\nbad\t1\n")
    suite = {"socs": "SM8650", "inputs": "held.txt", "tokenizer": "tokenizer.json", "models": ["mood.pt2"]}
    suite["gates"] = {"max_accuracy_drop": 1, "min_accuracy_percent": 80, "min_agreement": 0.9, "min_cosine": 0.99}
    (tmp_path / "suite.yaml").write_text(json.dumps(suite))
    (cell,) = service.json("batch", tmp_path / "suite.yaml", status=1)["cells"]
    assert [gate["gate"] for gate in cell["gates"] if gate["outcome"] != "OUTCOME_PASSED"] == ["min_accuracy_percent"]
    assert (cell["measurements"]["accuracyPercent"], cell["measurements"]["intervals"]["agreement"]["count"]) == (
        75,
        "4",
    )

    service.cli("fetch", cell["jobId"], "-o", tmp_path)
    flags = ["--inputs", tmp_path / "held.txt", "--tokenizer", tokenizer, "--min-agreement", "90", "--on", "emulator"]
    validation = service.json("run", tmp_path / "SM8650/mood.pte", "--model", model, *flags)["targets"][0]["validation"]
    assert (validation["minAgreement"], validation["outputs"][0]["accuracy"]["percent"]) == (0.9, 75)


def test_encodings_quantize_a_model_without_calibration(service, tmp_path, seed):
    signature = "(float[1, 8] x) => (float[1, 8] y)"
    model = onnx_models.save(tmp_path / "m.onnx", signature, "y = MatMul(x, w)", {"w": (8, 8)}, seed=seed)
    entries = [{"name": name, "output_dtype": "int8", "y_scale": scale} for name, scale in (("x", 0.03), ("y", 0.01))]
    (tmp_path / "m.encodings").write_text(json.dumps({"version": "2.0.0", "encodings": entries}))
    (target,) = service.json("compile", model, "--soc", "SM8650", "--encodings", tmp_path / "m.encodings")["targets"]
    assert (target["report"]["precision"], target["validation"]["passed"]) == ("prequantized", True)
    assert "m.quantized.onnx" in [file["name"] for file in target["artifacts"]]
