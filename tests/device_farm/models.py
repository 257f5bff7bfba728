"""Writes small real binaries and their references into a folder: `python -m tests.device_farm.models FOLDER`."""

import sys
from pathlib import Path

import numpy as np
import torch
from executorch.backends.qualcomm.serialization.qc_schema import QcomChipset
from executorch.backends.qualcomm.utils.utils import (
    generate_htp_compiler_spec,
    generate_qnn_executorch_compiler_spec,
    to_edge_transform_and_lower_to_qnn,
)
from hexforge_toolchain.runtimes.onnxruntime import provider

from tests.support.onnx_models import save, save_conv_net, save_fallback_net


class Classifier(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.conv = torch.nn.Conv2d(3, 8, 3)
        self.linear = torch.nn.Linear(8, 10)

    def forward(self, image, bias):
        logits = self.linear(self.conv(image).relu().mean((2, 3))) + bias
        # sinh is taken apart, and its last step is left to the CPU kernels.
        return logits, torch.sinh(logits)


def compile_onnx(model, binary):
    options = provider.session_options()
    for name, value in {"enable": "1", "embed_mode": "1", "file_path": str(binary)}.items():
        options.add_session_config_entry(f"ep.context_{name}", value)
    provider.htp_session(model.read_bytes(), options, {"soc_model": "57"})


def save_quantized_pair(path):
    """ONNX Runtime leaves the Q and DQ nodes at its edges on the CPU."""
    body = """
        b8 = QuantizeLinear(b, quarter, ten)  bf = DequantizeLinear(b8, quarter, ten)
        a8 = QuantizeLinear(a, half, hundred)  af = DequantizeLinear(a8, half, hundred)
        s = Sub(bf, af)  s8 = QuantizeLinear(s, half, hundred)  difference = DequantizeLinear(s8, half, hundred)
        p = Mul(bf, af)  p8 = QuantizeLinear(p, quarter, ten)  product = DequantizeLinear(p8, quarter, ten)
    """
    weights = {"half": np.float32(0.5), "quarter": np.float32(0.25), "ten": np.uint8(10), "hundred": np.uint8(100)}
    return save(path, "(float[1, 4] a, float[1, 4] b) => (float[1, 4] product, float[1, 4] difference)", body, weights)


def write_onnx(folder):
    compile_onnx(save_conv_net(folder / "float.onnx"), folder / "model_ctx.onnx")
    compile_onnx(save_fallback_net(folder / "fallback.onnx"), folder / "fallback_ctx.onnx")
    compile_onnx(save_quantized_pair(folder / "pair.onnx"), folder / "pair_ctx.onnx")
    source = (folder / "float.onnx").read_bytes()
    image = torch.randn(1, 3, 16, 16).numpy()
    (folder / "onnx").mkdir()
    image.tofile(folder / "onnx/input_0_0.raw")
    (scores,) = provider.cpu_session(source, provider.session_options()).run(None, {"x": image})
    scores.tofile(folder / "onnx/golden_0_0.raw")


def write_pte(folder):
    torch.manual_seed(0)
    methods = {"forward": Classifier().eval(), "another": Classifier().eval()}
    samples = [(torch.randn(1, 3, 8, 8), torch.randn(1, 10)) for _ in range(3)]
    spec = generate_qnn_executorch_compiler_spec(QcomChipset.SM8650, generate_htp_compiler_spec(use_fp16=True))
    lowered = to_edge_transform_and_lower_to_qnn(
        methods,
        dict.fromkeys(methods, samples[0]),
        dict.fromkeys(methods, spec),
        skip_node_op_set={"aten.mul.Tensor"},
    )
    (folder / "model.pte").write_bytes(lowered.to_executorch().buffer)
    for name, model in methods.items():
        (folder / name).mkdir(exist_ok=True)
        for sample, inputs in enumerate(samples):
            for kind, tensors in ("input", inputs), ("golden", model(*inputs)):
                for index, tensor in enumerate(tensors):
                    tensor.detach().numpy().tofile(folder / name / f"{kind}_{sample}_{index}.raw")


if __name__ == "__main__":
    write_pte(Path(sys.argv[1]))
    write_onnx(Path(sys.argv[1]))
