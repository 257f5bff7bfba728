import errno
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from hexforge_toolchain import qnn_sdk, registry, tasks, toolchain

from tests.support import models
from tests.workers.toolchains.workbench import IMAGE, SOCS, graph

FORK_AFTER_WARMING = """
import json, os, pathlib, sys
from hexforge_toolchain import tasks
tasks.warm()
threads, modules = len(os.listdir("/proc/self/task")), set(sys.modules)
if os.fork():
    sys.exit(os.waitstatus_to_exitcode(os.wait()[1]))
import torch
torch.set_num_threads(2)
folder = pathlib.Path(sys.argv[1])
failures = [tasks.run(task, folder, folder, print).get("failure") for task in json.loads(sys.argv[2])]
print(json.dumps({"threads": threads, "failures": failures, "imported": sorted(set(sys.modules) - modules)}))
"""


def test_a_warm_process_has_one_thread_and_its_child_imports_nothing_more(warm_tasks, tmp_path):
    net = graph(models.save_conv_net(tmp_path / "net.pt2"))
    steps = [
        {"reference": {"graph": net}},
        {"quantize": {"graph": {**net, "calibrationStandIn": "CALIBRATION_STAND_IN_EXAMPLE"}, "precision": "8a8w"}},
        {
            "compile": {
                "graphs": [{**net, "model": "quantized.pt2"}],
                "socs": [SOCS["SM8650"]],
                "options": {"precision": "8a8w"},
            }
        },
    ]
    command = [sys.executable, "-c", FORK_AFTER_WARMING, tmp_path, json.dumps(steps)]
    environment = {**os.environ, "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    ran = subprocess.run(command, env=environment, stdout=subprocess.PIPE, text=True, timeout=300, check=True)
    assert json.loads(ran.stdout.splitlines()[-1]) == {"threads": 1, "failures": [None] * 3, "imported": []}


def test_the_name_gives_the_pinned_versions_and_starts_with_the_folders(warm_tasks):
    pins = (Path(__file__).parents[3] / "deploy/requirements/toolchain.txt").read_text()
    torch, ort = (re.search(rf"^{package}==([\d.]+)", pins, re.MULTILINE)[1] for package in ("torch", "onnxruntime"))
    folder = qnn_sdk.library("QnnHtp").parents[3].name
    assert toolchain.name() == f"{folder}-torch-{torch}-ort-{ort}"


def test_the_description_accounts_for_every_option_of_the_api(warm_tasks):
    described = toolchain.describe()
    api = (Path(__file__).parents[3] / "proto/hexforge/v1/options.proto").read_text()
    lines = api.partition("message HtpOptions")[2].partition("}")[0].splitlines()
    fields = {line.split()[-3] for line in lines if line.endswith(";")}
    assert "vtcm_mb" in fields
    for compiler in described["compilers"]:
        taken = {*compiler["options"], *compiler["backends"], *compiler["precisions"]}
        assert {*fields, "BACKEND_GPU", "BACKEND_LPAI"} <= taken ^ set(compiler["lacks"])


def test_it_describes_every_format_that_it_has_without_importing_a_compiler(warm_tasks):
    code = "import json, sys; from hexforge_toolchain.toolchain import describe as d; "
    code += "print(json.dumps([d(), *sys.modules]))"
    described, *modules = json.loads(subprocess.check_output([sys.executable, "-c", code]))
    assert not {"torch", "onnx", "onnxruntime"} & set(modules)
    assert [each["format"] for each in described["compilers"]] == list(registry.COMPILERS)
    assert described["converts"] == list(registry.CONVERTERS)


def test_code_that_is_imported_late_is_refused_once_it_has_changed(warm_tasks, tmp_path, monkeypatch):
    monkeypatch.setattr(toolchain, "sources", lambda: ["llm/tasks.py other"])
    failure = tasks.run({"llmCompile": {}}, tmp_path, tmp_path, print)["failure"]
    assert (failure["cause"], failure["fault"]) == ("toolchain_changed", "FAULT_MACHINE")


def test_the_fingerprint_follows_the_libraries_and_the_source_but_not_place_or_comments(
    warm_tasks, tmp_path, monkeypatch
):
    original = toolchain.describe()["fingerprint"]
    package = shutil.copytree(Path(toolchain.__file__).parent, tmp_path / "package")
    libraries = tmp_path / "lib" / "x86_64-linux-clang"
    libraries.mkdir(parents=True)
    for library in qnn_sdk.library("QnnHtp").parent.glob("*.so"):
        (libraries / library.name).symlink_to(library)
    monkeypatch.setattr(toolchain, "__file__", str(package / "toolchain.py"))
    monkeypatch.setenv("QNN_SDK_ROOT", str(tmp_path))
    assert toolchain.describe()["fingerprint"] == original
    source = package / "runtimes/executorch/lower.py"
    source.write_text("# A comment.\n\n" + source.read_text().replace('"""Compiles', '"""It compiles'))
    assert toolchain.describe()["fingerprint"] == original
    source.write_text(source.read_text().replace("skip_mutable_buffer=True", "skip_mutable_buffer=False"))
    edited = toolchain.describe()["fingerprint"]
    (libraries / "libQnnIr.so").unlink()
    (libraries / "libQnnIr.so").write_text("another build")
    assert len({original, edited, toolchain.describe()["fingerprint"]}) == 3


@pytest.mark.parametrize("name", ["model.pt2", "model.onnx"])
def test_a_file_that_does_not_load_is_the_models_fault_and_leaves_a_traceback(bench, tmp_path, capfd, name):
    (tmp_path / name).write_bytes(b"PK\x03\x04 cut off")
    assert bench.compile(graph(tmp_path / name)).failure["fault"] == "FAULT_MODEL"
    assert "Traceback" in capfd.readouterr().err


def test_a_full_disk_is_the_machines_fault(warm_tasks, tmp_path, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    task = {"reference": {"graph": graph(models.save_conv_net(tmp_path / "net.pt2"))}}
    monkeypatch.setattr(Path, "write_bytes", full)
    assert tasks.run(task, tmp_path, tmp_path, print)["failure"] == {"fault": "FAULT_MACHINE"}


def test_a_reference_without_a_model_has_only_inputs(bench):
    done = bench.reference({"inputs": IMAGE})
    assert done.files == ["input_0_0.raw"]
    assert (done.folder / "input_0_0.raw").stat().st_size == 4 * 3 * 16 * 16
    assert (done.result["reference"]["inputsOnly"], done.result["reference"]["source"]) == (True, "INPUT_SOURCE_RANDOM")
    assert "random" in done.notices["no_validation_inputs"]
