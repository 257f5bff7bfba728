"""Which constants are taken for an attention mask's fill. Each model is held against itself, untouched, in float."""

import io
import math
import types

import numpy as np
import onnx
import onnxruntime
import pytest
import torch
import transformers
from hexforge_toolchain.messages import Quantization
from hexforge_toolchain.rewrites.driver import Context
from hexforge_toolchain.rewrites.fx import attention_masks as pt2_masks
from hexforge_toolchain.rewrites.onnx import attention_masks as onnx_masks
from hexforge_toolchain.step import Step
from torch import nn
from torch.nn import functional

from tests.support import models, onnx_models
from tests.workers.toolchains.workbench import graph, tensor

LOWEST = torch.finfo(torch.float32).min
SCORES = torch.randn(4, 4, generator=torch.Generator().manual_seed(0))
KEPT = torch.tensor([[1, 1, 1, 0]])
FUTURE = torch.ones(4, 4).triu(1)
# Small enough that a softmax of 10,000 times it is not one-hot.
DISTANCES = SCORES.T.abs() * 1e-4
PRECISIONS = ["fp16", "8a8w"]


class Function(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, x, other):
        return self.function(x, other)


def constant(values):
    """Each export stores a tensor of its own."""
    listed = values.tolist()
    return lambda x, _: (x + torch.tensor(listed)).softmax(-1)


def written_in_place(x, _):
    distances = torch.zeros(4, 4)
    distances[:, :3] = x[:, :3].abs() * 1e-5
    return (distances * -1e5).softmax(-1)


MASKS = {
    "one_less_the_mask": (lambda x, m: (x + (1.0 - m.float()) * LOWEST).softmax(-1), KEPT),
    "float_mask": (lambda x, m: (x + (1.0 - m[:, None]) * LOWEST).softmax(-1), KEPT.float()),
    "mask_of_what_is_hidden": (lambda x, m: (x + m * -1e9).softmax(-1), 1.0 - KEPT),
    "subtracted": (lambda x, m: (x - 1e9 * (1 - m)).softmax(-1), KEPT),
    "two_masks_as_one": (lambda x, m: (x + (1 - m * torch.ones(4, 4).tril()) * -1e9).softmax(-1), KEPT),
    "masked_fill": (lambda x, m: x.masked_fill(m == 0, -math.inf).softmax(-1), KEPT),
    "in_place": (lambda x, m: (x * 2).masked_fill_(m == 0, -1e9).softmax(-1), KEPT),
    "where": (lambda x, m: torch.where(m, x, torch.full([], LOWEST)).softmax(-1), KEPT.bool()),
    "scaled_afterwards": (lambda x, m: (x.masked_fill(m == 0, -1e9) / 32).softmax(-1), KEPT),
    "triangle": (lambda x, _: (x + torch.full((4, 4), LOWEST).triu(1)).softmax(-1), KEPT),
    "stored": (constant(FUTURE * LOWEST), KEPT),
    "stored_with_a_bias": (constant(FUTURE * -1e9 + SCORES.T), KEPT),
    "sdpa": (lambda x, m: functional.scaled_dot_product_attention(*[x[None, None]] * 3, m.bool()), KEPT),
}
NO_MASKS = {
    "sharp_softmax": (lambda x, _: (-1e4 * (x * x * 1e-4)).softmax(-1), KEPT),
    "sharper_softmax": (lambda x, _: (x + -1e6 * (x * x * 1e-6)).softmax(-1), KEPT),
    "distances_as_an_input": (lambda x, d: (x + -2e4 * d).softmax(-1), DISTANCES),
    "similarities_as_an_input": (lambda _, s: ((1 - s) * -1e5).softmax(-1), 1 - DISTANCES / 10),
    "written_in_place": (written_in_place, KEPT),
    "offset": (lambda x, _: (x + -2e4).softmax(-1), KEPT),
    "steep_bias": (constant(torch.linspace(-3e4, 0, 16).reshape(4, 4)), KEPT),
    "low_bias": (constant(SCORES.T - 2e4), KEPT),
    "slice_from_the_end": (lambda x, _: x[:, -20_000:].softmax(-1), KEPT),
    "also_an_output": (lambda x, m: (y := x.masked_fill(m == 0, -1e9)).softmax(-1) + y * 1e-9, KEPT),
}


def rewrite(module, inputs, model_format, precision, folder):
    """Gives the result, whether there was a notice, and the largest constant that is left."""
    step, settings = Step(folder, print), Quantization.from_json({"precision": precision})
    samples = [] if precision == "fp16" else [[value.numpy() for value in inputs]]
    if model_format == "pt2":
        edited = torch.export.export(module, inputs).run_decompositions({}).module(check_guards=False)
        pt2_masks.apply(edited, Context("forward", settings, step, samples))
        result = edited(*inputs).detach().numpy()
        numbers = [arg for node in edited.graph.nodes for arg in node.args if isinstance(arg, float)]
        stored = [torch.fx.graph_module._get_attr(edited, n.target) for n in edited.graph.find_nodes(op="get_attr")]
        numbers += [value.abs().max().item() for value in stored if value.is_floating_point()]
    else:
        torch.onnx.export(module, inputs, saved := io.BytesIO(), dynamo=False, input_names=["a", "b"][: len(inputs)])
        proto = onnx.load_from_string(saved.getvalue())
        feed = {value.name: inputs["ab".index(value.name)].numpy() for value in proto.graph.input}
        in_memory = types.SimpleNamespace(proto=proto, embed=lambda _: None, restart=lambda: None)
        onnx_masks.apply(in_memory, Context("forward", settings, step, samples and [list(feed.values())]))
        (result,) = onnxruntime.InferenceSession(proto.SerializeToString()).run(None, feed)
        stored = [*proto.graph.initializer, *(a.t for node in proto.graph.node for a in node.attribute)]
        numbers = [abs(onnx.numpy_helper.to_array(t)).max(initial=0) for t in stored if t.data_type == t.FLOAT]
    return result, bool(step.notices), max(map(abs, numbers), default=0)


@pytest.mark.parametrize("precision", PRECISIONS)
@pytest.mark.parametrize("model_format", ["pt2", "onnx"])
@pytest.mark.parametrize("name", MASKS)
def test_a_mask_is_made_to_fit_and_hides_the_same(tmp_path, name, model_format, precision):
    function, mask = MASKS[name]
    result, noticed, largest = rewrite(Function(function), (SCORES, mask), model_format, precision, tmp_path)
    np.testing.assert_allclose(result, function(SCORES, mask), atol=1e-6)
    assert noticed and largest < (65504 if precision == "fp16" else 10_000)


@pytest.mark.parametrize("precision", PRECISIONS)
@pytest.mark.parametrize("model_format", ["pt2", "onnx"])
@pytest.mark.parametrize("name", NO_MASKS)
def test_other_large_numbers_before_a_softmax_are_left_alone(tmp_path, name, model_format, precision):
    function, other = NO_MASKS[name]
    result, noticed, _ = rewrite(Function(function), (SCORES, other), model_format, precision, tmp_path)
    np.testing.assert_allclose(result, function(SCORES, other), atol=1e-6)
    assert not noticed


class FirstOutput(nn.Module):
    def __init__(self, model):
        super().__init__()
        self.model = model

    def forward(self, x, mask=None):
        return self.model(x, attention_mask=mask)[0]


def transformer(model_type, attention):
    torch.manual_seed(0)
    sizes = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 16}
    config = transformers.AutoConfig.for_model(model_type, **sizes, vocab_size=20, image_size=32, use_cache=False)
    model = transformers.AutoModel.from_config(config, attn_implementation=attention)
    return FirstOutput(model.encoder if model_type == "t5" else model).eval()


@pytest.mark.parametrize("attention", ["eager", "sdpa"])
@pytest.mark.parametrize("model_type", ["bert", "distilbert", "gpt2", "t5", "llama"])
def test_the_masks_of_transformers_models_are_found(tmp_path, model_type, attention):
    module, inputs = transformer(model_type, attention), (torch.tensor([[3, 19, 7, 0]]), KEPT)
    result, noticed, largest = rewrite(module, inputs, "pt2", "16a8w", tmp_path)
    np.testing.assert_allclose(result, module(*inputs).detach(), atol=1e-5)
    assert noticed and largest <= 1000


@pytest.mark.parametrize("attention", ["eager", "sdpa"])
@pytest.mark.parametrize(("model_type", "x"), [("vit", torch.ones(1, 3, 32, 32)), ("bert", KEPT)], ids=["vit", "bert"])
def test_a_transformer_that_hides_nothing_gets_no_notice_and_keeps_no_huge_number(tmp_path, model_type, x, attention):
    module = transformer(model_type, attention)
    result, noticed, largest = rewrite(module, (x,), "pt2", "16a8w", tmp_path)
    np.testing.assert_allclose(result, module(x).detach(), atol=1e-5)
    assert not noticed and largest <= 1000


@pytest.mark.parametrize("model_format", ["pt2", "onnx"])
def test_a_sharp_softmax_is_quantized_as_it_is(bench, tmp_path, model_format):
    if model_format == "pt2":
        model = models.save(tmp_path / "m.pt2", Function(NO_MASKS["sharp_softmax"][0]), (SCORES, KEPT))
        inputs = [tensor("x", 4, 4), tensor("other", 1, 4, dtype="int64")]
    else:
        body = "squares = Mul(x, x) d = Mul(squares, small) sharp = Mul(d, large) y = Softmax(sharp)"
        weights = {"small": np.float32(1e-4), "large": np.float32(-1e4)}
        model = onnx_models.save(tmp_path / "m.onnx", "(float[4, 4] x) => (float[4, 4] y)", body, weights)
        inputs = [tensor("x", 4, 4)]
    np.savez(tmp_path / "s.npz", x=np.random.default_rng(0).uniform(-2, 2, (32, 4, 4)), other=KEPT.repeat(32, 1))
    sharp = graph(model, inputs, tmp_path / "s.npz")
    assert bench.sqnr(bench.build(sharp, "16a8w"), sharp) > 30
