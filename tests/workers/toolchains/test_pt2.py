"""Precisions, options and reports of `.pt2` compiles."""

import inspect
from pathlib import Path

import pytest
import torch
from executorch.backends.qualcomm.serialization.qc_schema_serialize import flatbuffer_to_option
from executorch.backends.qualcomm.utils.utils import dump_context_from_pte
from executorch.exir._serialize._program import deserialize_pte_binary
from torch import nn

from tests.support import models
from tests.workers.toolchains.workbench import SOCS, graph, tensor


@pytest.fixture
def net(tmp_path):
    samples = models.save_conv_net_samples(tmp_path / "samples.npz")
    return graph(models.save_conv_net(tmp_path / "net.pt2"), samples=samples)


def linear(folder, rows=4, name="forward"):
    return graph(models.save_linear(folder / f"{name}.pt2", rows), [tensor("input", rows, 256)], name=name)


def stored_options(done):
    plan = deserialize_pte_binary(done.binary.read_bytes()).program.execution_plan[0]
    return flatbuffer_to_option(plan.delegates[0].compile_specs[0].value)


def assert_contexts_are_upstreams(done, folder):
    dumped = {Path(path).name: Path(path).read_bytes() for path in dump_context_from_pte(done.binary, folder / "dump")}
    ours = {name: (done.folder / name).read_bytes() for name in done.files if name.endswith((".bin", ".dlc"))}
    assert ours.items() <= dumped.items()
    assert sorted(ours.values()) == sorted(set(dumped.values()))


def line_of(module_class, text):
    lines, first = inspect.getsourcelines(module_class)
    return f"{models.__file__}:{first + next(n for n, line in enumerate(lines) if text in line)}"


@pytest.mark.parametrize(
    ("precision", "least", "most"),
    [("fp16", 60, 90), ("8a8w", 35, 50), ("16a8w", 48, 60), ("16a16w", 80, 100), ("16a4w", 30, 45)],
)
def test_each_precision_is_as_accurate_as_its_bits(bench, net, precision, least, most):
    done = bench.build(net, precision)
    assert (done.report["partitions"], done.report["delegatedNodes"], done.report["fallbacks"]) == (1, 6, [])
    assert least < bench.sqnr(done, net) < most


def test_block_scales_beat_channel_scales_on_uneven_weights(bench, tmp_path):
    layer = models.seeded(lambda: nn.Linear(128, 32, bias=False))
    layer.weight.data[:, :32] *= 8
    example = torch.randn(8, 128) * torch.tensor([1 / 8] * 32 + [1] * 96)
    uneven = graph(models.save(tmp_path / "m.pt2", layer, (example,)), [tensor("input", 8, 128)])
    block, channel = (bench.sqnr(bench.build(uneven, precision), uneven) for precision in ("16a4w_block", "16a4w"))
    assert block > channel + 6


def test_quantizing_says_what_it_used_instead_of_data_and_blocks(bench, net):
    notices = bench.quantize(
        {**net, "samples": "", "calibrationStandIn": "CALIBRATION_STAND_IN_EXAMPLE"}, "16a4w_block"
    ).notices
    assert "the one example" in notices["no_calibration_data"]
    assert notices["block_size_does_not_fit"].startswith("3 of 3 layers")
    assert bench.quantize(net, "8a8w").succeeded().notices == {}


def test_a_quantized_model_keeps_no_float_weights(bench, tmp_path):
    assert (bench.quantize(linear(tmp_path), "8a8w").folder / "quantized.pt2").stat().st_size < 2 * 256 * 512


@pytest.mark.parametrize("precision", ["fp16", "16a16w"])
def test_layers_in_a_higher_precision_stay_on_the_npu_and_raise_the_accuracy(bench, net, precision):
    layers = [{"operator": "conv2d", "precision": precision}, {"name": "head", "precision": precision}]
    done = bench.build(net, "16a4w", layers)
    assert (done.report["partitions"], done.report["fallbacks"]) == (1, [])
    assert bench.sqnr(done, net) > 50


def test_a_misspelt_layer_gets_a_suggestion(bench, net):
    failure = bench.quantize(net, "8a8w", [{"name": "haed", "precision": "fp16"}]).failure
    assert (failure["fault"], failure["fix"]) == ("FAULT_INPUT", "Did you mean head?")


def test_a_model_from_quantization_aware_training_compiles_as_it_is(bench, tmp_path):
    own = graph(models.save_trained_quantized(tmp_path / "qat.pt2"))
    done = bench.compile(own, precision="prequantized")
    assert (done.report["partitions"], done.report["fallbacks"]) == (1, [])
    assert bench.sqnr(done, own) > 35


def test_a_fallback_is_reported_with_its_reason_and_source(bench, tmp_path):
    split = graph(models.save_fallback_net(tmp_path / "net.pt2"))
    done = bench.compile(split, htp={"sharedSpillFill": True})
    (fallback,) = done.report["fallbacks"]
    assert fallback["reason"] == "ExecuTorch's Qualcomm backend has no aten.fmod.Scalar"
    assert fallback["source"] == line_of(models.FallbackNet, "torch.fmod")
    assert done.files == [
        "forward_0.bin",
        "forward_0.json",
        "forward_1.bin",
        "forward_1.json",
        "layers.json",
        "model.pte",
    ]
    assert done.manifest("forward_1.json")["graphs"][0]["outputs"][0]["shape"] == ["1", "4", "12", "12"]
    assert stored_options(done).backend_options.htp_options.use_multi_contexts
    assert_contexts_are_upstreams(done, tmp_path)
    assert bench.sqnr(done, split) > 60


def test_a_model_that_qnn_wholly_rejects_says_so_in_qnns_words(bench, tmp_path):
    model = models.save(tmp_path / "m.pt2", nn.ReLU(), (torch.randn(4),))
    no_fp16 = {"name": "SM7675", "id": 70, "htpVersion": 73, "vtcmMb": 4}
    done = bench.compile(graph(model, [tensor("input", 4)]), socs=[no_fp16])
    assert done.report["partitions"] == 0
    assert [f["reason"] for f in done.report["fallbacks"]] == ["QNN rejected it: The SocModel doesn't support FP16"]


def test_a_failure_in_native_code_names_the_node_and_its_source(bench, net, capfd):
    assert bench.compile(net, socs=["SM8350"]).failure == {"fault": "FAULT_MODEL"}
    log = capfd.readouterr()
    assert "could not create op" in log.err
    assert (
        f"failing node: aten_mean_dim operator: aten.mean.dim source: {line_of(models.ConvNet, '.mean')}\n" in log.out
    )


def test_a_failure_in_python_names_the_node(bench, tmp_path, capfd):
    assert bench.build(linear(tmp_path), "16a16w", socs=["SXR2230P"]).failure == {"fault": "FAULT_MODEL"}
    assert "failing node: aten_linear_default operator: aten.linear.default" in capfd.readouterr().out


def test_htp_options_reach_the_binary(bench, net):
    htp = {"performanceMode": "HTP_PERFORMANCE_MODE_LOW_POWER_SAVER", "vtcmMb": 2, "convHmx": False, "foldRelu": False}
    done = bench.compile(net, htp={**htp, "dlbc": True, "slcAllocator": True, "graphSplitting": True})
    options = stored_options(done)
    stored = options.backend_options.htp_options
    assert (options.soc_info.htp_info.vtcm_size_in_mb, stored.performance_mode.name) == (2, "kHtpLowPowerSaver")
    assert stored.use_dlbc and stored.use_slc_allocator and stored.use_graph_splitting
    assert not (stored.use_conv_hmx or stored.use_fold_relu)


def test_online_prepare_gives_a_graph_that_the_device_finishes(bench, net, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    done = bench.compile(net, onlinePrepare=True)
    assert not list(tmp_path.glob("*.dlc"))
    assert done.files == ["forward_0.dlc", "layers.json", "model.pte"]
    assert_contexts_are_upstreams(done, tmp_path)
    assert bench.sqnr(done, net) > 60


def test_a_gpu_binary_is_prepared_online_and_says_what_was_not_checked(bench, tmp_path):
    done = bench.compile(linear(tmp_path), socs=["SM8350"], backend="BACKEND_GPU")
    options = stored_options(done)
    assert (options.backend_options.backend_type.name, options.soc_info.soc_model.name) == ("kGpuBackend", "SM8350")
    assert options.online_prepare
    assert list(done.notices) == ["gpu_operators_unchecked"]


def test_graphs_share_their_weights_also_on_v69(bench, tmp_path):
    graphs = [linear(tmp_path, 8, "prefill"), linear(tmp_path, 1, "decode")]
    shared, apart = (bench.compile(*graphs, socs=["SXR2230P"], htp={"weightSharing": on}) for on in (True, False))
    assert int(apart.report["sizeBytes"]) - int(shared.report["sizeBytes"]) > 0.9 * 2 * 256 * 512
    assert shared.files == ["decode_0.bin", "decode_0.json", "layers.json", "model.pte"]
    shapes = {found["name"]: found["inputs"][0]["shape"] for found in shared.manifest("decode_0.json")["graphs"]}
    assert shapes == {"prefill": ["8", "256"], "decode": ["1", "256"]}
    assert_contexts_are_upstreams(shared, tmp_path)
    assert all(bench.sqnr(apart, each) > 55 for each in graphs)


def test_graphs_that_split_differently_are_refused_with_the_reason(bench, tmp_path):
    split = graph(models.save_fallback_net(tmp_path / "net.pt2"), name="split")
    assert bench.compile(split, linear(tmp_path)).failure["cause"] == "partition_counts_differ"


def test_one_binary_holds_a_context_for_each_soc(bench, tmp_path):
    done = bench.compile(linear(tmp_path), socs=["SM8650", "SM8550"])
    container = (done.folder / "forward_0.dlc").read_bytes()
    assert b"htp.cache.sm8650" in container and b"htp.cache.sm8550" in container
    assert done.manifest()["graphs"][0]["outputs"][0]["shape"] == ["4", "512"]
    assert_contexts_are_upstreams(done, tmp_path)


def test_a_soc_that_executorch_does_not_know_is_refused(bench, net):
    assert bench.compile(net, socs=[{**SOCS["SM8650"], "id": 999}]).failure["cause"] == "soc_unknown_to_sdk"
