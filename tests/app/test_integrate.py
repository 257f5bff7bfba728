"""What `hexforge integrate` writes is built, and run on the emulator."""

import numpy as np
import pytest
import torch
from PIL import Image
from sklearn.datasets import load_sample_images

from tests.app.building import DOUBLES, QNN
from tests.support import models, tflite_models

SOC = ["--soc", "SM8650", "--no-estimate"]
# It would end a string, or start a template, in one of the languages.
ODD_NAME = 'x"\\${1}'


def integrate(service, folder, *flags):
    job = service.json("compile", *flags, *SOC)
    service.cli("integrate", job["id"], "-o", folder, "--package", "in.example.npu")
    return job["targets"][0], folder / "SM8650"


def spoil_golden_output(folder):
    path = min(folder.glob("assets/*/golden/*/output_0.raw"))
    np.fromfile(path, np.float32)[::-1].tofile(path)


def save_crops(folder, count):
    """Of two photographs that come with scikit-learn."""
    folder.mkdir()
    generator, photos = np.random.default_rng(0), load_sample_images().images
    for number in range(count):
        side = generator.integers(280, 420)
        top, left = (generator.integers(0, length - side) for length in photos[0].shape[:2])
        Image.fromarray(photos[number % 2][top : top + side, left : left + side]).save(folder / f"{number}.png")
    return folder


def test_mobilenet_goes_from_its_hub_name_to_cpp_that_takes_a_cameras_pixels(service, tools, tmp_path):
    quantized = ["--precision", "8a8w", "--calibration", save_crops(tmp_path / "pictures", 20), "--min-sqnr", 9]
    io = ["--pixels", "x", "--channels-last", "x", "--quantize-io"]
    target, folder = integrate(
        service, tmp_path, "hf:timm/mobilenetv3_large_100.ra_in1k", *quantized, *io, "--require-npu"
    )
    (image,), (logits,) = (target["report"]["signatures"][0][side] for side in ("inputs", "outputs"))
    assert (image["dtype"], image["shape"]) == ("uint8", ["1", "224", "224", "3"])
    assert image["mean"] == pytest.approx([123.675, 116.28, 103.53])
    assert (logits["name"], logits["dtype"]) == ("logits", "uint8")
    self_test = tools.build_cpp(folder)
    done = self_test()
    assert (done.returncode, "The self-test passed." in done.stdout) == (0, True), done.stdout[-2000:]
    spoil_golden_output(folder)
    assert "logits is wrong" in self_test().stdout


@pytest.fixture(scope="module")
def onnx_app(service, tmp_path_factory):
    folder, axes = tmp_path_factory.mktemp("onnx"), {ODD_NAME: {0: "batch"}}
    module, example = models.seeded(models.ConvNet), (torch.randn(models.CONV_NET_INPUT),)
    torch.onnx.export(module, example, folder / "2 nets.onnx", dynamo=False, input_names=[ODD_NAME], dynamic_axes=axes)
    sizes = [word for batch in (1, 2) for word in ("--shape", f"{ODD_NAME}={batch}x3x16x16")]
    flags = [*sizes, "--no-htp-weight-sharing", "--pixels", ODD_NAME, "--mean", 0.5, "--std", 0.25]
    return integrate(service, folder, folder / "2 nets.onnx", *flags)[1]


def test_the_cpp_for_onnx_runtime_runs_every_size(tools, onnx_app):
    done = tools.build_cpp(onnx_app)()
    assert done.returncode == 0, done.stdout[-2000:]


def test_the_kotlin_compiles_for_each_runtime_and_runs_on_onnx_runtimes_own_classes(service, tools, onnx_app, tmp_path):
    _, pte = integrate(service, tmp_path / "pte", models.save_conv_net(tmp_path / "class.pt2"))
    _, litert = integrate(
        service, tmp_path / "litert", tflite_models.save_conv_net(tmp_path / "lite.tflite", int8=True)
    )
    (tmp_path / "Main.kt").write_text(
        "fun main(given: Array<String>) =\n"
        "  `in`.example.npu.Model2NetsNpu(java.io.File(given[0]), given[1]).use { it.selfTest() }"
    )
    tools.compile_kotlin(
        [DOUBLES, tmp_path / "Main.kt", *(each / "kotlin" for each in (onnx_app, pte, litert))], tmp_path / "classes"
    )
    command = [tmp_path / "classes", "MainKt", onnx_app / "assets/model_2_nets_npu", QNN]
    done = tools.run_kotlin(*command)
    assert done.returncode == 0, done.stdout[-2000:]
    original = (path := min(onnx_app.glob("assets/*/golden/*/output_0.raw"))).read_bytes()
    spoil_golden_output(onnx_app)
    assert "is wrong: its SQNR" in tools.run_kotlin(*command).stdout
    path.write_bytes(original)


def test_the_dependencies_are_at_the_versions_that_compiled_it(onnx_app):
    gradle = (onnx_app / "build.gradle.kts").read_text()
    for package in "onnxruntime-android:1.32.0", "onnxruntime-android-qnn:2.7.0", "qnn-runtime:2.51.0":
        assert f':{package}")' in gradle
    assert not [
        path
        for path in onnx_app.glob("**/*.*")
        if path.suffix in (".md", ".kts", ".kt", ".txt") and "{{" in path.read_text()
    ]


def test_sixteen_bit_ends_get_no_kotlin_and_an_edited_file_is_kept(service, tmp_path):
    flags = ["--precision", "16a8w", "--calibration", "random", "--quantize-io"]
    job = service.json("compile", models.save_conv_net(tmp_path / "net.pt2"), *SOC, *flags)
    _, folder = integrate(service, tmp_path, tmp_path / "net.pt2")
    for edit in "mine", "also mine":
        (folder / "build.gradle.kts").write_text(edit)
        assert "'x' is uint16" in service.cli("integrate", job["id"], "-o", tmp_path).stderr
    assert [path.read_text() for path in sorted(folder.glob("*.kts.previous*"))] == ["mine", "also mine"]
    assert [path.name for path in folder.glob("kotlin/*")] == ["NetNpu.kt.previous"]
    assert sorted(path.name for path in folder.glob("assets*")) == ["assets", "assets.previous"]
    assert "uint16" in (folder / "cpp/net_npu.h").read_text().lower()


def test_a_binary_that_failed_its_check_goes_into_no_app(service, tmp_path):
    job = service.json(
        "compile", models.save_conv_net(tmp_path / "net.pt2", 1), *SOC, "--min-sqnr", 150, "--no-repair", status=1
    )
    service.cli("integrate", job["id"], "-o", tmp_path / "app", status=1)
    assert not list((tmp_path / "app").iterdir())
