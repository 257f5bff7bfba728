"""The check against the float model, as Python asks for it and reads it."""

import hexforge
import numpy as np
import pytest
import torch

from tests.support import language_models, models, onnx_models

IMAGE = np.random.default_rng(0).standard_normal((1, 3, 16, 16), np.float32)


@pytest.fixture
def idle(lone_server):
    with hexforge.Client(config=lone_server.data / "client.toml") as client:
        yield client


def test_a_compile_is_checked_by_a_worker_unless_it_opts_out(client, tmp_path):
    model = models.save_conv_net(tmp_path / "net.pt2", seed=1601)
    unchecked = client.compile(model, socs="SM8650", validate=False).wait()["SM8650"]
    assert (unchecked.checked, unchecked.sqnr_db, "not checked" in str(unchecked)) == (False, None, True)
    job = client.compile(model, IMAGE, socs="SM8650").wait()
    target = job["SM8650"]
    assert (target.checked, target.sqnr_db > 40, "not checked" in str(target)) == (True, True, False)
    assert (target.validation.input_source, target.validation.min_sqnr_db) == ("example_and_random", 25)
    assert {step.kind for step in job.steps} == {"compile", "reference", "check", "estimate"}


@pytest.mark.parametrize("arguments", [{}, {"validate": True}], ids=["default", "on a farm"])
def test_an_example_of_zeros_does_not_hide_a_miscompile(client, arguments):
    zeros = torch.zeros(1, 8, 20, 20)
    program = torch.export.export(torch.nn.MaxPool2d(2, 2, 1), (zeros,))
    with pytest.raises(hexforge.JobFailedError, match="accuracy_below_gate"):
        client.compile(program, zeros, socs="SM8650", repair=False, **arguments).wait()


def test_zeros_and_integers_are_left_out_of_the_worst_sqnr(client, tmp_path):
    job = client.compile(models.save_mixed_outputs(tmp_path / "net.pt2"), socs="SM8650", min_agreement=0.8).wait()
    validation = job["SM8650"].validation
    joined, zeros, classes = validation.outputs
    assert (zeros.all_zero, joined.all_zero, joined.weakest_part.place) == (True, False, "indices 4 to 9 of axis 1")
    assert job["SM8650"].sqnr_db == joined.sqnr_db > 40
    assert validation.agreement == classes.agreement > validation.min_agreement == 0.8
    assert f"only zeros in {zeros.name}" in str(job) and "of values agree" in str(job)


def test_a_twin_and_a_missing_kernel_are_named(client, tmp_path):
    target = client.compile(models.save_conv_net(tmp_path / "net.pt2", 1601), socs="SM8650", backend="gpu").wait()[
        "SM8650"
    ]
    assert "instead of the GPU" in target.validation.twin and target.validation.twin in str(target)

    class Median(torch.nn.Linear):
        def forward(self, x):
            return super().forward(x).median(-1)[0]

    job = client.compile(Median(9, 9), torch.randn(4, 9), socs="SM8650", validate=False, repair=False).wait(check=False)
    assert ["median" in kernel for kernel in job["SM8650"].report.missing_kernels] == [True]


def test_quantizing_needs_samples_or_a_word_for_their_stand_in(client, tmp_path):
    options = {"socs": "SM8650", "precision": "16a8w"}
    model, onnx = (
        models.save_conv_net(tmp_path / "net.pt2", 1602),
        onnx_models.save_conv_net(tmp_path / "net.onnx", 1602),
    )
    with pytest.raises(hexforge.JobFailedError, match="no_calibration_data"):
        client.compile(model, **options).wait()
    for word in "example", "random":
        job = client.compile(model, calibration=word, **options).wait()
        assert job.to_dict()["compile"]["graphs"][0]["calibrationStandIn"] == f"CALIBRATION_STAND_IN_{word.upper()}"
        assert job["SM8650"].validation.min_sqnr_db == 20
    # An ONNX file holds no example.
    assert (
        client.compile(onnx, IMAGE, calibration="example", **options).wait()["SM8650"].validation.input_source
        == "random"
    )


def test_tuning_gives_the_smallest_precision_that_passes(client, tmp_path):
    model = onnx_models.save_conv_net(tmp_path / "net.onnx", seed=1602)
    tune = {"precisions": ["fp16", "8a8w"], "stop_early": True}
    job = client.compile(model, socs="SM8650", tune=tune, calibration="random", min_sqnr_db=10)
    assert job.download(tmp_path)["SM8650"].name == "net_ctx.onnx"
    assert [(trial.candidate, trial.state) for trial in job["SM8650"].trials] == [("8a8w", "succeeded")]
    assert job["SM8650"].report.precision == "8a8w"


def test_the_wishes_for_a_check_reach_the_job(idle, tmp_path):
    model = onnx_models.save_conv_net(tmp_path / "net.onnx")

    def sent(**arguments):
        return idle.compile(model, socs="SM8650", **arguments).to_dict()["compile"].get("validation")

    assert sent() is None
    assert sent(validate=True) == {}
    assert sent(on="hardware", min_sqnr_db=0) == {"on": "hardware", "minSqnrDb": 0, "farmOptional": True}
    assert sent(min_agreement=0) == {"minAgreement": 0, "farmOptional": True}
    assert sent(inputs=IMAGE) == {"farmOptional": True}
    assert sent(debug_accuracy=True) == {"debugAccuracy": True, "farmOptional": True}


def test_a_language_model_has_the_same_choices(idle, tmp_path):
    language_models.save_model(tmp_path / "llama")

    def sent(**arguments):
        return idle.llm(tmp_path / "llama", socs="SM8650", context_len=64, **arguments).to_dict()["llm"]

    assert not sent().keys() & {"generation", "noValidate"}
    assert sent(validate=False)["noValidate"]
    assert "farmOptional" not in sent(validate=True)["generation"]
    assert sent(min_agreement=0)["generation"].keys() >= {"anyAgreement", "farmOptional"}
    assert "anyAgreement" not in sent(prompt="Hi")["generation"]
