import numpy as np

from tests.support import onnx_models
from tests.workers.toolchains.workbench import graph, tensor


def test_a_gelu_as_tensorflow_writes_it_is_quantized_wholly_for_the_npu(bench, tmp_path):
    body = "n = Neg(x) a = Mul(n, root) b = Erf(a) c = Add(b, one) d = Mul(c, half) y = Mul(n, d)"
    weights = {"root": np.float32(0.5**0.5), "one": np.float32(1), "half": np.float32(0.5)}
    model = onnx_models.save(tmp_path / "m.onnx", "(float[4, 8] x) => (float[4, 8] y)", body, weights)
    np.savez(tmp_path / "s.npz", x=np.random.default_rng(0).uniform(-2, 2, (32, 4, 8)))
    gelu = graph(model, [tensor("x", 4, 8)], tmp_path / "s.npz")
    done = bench.build(gelu, "16a8w")
    assert (list(done.repairs), done.report["fallbacks"]) == (["fused_operators"], [])
    assert bench.sqnr(done, gelu) > 40
    plain = bench.build(gelu, "16a8w", noRepair=True)
    assert "Erf" in [fallback["operator"] for fallback in plain.report["fallbacks"]]
