"""AIMET's encodings as a source. The files are written here, as each version of AIMET's format lays them out."""

import json

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

from tests.support import onnx_models
from tests.workers.toolchains.workbench import graph, tensor

WEIGHT = np.random.default_rng(0).standard_normal((4, 3, 1, 1), np.float32)
SCALES = (np.abs(WEIGHT).max((1, 2, 3)) / 100).tolist()
# By tensor: bits, scales, and the zero of the unsigned integers. A convolution shares the encoding of its ReLU.
ENCODINGS = {"x": (8, [0.03], 120), "b": (8, [0.04], 0), "y": (16, [0.0002], 30000), "w": (8, SCALES, 128)}


def version_0(encodings):
    def section(names):
        return {
            name: [{"bitwidth": bits, "dtype": "int", "scale": scale, "offset": -zero} for scale in scales]
            for name, (bits, scales, zero) in encodings.items()
            if name in names
        }

    return {
        "version": "0.6.1",
        "activation_encodings": section(set(encodings) - {"w"}),
        "param_encodings": section("w"),
    }


def version_1(encodings):
    entries = [
        {"name": name, "bw": bits, "dtype": "INT", "scale": scales, "offset": [-zero] * len(scales)}
        | {"enc_type": "PER_CHANNEL" if name == "w" else "PER_TENSOR"}
        for name, (bits, scales, zero) in encodings.items()
    ]
    return {"version": "1.0.0", "activation_encodings": entries[:-1], "param_encodings": entries[-1:]}


def version_2(encodings):
    entries = [
        {"name": name, "output_dtype": f"uint{bits}", "y_scale": scales[0], "y_zero_point": zero}
        for name, (bits, scales, zero) in encodings.items()
    ]
    return {
        "version": "2.0.0",
        "encodings": [*entries[:-1], {"name": "w", "output_dtype": "int8", "y_scale": SCALES, "axis": 0}],
    }


def quantize(bench, file):
    body = "a = Conv(x, w) b = Relu(a) c = Flatten(b) y = Sin(c)"
    path = onnx_models.save(bench.folder / "m.onnx", "(float[1, 3, 4, 4] x) => (float[1, 64] y)", body, {"w": WEIGHT})
    (bench.folder / "m.encodings").write_text(file if isinstance(file, str) else json.dumps(file))
    model = graph(path, [tensor("x", 1, 3, 4, 4)])
    return model, bench.run(quantize={"graph": model | {"encodings": "m.encodings"}, "precision": "prequantized"})


@pytest.mark.parametrize("version", [version_0, version_1, version_2])
def test_the_model_has_the_very_scales_of_the_encodings_and_runs_on_the_npu(bench, version):
    model, done = quantize(bench, version(ENCODINGS))
    path = done.succeeded().folder / "quantized.onnx"
    stored = {each.name: numpy_helper.to_array(each) for each in onnx.load(path).graph.initializer}
    for name, (_, scales, zero) in ENCODINGS.items():
        np.testing.assert_allclose(stored[f"{name}_scale"].ravel(), scales, rtol=1e-6)
        assert (stored[f"{name}_zero_point"] == (0 if name == "w" else zero)).all()
    compiled = bench.compile(model | {"model": str(path)}, precision="prequantized")
    assert (compiled.report["fallbacks"], bench.sqnr(compiled, model) > 20) == ([], True)


@pytest.mark.parametrize(
    ("file", "words"),
    [
        (version_1({"other": (8, [1], 0)} | ENCODINGS), "lacks 1 of the 5 encoded tensors, such as 'other'"),
        (version_1(ENCODINGS | {"x": (8, [0], 0)}), "not above zero"),
        (version_1(ENCODINGS | {"x": (4, [1], 0)}), "8 or 16 bits"),
        (version_1(ENCODINGS | {"w": (8, [1, 1], 128)}), "2 scales of the weight w"),
        ("{}", "quantize no tensor"),
        ('{"encodings": [', "cannot be read"),
    ],
)
def test_encodings_that_do_not_fit_are_refused(bench, file, words):
    failure = quantize(bench, file)[1].failure
    assert (failure["cause"], words in failure["summary"]) == ("bad_encodings", True), failure


@pytest.mark.parametrize(
    ("lacking", "words"), [("", None), ("a", "These nodes run in fp16"), ("w", "encoding: turned")]
)
def test_what_aimet_leaves_implied_is_quantized_and_what_it_leaves_out_is_named(bench, lacking, words):
    body = "rows = Gather(table, x) turned = Transpose(w) a = MatMul(rows, turned) y = HardSwish(a)"
    weights = {"table": (4, 8), "w": (6, 8)}
    path = onnx_models.save(bench.folder / "m.onnx", "(int64[1, 2] x) => (float[1, 2, 6] y)", body, weights)
    kinds = {"table": "int8", "w": "int4", "a": "int8", "y": "int8"}
    entries = [{"name": name, "output_dtype": kind, "y_scale": 0.05} for name, kind in kinds.items() if name != lacking]
    (bench.folder / "m.encodings").write_text(json.dumps({"encodings": entries}))
    model = graph(path, [tensor("x", 1, 2, dtype="int64")]) | {"encodings": "m.encodings"}
    done = bench.run(quantize={"graph": model, "precision": "prequantized"}).succeeded()
    if words:
        assert words in done.notices["encodings_incomplete"]
    else:
        stored = onnx.load(done.folder / "quantized.onnx").graph.initializer
        assert (done.notices, onnx.TensorProto.INT4 in [each.data_type for each in stored]) == ({}, True)
