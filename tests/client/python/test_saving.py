"""What the command line and the Python client leave in the output folder when a binary does not pass."""

import hashlib
import shutil

import hexforge
import pytest

from tests.support import language_models, models, onnx_models

SOC = ("--soc", "SM8650")
OUT_OF_REACH = 190


def contents(folder):
    return {path.name: hashlib.sha256(path.read_bytes()).hexdigest() for path in folder.iterdir()}


def artifacts(job, suffix=""):
    return {file["name"] + suffix: file["sha256"] for file in job["targets"][0]["artifacts"]}


def aside(files, keep=()):
    return {name if name in keep else f"{name}.previous": digest for name, digest in files.items()}


@pytest.fixture(params=["compile", "fetch", "python"])
def save(request, service, tmp_path):
    """Compiles a model into `tmp_path/out`, in one of three ways, and gives the job."""
    out = tmp_path / "out"

    def save(model, *flags, status=0):
        if request.param == "compile":
            return service.json("compile", model, *SOC, *flags, "-o", out, status=status)
        job = service.json("compile", model, *SOC, *flags, status=status)
        if request.param == "fetch":
            service.cli("fetch", job["id"], "-o", out, status=status)
        else:
            with hexforge.Client(config=service.data / "client.toml") as client:
                assert list(client.get_job(job["id"]).download(out, check=False)) == ["SM8650"] * (status == 0)
        return job

    return save


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "out/SM8650"


@pytest.fixture(params=["pt2", "onnx"])
def net(request, tmp_path):
    return (models if request.param == "pt2" else onnx_models).save_conv_net(tmp_path / f"net.{request.param}", 1501)


def test_a_binary_that_missed_its_gate_is_marked_and_the_older_one_is_set_aside(save, net, folder):
    good = artifacts(save(net))
    assert "forward_0.bin" in good
    (folder / "notes_0.bin").write_text("the user's own")
    own = {"notes_0.bin": contents(folder)["notes_0.bin"]}
    bad = artifacts(save(net, "--min-sqnr", OUT_OF_REACH, status=1), ".failed")
    assert contents(folder) == own | aside(good) | bad
    assert artifacts(save(net)) == good
    assert contents(folder) == own | aside(good) | good


def test_a_job_that_made_nothing_sets_aside_its_older_binary_and_contexts(save, net, folder):
    good = artifacts(save(net))
    net.write_text("no longer a model")
    save(net, status=2)
    assert contents(folder) == aside(good, keep=["layers.json"])


def test_another_models_binary_and_contexts_stay(save, net, folder, tmp_path):
    good = artifacts(save(net))
    (junk := net.with_stem("junk")).write_text("not a model")
    save(junk, status=2)
    assert contents(folder) == good
    save(onnx_models.save_conv_net(tmp_path / "other.onnx", 1502), "--min-sqnr", OUT_OF_REACH, status=1)
    del good["layers.json"]
    assert contents(folder).items() >= good.items()


def test_a_binary_given_as_the_model_is_not_moved(save, folder, tmp_path):
    good = artifacts(save(models.save_conv_net(tmp_path / "net.pt2", 1501)))
    save(folder / "net.pte", status=2)
    assert contents(folder) == good


def test_a_context_that_the_new_binary_lacks_is_set_aside(save, folder, tmp_path):
    assert "forward_1.bin" in artifacts(save(models.save_fallback_net(tmp_path / "net.pt2", 1503)))
    good = artifacts(save(models.save_conv_net(tmp_path / "net.pt2", 1501)))
    assert contents(folder).keys() - good.keys() == {"forward_1.bin.previous", "forward_1.json.previous"}


def test_an_older_recipe_and_quantized_model_are_set_aside_but_never_the_recipe_given(save, folder, tmp_path):
    model = onnx_models.save_conv_net(tmp_path / "net.onnx", 1501)
    folder.mkdir(parents=True)
    (recipe := folder / "net.recipe.toml").write_text('precision = "fp16"')
    (folder / "net.quantized.onnx").write_text("older")
    good = artifacts(save(model, "--recipe", recipe))
    assert contents(folder).keys() - good.keys() == {"net.recipe.toml", "net.quantized.onnx.previous"}
    save(model)
    assert contents(folder).keys() - good.keys() == {"net.recipe.toml.previous", "net.quantized.onnx.previous"}


def test_a_search_sets_aside_only_a_recipe_that_differs_from_its_own(save, folder, tmp_path):
    search = [onnx_models.save_conv_net(tmp_path / "net.onnx", 1501), "--precision", "auto", "--calibration", "random"]
    save(*search)
    (folder / "net.recipe.toml").write_text("edited")
    save(*search)
    save(*search)
    assert (folder / "net.recipe.toml.previous").read_text() == "edited"


@pytest.fixture
def older(service, tmp_path):
    """A model whose binary is in `folder`."""
    model = onnx_models.save_conv_net(tmp_path / "net.onnx", 1501)
    service.cli("compile", model, *SOC, "-o", tmp_path / "out")
    return model


@pytest.mark.parametrize("command", [["compile"], ["tune", "--precision", "fp16"]], ids=["compile", "tune"])
def test_an_interrupt_leaves_no_older_binary_as_the_result(service, older, folder, command):
    run = service.start_cli(*command, older, *SOC, "--min-sqnr", 20, "--on", "no-such-phone", "-o", folder.parent)
    assert any("job " in line for line in run.stderr)
    run.terminate()
    service.finish_cli(run, status=1)
    assert {path.name for path in folder.glob("net*")} == {"net_ctx.onnx.previous", "net_ctx.onnx.costs.json.previous"}


def test_a_tuning_that_chooses_nothing_leaves_no_older_binary(service, older, folder):
    service.cli("tune", older, *SOC, "--precision", "fp16", "--min-sqnr", OUT_OF_REACH, "-o", folder.parent, status=1)
    assert {path.name for path in folder.glob("net*")} == {"net_ctx.onnx.previous", "net_ctx.onnx.costs.json.previous"}


def test_a_language_model_that_is_refused_leaves_no_older_binary(service, folder, tmp_path):
    language_models.save_model(model := tmp_path / "llama")
    folder.mkdir(parents=True)
    (folder / "model.pte").write_text("an older export")
    shutil.copy(model / "tokenizer.json", folder)
    (model / "model.safetensors").write_text("no weights")
    service.cli("llm", model, *SOC, "-o", folder.parent, status=2)
    assert contents(folder).keys() == {"model.pte.previous", "tokenizer.json"}


def test_a_binary_that_failed_is_bundled_only_if_asked_and_apart(service, folder, tmp_path):
    compile_net = ["compile", models.save_conv_net(tmp_path / "net.pt2", 1501), *SOC]
    flags = ["-o", folder.parent, "--abi", "x86_64"]
    service.cli("bundle", service.json(*compile_net)["id"], *flags)
    failed = service.json(*compile_net, "--min-sqnr", OUT_OF_REACH, status=1)["id"]
    assert "it did not pass" in service.cli("bundle", failed, *flags, status=1).stderr
    left = {str(path.relative_to(folder.parent)) for path in folder.parent.glob("*/*")}
    assert left == {"SM8650/run.sh.previous", "SM8650/phone.previous"}
    service.cli("bundle", failed, *flags, "--failed")
    assert (folder.parent / "SM8650.failed/run.sh").exists() and not (folder / "run.sh").exists()
