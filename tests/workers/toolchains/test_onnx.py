import subprocess
import sys

import numpy as np
import onnx
import pytest

from tests.support import models, onnx_models
from tests.workers.toolchains.workbench import SOCS, graph, tensor


@pytest.fixture
def net(tmp_path):
    samples = models.save_conv_net_samples(tmp_path / "samples.npz")
    return graph(onnx_models.save_conv_net(tmp_path / "net.onnx"), samples=samples)


@pytest.mark.parametrize(
    ("precision", "least", "most"),
    [("fp16", 60, 90), ("8a8w", 30, 50), ("16a8w", 35, 60), ("16a16w", 70, 90), ("16a4w", 28, 38)],
)
def test_each_precision_is_as_accurate_as_its_bits(bench, net, precision, least, most):
    done = bench.build(net, precision)
    assert (done.report["partitions"], done.report["fallbacks"], done.notices) == (1, [], {})
    assert least < bench.sqnr(done, net) < most


def test_the_result_is_one_movable_model_with_its_context_and_manifest(bench, net):
    done = bench.compile(net)
    assert done.files == ["forward_0.bin", "forward_0.json", "layers.json", "model_ctx.onnx"]
    assert (done.folder / "forward_0.bin").read_bytes() in done.binary.read_bytes()
    assert int(done.report["sizeBytes"]) == done.binary.stat().st_size
    assert set(done.report["oldestRuntime"]) == {"qnn", "onnxruntime"}
    (described,) = done.manifest()["graphs"]
    assert described["inputs"] == [{**tensor("x", 1, 3, 16, 16), "scale": 0, "zeroPoint": "0"}]
    assert described["outputs"] == [{**tensor("scores", 1, 10), "scale": 0, "zeroPoint": "0"}]


def test_the_manifest_gives_each_quantized_tensor_its_scale_and_zero_point(bench, tmp_path):
    body = """
        a = DequantizeLinear(x, s1, z1) b = DequantizeLinear(other, s2, z2) c = Add(a, b) y = QuantizeLinear(c, s2, z1)
    """
    weights = {"s1": np.float32(0.5), "z1": np.uint8(7), "s2": np.float32(0.25), "z2": np.uint8(9)}
    model = onnx_models.save(tmp_path / "m.onnx", "(uint8[2, 4] x, uint8[4] other) => (uint8[2, 4] y)", body, weights)
    inputs = [tensor("x", 2, 4, dtype="uint8"), tensor("other", 4, dtype="uint8")]
    (described,) = bench.compile(graph(model, inputs), precision="prequantized").manifest()["graphs"]
    found = {t["name"]: (t["dtype"], t["scale"], t["zeroPoint"]) for t in described["inputs"] + described["outputs"]}
    assert found == {"x": ("uint8", 0.5, "7"), "other": ("uint8", 0.25, "9"), "y": ("uint8", 0.25, "7")}


@pytest.mark.parametrize("precision", ["fp16", "8a8w"])
def test_a_dynamic_model_with_external_data_takes_the_asked_shape(bench, tmp_path, precision):
    external = {"save_as_external_data": True, "location": "weights/all.bin", "size_threshold": 0}
    (tmp_path / "weights").mkdir()
    model = onnx_models.save_conv_net(tmp_path / "net.onnx", batch="N", **external)
    wanted = graph(model, [tensor("x", 3, 3, 16, 16)])
    done = bench.build(wanted, precision)
    assert done.manifest()["graphs"][0]["outputs"][0]["shape"] == ["3", "10"]
    assert bench.sqnr(done, wanted) > 30


@pytest.mark.parametrize(
    ("location", "cause"),
    [
        ("../weights.bin", "external_data_outside_model"),
        ("{folder}/weights.bin", "external_data_outside_model"),
        ("link.bin", "external_data_outside_model"),
        ("absent.bin", "external_data_missing"),
    ],
)
def test_external_data_must_lie_beside_the_model(bench, tmp_path, location, cause):
    onnx_models.save_conv_net(tmp_path / "net.onnx", save_as_external_data=True, location="weights.bin")
    model = onnx.load(tmp_path / "net.onnx", load_external_data=False)
    for entry in [e for weight in model.graph.initializer for e in weight.external_data if e.key == "location"]:
        entry.value = location.format(folder=tmp_path)
    (tmp_path / "inner").mkdir()
    (tmp_path / "inner/link.bin").symlink_to(tmp_path / "weights.bin")
    (tmp_path / "inner/net.onnx").write_bytes(model.SerializeToString())
    moved = graph(tmp_path / "inner/net.onnx")
    for done in (bench.compile(moved), bench.quantize(moved, "8a8w"), bench.reference(moved)):
        assert (done.failure["cause"], done.failure["fault"]) == (cause, "FAULT_INPUT")


def test_a_fallback_is_reported_with_its_reason(bench, tmp_path):
    split = graph(onnx_models.save_fallback_net(tmp_path / "net.onnx"))
    done = bench.compile(split, htp={"sharedSpillFill": True})
    (fallback,) = done.report["fallbacks"]
    assert (fallback["node"], fallback["reason"]) == ("shrink", "ONNX Runtime's QNN provider has no Shrink")
    assert done.report["partitions"] == len(done.manifest()["graphs"]) == 2
    assert bench.sqnr(done, split) > 60


def test_a_model_with_nothing_to_delegate_says_so(bench, tmp_path):
    model = onnx_models.save(tmp_path / "m.onnx", "(float[4] x) => (float[4] y)", "y = Shrink(x)")
    done = bench.compile(graph(model, [tensor("x", 4)]))
    assert (done.report["partitions"], done.files) == (0, ["model_ctx.onnx"])


def test_a_soc_that_qnn_does_not_know_is_a_failure_and_no_cpu_model(bench, net):
    assert bench.compile(net, socs=[{**SOCS["SM8650"], "id": 999}]).failure == {"fault": "FAULT_MODEL"}


def test_a_failure_names_the_node(bench, net, capfd):
    assert bench.build(net, "16a16w", socs=["SXR2230P"]).failure == {"fault": "FAULT_MODEL"}
    assert "[hexforge] failing node: /features/features.0/Conv operator: Conv\n" in capfd.readouterr().out


@pytest.mark.parametrize("precision", ["fp16", "16a16w"])
def test_layers_in_a_higher_precision_raise_the_accuracy(bench, net, precision):
    done = bench.build(
        net, "16a4w", [{"name": "features", "precision": precision}, {"operator": "Gemm", "precision": precision}]
    )
    assert done.report["fallbacks"] == []
    assert bench.sqnr(done, net) > 45


def test_a_layer_takes_wider_activations_than_the_rest(bench, net):
    done = bench.quantize(net, "8a8w", [{"name": "features.2", "precision": "16a8w"}])
    weights = onnx.load(done.folder / "quantized.onnx").graph.initializer
    assert {onnx.TensorProto.UINT8, onnx.TensorProto.UINT16} <= {weight.data_type for weight in weights}


@pytest.mark.parametrize(("precision", "least"), [("fp16", 50), ("16a8w", 30)])
def test_attention_with_tokens_and_a_huge_mask_keeps_its_accuracy(bench, tmp_path, precision, least):
    body = """
        e = Gather(table, ids) t = Transpose<perm = [0, 2, 1]>(e) scores = MatMul(e, t)
        kept = Cast<to = 1>(mask) hidden = Sub(one, kept) added = Mul(hidden, lowest)
        masked = Add(scores, added) p = Softmax<axis = 2>(masked) y = MatMul(p, e)
    """
    table = np.random.default_rng(0).standard_normal((20, 8), np.float32)
    weights = {"table": table, "one": np.float32(1), "lowest": np.finfo(np.float32).min}
    signature = "(int64[1, 6] ids, int64[1, 6] mask) => (float[1, 6, 8] y)"
    # Upgrading an old opset wraps each softmax in more nodes.
    model = onnx_models.save(tmp_path / "m.onnx", signature, body, weights, opset=11)
    np.savez(tmp_path / "s.npz", ids=[[3, 19, 7, 1, 0, 0]], mask=[[1, 1, 1, 1, 0, 0]])
    inputs = [tensor(name, 1, 6, dtype="int64") for name in ("ids", "mask")]
    masked = graph(model, inputs, tmp_path / "s.npz")
    assert bench.sqnr(bench.build(masked, precision), masked) > least
    random = bench.reference(graph(model, inputs))
    assert 1 < np.fromfile(random.folder / "input_0_0.raw", np.int64).max() < 20


def test_one_binary_holds_a_context_for_each_soc(bench, net):
    done = bench.compile(net, socs=["SM8650", "SM8550"])
    container = (done.folder / "forward_0.dlc").read_bytes()
    assert b"htp.cache.sm8650" in container and b"htp.cache.sm8550" in container
    assert done.manifest()["graphs"][0]["inputs"][0]["name"] == "x"


def test_htp_options_are_accepted(bench, net):
    options = {"vtcmMb": 2, "optimizationLevel": 3, "graphSplitting": True}
    assert bench.sqnr(bench.compile(net, htp=options), net) > 60


def test_the_runner_needs_no_torch_and_refuses_a_file_of_the_wrong_size(bench, net, tmp_path):
    binary, files = bench.compile(net).binary, bench.reference(net).folder
    (tmp_path / "list.txt").write_text(f"{files}/input_0_0.raw\r\n{files}/golden_0_0.raw\r\n")
    flags = [
        "--model_path",
        binary,
        "--input_list_path",
        tmp_path / "list.txt",
        "--output_folder_path",
        tmp_path / "out",
    ]
    command = [sys.executable, "-X", "importtime", "-m", "hexforge_toolchain.onnx_runner", *flags]
    ran = subprocess.run(command, capture_output=True, text=True, timeout=120)
    output, golden = (np.fromfile(f, np.float32) for f in (tmp_path / "out/output_0_0.raw", files / "golden_0_0.raw"))
    assert np.allclose(output, golden, atol=1e-2)
    assert ran.returncode == 1
    assert "size mismatch. file bytes: 40, tensor bytes: 3072" in ran.stderr
    assert " torch\n" not in ran.stderr


@pytest.mark.parametrize("layers", [{"operator": "MatMul"}, {"name": "fc"}, {"name": "/fc/MatMul"}])
def test_a_rule_reaches_a_node_that_was_fused(bench, tmp_path, layers):
    body = '["/fc/MatMul"] a = MatMul(x, w) ["/fc/Add"] b = Add(a, bias) y = Sigmoid(b)'
    signature = "(float[1, 4, 16] x) => (float[1, 4, 8] y)"
    model = onnx_models.save(tmp_path / "m.onnx", signature, body, {"w": (16, 8), "bias": (8,)})
    done = bench.quantize(graph(model, [tensor("x", 1, 4, 16)]), "16a8w", [{**layers, "precision": "16a4w"}])
    weights = onnx.load(done.succeeded().folder / "quantized.onnx").graph.initializer
    assert [weight.data_type for weight in weights if list(weight.dims) == [16, 8]] == [onnx.TensorProto.INT4]


def test_modules_and_source_lines_are_read_from_pytorchs_metadata(bench, tmp_path):
    model = onnx.load(onnx_models.save_fallback_net(tmp_path / "net.onnx"))
    trace = 'File "net.py", line 7, in forward\nFile "/lib/site-packages/torch/nn/modules/activation.py", line 9, in f'
    for node in model.graph.node:
        node.metadata_props.add(key="pkg.torch.onnx.name_scopes", value="['', 'body', 'body.0', 'conv2d']")
        node.metadata_props.add(key="pkg.torch.onnx.stack_trace", value=trace)
    onnx.save(model, tmp_path / "net.onnx")
    annotated = graph(tmp_path / "net.onnx")
    assert bench.compile(annotated).report["fallbacks"][0]["source"] == "net.py:7"
    failure = bench.quantize(annotated, "8a8w", [{"name": "body.1", "precision": "fp16"}]).failure
    assert failure["fix"] == "Did you mean body.0 or body?"
