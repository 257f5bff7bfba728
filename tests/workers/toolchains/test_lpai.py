"""All on our side of libQnnLpai.so, which only Qualcomm's full SDK has."""

import pytest
import torch
from executorch.backends.qualcomm.serialization import qc_schema
from executorch.backends.qualcomm.serialization.qc_schema_serialize import flatbuffer_to_option
from executorch.backends.qualcomm.utils import utils as upstream
from executorch.exir._serialize._program import deserialize_pte_binary
from hexforge_toolchain import qnn_sdk, toolchain
from hexforge_toolchain.messages import Options, Soc
from hexforge_toolchain.runtimes.executorch import compile_spec

from tests.support import models
from tests.workers.toolchains.workbench import graph

SM8850 = {"name": "SM8850", "id": 87, "htpVersion": 81, "vtcmMb": 8, "lpaiVersion": 6}
LPAI = {"backend": "BACKEND_LPAI", "precision": "8a8w"}


@pytest.fixture
def sdk_double(warm_tasks, tmp_path, monkeypatch):
    """The real libraries, and a file that has only the name of the LPAI's."""
    libraries = tmp_path / "sdk/lib/x86_64-linux-clang"
    libraries.mkdir(parents=True)
    for library in qnn_sdk.library("QnnHtp").parent.glob("*.so"):
        (libraries / library.name).symlink_to(library)
    (libraries / "libQnnLpai.so").write_text("a test double")
    monkeypatch.setenv("QNN_SDK_ROOT", str(tmp_path / "sdk"))


def test_without_the_library_lpai_is_lacking_with_what_to_install(warm_tasks):
    pt2, *_ = toolchain.describe()["compilers"]
    assert "BACKEND_LPAI" not in pt2["backends"]
    assert all("QAIRT SDK" in pt2["lacks"][name] for name in ("BACKEND_LPAI", "lpai", "direct"))


def test_with_the_library_lpai_is_offered_for_pt2_only(sdk_double):
    pt2, onnx, _ = toolchain.describe()["compilers"]
    assert {"BACKEND_LPAI", "lpai", "direct"} <= {*pt2["backends"], *pt2["options"]} - set(pt2["lacks"])
    assert {"BACKEND_LPAI", "lpai", "direct"} <= set(onnx["lacks"])


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ({}, {}),
        ({"direct": True}, {"target_env": qc_schema.QnnExecuTorchLpaiTargetEnv.kAdsp}),
        (
            {"lpai": {"fps": 30, "ftrtRatio": 50, "nonRealTime": True, "hardAffinity": True, "coreSelection": 2}},
            {
                "fps": 30,
                "ftrt_ratio": 50,
                "client_perf_type": qc_schema.QnnExecuTorchLpaiClientPerf.kNonRealTime,
                "affinity": qc_schema.QnnExecuTorchLpaiCoreAffinity.kHard,
                "core_selection": 2,
            },
        ),
    ],
)
def test_the_compile_spec_is_the_one_that_executorch_writes(warm_tasks, ours, theirs):
    (built,) = compile_spec.build([Soc.from_json(SM8850)], Options.from_json({**LPAI, **ours}, graphs=1))
    backend = upstream.generate_lpai_compiler_spec(**theirs)
    (expected,) = upstream.generate_qnn_executorch_compiler_spec(qc_schema.QcomChipset.SM8850, backend)
    assert built.value == expected.value


def test_a_model_is_quantized_by_the_lpais_rules_and_reaches_the_library(bench, sdk_double, tmp_path, capfd):
    net = graph(models.save_conv_net(tmp_path / "net.pt2"), samples=models.save_conv_net_samples(tmp_path / "s.npz"))
    done = bench.run(quantize={"graph": net, **LPAI})
    quantized = done.folder / done.files[0]
    calls = [str(node.target) for node in torch.export.load(quantized).graph.nodes]
    # Only the two convolutions have a scale for each channel.
    assert sum("dequantize_per_channel" in call and "default" in call for call in calls) == 4
    assert bench.compile(graph(quantized), socs=[SM8850], **LPAI).failure
    assert "libQnnLpai.so" in capfd.readouterr().err


def test_one_lpai_binary_for_several_socs_is_refused(bench, sdk_double, tmp_path):
    done = bench.compile(graph(tmp_path / "net.pt2"), socs=[SM8850, "SM8650"], **LPAI)
    assert done.failure["cause"] == "unsupported_option"


@pytest.mark.parametrize("direct", [False, True])
def test_a_direct_binary_leaves_its_inputs_and_outputs_to_the_runner(bench, tmp_path, direct):
    binary = bench.compile(graph(models.save_conv_net(tmp_path / "net.pt2")), direct=direct).binary
    plan, _signatures = deserialize_pte_binary(binary.read_bytes()).program.execution_plan
    assert [plan.values[index].val.allocation_info is None for index in plan.inputs + plan.outputs] == [direct] * 2
    spec = flatbuffer_to_option(plan.delegates[0].compile_specs[0].value)
    assert spec.log_level == qc_schema.QnnExecuTorchLogLevel.kLogLevelError
