"""Binaries whose inputs and outputs have an app's forms, fed here as an app would feed them."""

import numpy as np
import pytest
import torch
from hexforge_toolchain import check
from hexforge_toolchain.registry import COMPILERS

from tests.workers.toolchains.workbench import graph, read, tensor

MEAN, STD = np.array([0.485, 0.456, 0.406]), np.array([0.229, 0.224, 0.225])
PICTURES = {"mean": MEAN.tolist(), "std": STD.tolist()}
FORMATS = pytest.mark.parametrize("ending", [".pt2", ".onnx"])


class Segmenter(torch.nn.Module):
    def __init__(self, takes_channels_last=False):
        super().__init__()
        torch.manual_seed(0)
        self.takes_channels_last = takes_channels_last
        self.conv, self.head = torch.nn.Conv2d(3, 8, 3, padding=1), torch.nn.Linear(8, 5)

    def forward(self, image):
        mask = self.conv(image.permute(0, 3, 1, 2) if self.takes_channels_last else image).relu()
        return {"mask": mask, "logits": self.head(mask.mean((2, 3)))}


class Tagger(torch.nn.Module):
    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.table, self.head = torch.nn.Embedding(50, 16), torch.nn.Linear(16, 4)

    def forward(self, ids):
        scores = self.head(self.table(ids))
        return {"scores": scores, "tags": scores.argmax(-1)}


def saved(model, example, name, path):
    if path.suffix == ".pt2":
        torch.export.save(torch.export.export(model.eval(), (example,)), path)
    else:
        torch.onnx.export(model, (example,), path, dynamo=False, input_names=[name], output_names=list(model(example)))
    return path


def pixels(count, seed):
    return np.random.default_rng(seed).integers(0, 256, (count, 12, 16, 3), np.uint8)


def normalized(frames):
    return ((frames / 255 - MEAN) / STD).transpose(0, 3, 1, 2).astype(np.float32)


def segmenter(folder, ending, takes_channels_last=False):
    samples = normalized(pixels(3, 0))
    samples = np.ascontiguousarray(samples.transpose(0, 2, 3, 1) if takes_channels_last else samples)
    np.save(folder / "samples.npy", samples)
    path = saved(Segmenter(takes_channels_last), torch.from_numpy(samples[:1]), "image", folder / f"model{ending}")
    return graph(path, [tensor("image", 1, *samples.shape[1:])], folder / "samples.npy") | {"pictures": PICTURES}


def run(compiled, model, array):
    """By name, with the quantized ones as the real numbers that the report says they are."""
    (signature,) = compiled.report["signatures"]
    method = check.Method(compiled.binary, "forward", [each["name"] for each in signature["inputs"]])
    outputs = COMPILERS[model["format"]].runtime.emulate(method)([np.ascontiguousarray(array)])
    assert [each.dtype.name for each in outputs] == [each["dtype"] for each in signature["outputs"]]
    return {
        each["name"]: (output.astype(float) - int(each["zeroPoint"])) * (each["scale"] or 1)
        for each, output in zip(signature["outputs"], outputs, strict=True)
    }


def decibels(found, wanted):
    assert found.shape == wanted.shape
    return 20 * np.log10(np.linalg.norm(wanted) / np.linalg.norm(found - wanted))


def wanted_for(frame):
    return {name: each.detach().numpy() for name, each in Segmenter()(torch.from_numpy(normalized(frame))).items()}


def assert_wholly_on_npu(compiled):
    assert (compiled.report["partitions"], compiled.report["fallbacks"]) == (1, [])
    (signature,), (context,) = compiled.report["signatures"], compiled.manifest()["graphs"]
    for side in "inputs", "outputs":
        ends, inner = (sorted((each["dtype"], each["shape"]) for each in which[side]) for which in (signature, context))
        assert ends == inner


@FORMATS
@pytest.mark.parametrize(("precision", "least_db"), [("fp16", 50), ("8a8w", 28), ("16a8w", 40)])
def test_a_cameras_pixels_give_what_the_model_gives_for_normalized_floats(bench, ending, precision, least_db):
    model, frame = segmenter(bench.folder, ending), pixels(1, 1)
    compiled = bench.build(model, precision, pixels=["image"], channelsLast=["image", "mask"])
    assert_wholly_on_npu(compiled)
    found, wanted = run(compiled, model, frame), wanted_for(frame)
    assert decibels(found["mask"], wanted["mask"].transpose(0, 2, 3, 1)) > least_db
    assert decibels(found["logits"], wanted["logits"]) > least_db


@FORMATS
@pytest.mark.parametrize(("takes_channels_last", "precision"), [(False, "fp16"), (True, "8a8w")])
def test_pixels_keep_the_models_own_layout_unless_another_is_asked_for(bench, ending, takes_channels_last, precision):
    model, frame = segmenter(bench.folder, ending, takes_channels_last), pixels(1, 1)
    compiled = bench.build(model, precision, pixels=["image"])
    assert_wholly_on_npu(compiled)
    found = run(compiled, model, frame if takes_channels_last else frame.transpose(0, 3, 1, 2))
    assert decibels(found["mask"], wanted_for(frame)["mask"]) > 28


@FORMATS
@pytest.mark.parametrize(
    ("precision", "dtype", "last"), [("8a8w", "uint8", []), ("16a8w", "uint16", ["image", "mask"])]
)
def test_quantized_ends_have_the_scales_that_the_report_gives(bench, ending, precision, dtype, last):
    model, frame = segmenter(bench.folder, ending), pixels(1, 1)
    compiled = bench.build(model, precision, quantizeIo=True, channelsLast=last)
    assert_wholly_on_npu(compiled)
    (signature,) = compiled.report["signatures"]
    assert {each["dtype"] for each in signature["inputs"] + signature["outputs"]} == {dtype}
    (image,), axes = signature["inputs"], (0, 2, 3, 1) if last else (0, 1, 2, 3)
    stored = np.rint(normalized(frame) / image["scale"] + int(image["zeroPoint"])).clip(0, np.iinfo(dtype).max)
    found, wanted = run(compiled, model, stored.astype(dtype).transpose(axes)), wanted_for(frame)
    assert decibels(found["mask"], wanted["mask"].transpose(axes)) > 28
    assert decibels(found["logits"], wanted["logits"]) > 28


@FORMATS
@pytest.mark.parametrize("precision", ["fp16", "16a8w"])
def test_int32_stands_for_int64_at_both_ends(bench, ending, precision):
    ids = torch.arange(8)[None] * 6
    model = graph(saved(Tagger(), ids, "ids", bench.folder / f"model{ending}"), [tensor("ids", 1, 8, dtype="int64")])
    compiled = bench.build(model, precision, int32Io=True)
    assert_wholly_on_npu(compiled)
    assert compiled.report["signatures"][0]["outputs"][1]["dtype"] == "int32"
    assert run(compiled, model, ids.numpy().astype(np.int32))["tags"].tolist() == Tagger()(ids)["tags"].tolist()


def test_a_reference_holds_pixels_and_the_untouched_models_answer_to_them(bench):
    model = segmenter(bench.folder, ".pt2")
    compiled = bench.build(model, "8a8w", pixels=["image"], channelsLast=["image", "mask"], quantizeIo=True)
    done = bench.run(reference={"graph": model, "signature": compiled.report["signatures"][0]}).succeeded()
    reference, frame = done.result["reference"], pixels(3, 0)[2:]
    assert np.array_equal(read(done.folder / "input_2_0.raw", reference["inputs"][0]), frame)
    golden = read(done.folder / "golden_2_0.raw", reference["outputs"][0] | {"dtype": "float32"})
    assert np.allclose(golden, wanted_for(frame)["mask"].transpose(0, 2, 3, 1), atol=1e-5)
    assert "pixels_out_of_range" not in done.notices


def test_samples_that_the_mean_and_deviation_do_not_fit_get_a_notice(bench):
    model = segmenter(bench.folder, ".onnx") | {"pictures": {"mean": [0.5], "std": [0.5]}}
    (signature,) = bench.build(model, pixels=["image"]).report["signatures"]
    assert "pixels_out_of_range" in bench.run(reference={"graph": model, "signature": signature}).notices


@FORMATS
@pytest.mark.parametrize(("name", "cause"), [("imgae", "unknown_input"), ("logits", "option_conflict")])
def test_channels_last_for_what_has_no_channels_is_refused(bench, ending, name, cause):
    failure = bench.build(segmenter(bench.folder, ending), channelsLast=[name]).failure
    assert (failure["cause"], name in failure["summary"]) == (cause, True)
