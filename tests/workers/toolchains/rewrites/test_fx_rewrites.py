"""Each rewrite of a `.pt2` against the untouched model: in float, and on the emulator beside the vendor's result."""

import os
import re
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers
from hexforge_toolchain import check, rewrites
from hexforge_toolchain.formats.pt2 import nodes
from hexforge_toolchain.formats.pt2.model import Model
from hexforge_toolchain.messages import Graph, Options, Quantization
from hexforge_toolchain.rewrites.driver import Context
from hexforge_toolchain.rewrites.fx import REWRITES
from hexforge_toolchain.runtimes.executorch import emulator
from hexforge_toolchain.step import Step
from torch import nn

from tests.support import models
from tests.workers.toolchains.rewrites import fx_architecture_cases, fx_cases, fx_operator_cases
from tests.workers.toolchains.rewrites.fx_cases import IMAGE, RANGE_CASES, Case, large_rms, layer
from tests.workers.toolchains.workbench import SOCS, graph, tensor


def each(wanted):
    tables = [RANGE_CASES, fx_cases.CASES, fx_architecture_cases.CASES, fx_operator_cases.CASES]
    numbered = [(name, *each) for table in tables for name, cases in table.items() for each in enumerate(cases)]
    chosen = [pytest.param(name, case, id=f"{name}-{number}") for name, number, case in numbered if wanted(name, case)]
    return pytest.mark.parametrize(("name", "case"), chosen)


def saved(case, folder):
    """The module, eight inputs, and a task's graph that is calibrated on those."""
    module, samples = case.build(), [case.sample() for _ in range(8)]
    np.savez(folder / "samples.npz", x=torch.stack(samples))
    described = tensor("x", *samples[0].shape, dtype=str(samples[0].numpy().dtype))
    return (
        module,
        samples,
        graph(models.save(folder / "m.pt2", module, (samples[0],)), [described], folder / "samples.npz"),
    )


def context(precision, folder):
    settings = Options.from_json({}, 1) if precision == "fp16" else Quantization.from_json({"precision": precision})
    return Context("forward", settings, Step(folder, print))


def outcome(done, module, samples):
    if "failure" in done.result or done.report.get("missingKernels"):
        return "fails"
    run = emulator.load(check.Method(done.binary, "forward", ["x"]))
    for x in samples[:2]:
        (result,), expected = run([x.numpy()]), module(x).detach().numpy()
        # Right is 30 dB.
        if result.shape != expected.shape or not np.linalg.norm(result - expected) < np.linalg.norm(expected) / 31.6:
            return "wrong"
    return "on the CPU" if done.report["fallbacks"] else "right"


@each(lambda name, _: name not in RANGE_CASES)
def test_a_rewritten_model_computes_the_same_and_keeps_its_source_lines(tmp_path, name, case):
    module, samples, task_graph = saved(case, tmp_path)
    model, given = Model(Graph.from_json(task_graph, tmp_path)), context(case.precision, tmp_path)
    edited = model.editable()
    REWRITES.apply(edited, given)
    assert name in [repair["name"] for repair in given.step.repairs]
    exported = model.export(edited)
    for x in samples[:2]:
        torch.testing.assert_close(exported.module()(x)[0], module(x), atol=case.rounding, rtol=1e-5)
    assert [node for node in nodes.calls(edited.graph) if not node.meta.get("stack_trace")] == []


@each(lambda _, case: case.fault)
def test_a_rewrite_mends_what_the_vendor_gets_wrong(bench, tmp_path, name, case):
    module, samples, task_graph = saved(case, tmp_path)
    done = bench.build(task_graph, case.precision)
    assert name in done.repairs
    # The NPU has no fmod in any type.
    assert outcome(done, module, samples) == ("on the CPU" if name == "float64" else "right")
    assert outcome(bench.build(task_graph, case.precision, noRepair=True), module, samples) == case.fault


@pytest.mark.parametrize(
    "function",
    [
        lambda x: torch.cond(x.amax() > 0, lambda x: x[:, :1].sin(), torch.cos, (x,)).sum(1),
        lambda x: torch.cond(x[0, 0].item() > 0, torch.sin, torch.cos, (x,)),
        lambda x: x * torch.cond(x.amax() > 0, lambda _: 1, lambda _: 2, (x,)),
    ],
)
@pytest.mark.parametrize("precision", ["fp16", "16a8w"])
def test_a_branch_that_is_not_between_tensors_of_one_shape_is_refused(bench, tmp_path, function, precision):
    failure = bench.build(saved(Case(function, (6, 4)), tmp_path)[2], precision).failure
    assert (failure["cause"], failure["fault"]) == ("data_dependent_shape", "FAULT_MODEL")


def test_the_docs_list_every_rewrite():
    sources = [path for path in Path(rewrites.__file__).parent.glob("*/*.py") if "\nREASON = " in path.read_text()]
    listed = re.findall(r"`(\w+)`", Path("docs/causes.md").read_text().partition("\n## Rewrites")[2])
    assert set(listed) == {path.stem for path in sources}


def test_a_convolution_of_two_seconds_of_speech_fits_only_with_its_norm_rewritten(bench, tmp_path):
    *_, task_graph = saved(layer(fx_operator_cases.speech_front, (1, 1, 6400)), tmp_path)
    assert bench.compile(task_graph).report["fallbacks"] == []
    assert "failure" in bench.compile(task_graph, noRepair=True).result


def resnet_stem():
    convolution = [nn.Conv2d(4, 4, 3), nn.BatchNorm2d(4), nn.PReLU(4), nn.ReLU(inplace=True)]
    return nn.Sequential(*convolution, nn.MaxPool2d(3, 2, 1), nn.Upsample(scale_factor=2), nn.AdaptiveAvgPool2d(1))


class Counter(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("runs", torch.zeros(1))

    def forward(self, x):
        before = self.runs * 2
        self.runs += 1
        return x + before


NOTHING_TO_DO = {
    "convolutions": layer(resnet_stem),
    "quantized_convolutions": layer(resnet_stem, precision="16a8w"),
    "state": layer(Counter),
    "random_numbers": Case(lambda x: x + torch.rand(10) * 2),
    "a_constant_that_would_swell_the_binary": Case(lambda x: x.sum() + torch.ones(2000, 2000)),
    "float64_output": Case(lambda x: x.double() * 2),
    "integer_not": Case(lambda x: ~x.int()),
    "norm_along_channels": Case(lambda x: x / (x * x).mean(1, keepdim=True).sqrt()),
}


@pytest.mark.parametrize("name", NOTHING_TO_DO)
def test_a_model_that_needs_no_rewrite_is_not_traced_again(tmp_path, name):
    case = NOTHING_TO_DO[name]
    program = torch.export.export(case.build(), (case.sample(),))
    assert not REWRITES.may_apply(program, context(case.precision, tmp_path))


def slice_of_a_mask_that_changes(x):
    mask = x > 0
    part = mask[:, :2]
    mask.logical_and_(x > 1)
    return torch.where(part, x[:, :2], 0.0)


def scores_that_a_view_sees(x):
    scores = x.new_zeros(6, 6) + x[0, 0]
    flat = scores.view(-1)
    return scores.add_(x @ x.t()).softmax(-1) + flat.view(6, 6)


def hidden_keys_that_are_nan(x):
    keys = x * (torch.arange(6) < 5)[:, None]
    return (x @ (keys / keys.norm(dim=-1, keepdim=True)).t()).masked_fill(torch.arange(6) > 4, -torch.inf).softmax(-1)


@pytest.mark.parametrize(
    "function",
    [
        slice_of_a_mask_that_changes,
        scores_that_a_view_sees,
        hidden_keys_that_are_nan,
        lambda x: (x[x[:, 0] > 0] @ (x * 2).t()).softmax(-1),
        lambda x: (x * 900).half().round(decimals=2),
    ],
)
def test_a_model_that_only_looks_like_a_rewrites_case_computes_the_same(tmp_path, function):
    module, samples, task_graph = saved(Case(function, (6, 4)), tmp_path)
    edited = Model(Graph.from_json(task_graph, tmp_path)).editable()
    REWRITES.apply(edited, context("fp16", tmp_path))
    torch.testing.assert_close(edited(samples[0])[0], module(samples[0]))


def test_a_layer_precision_covers_what_a_layer_is_rewritten_to(bench, tmp_path):
    case = layer(lambda: nn.Sequential(nn.PReLU(4), nn.AvgPool2d(3, ceil_mode=True)))
    *_, task_graph = saved(case, tmp_path)
    coarse = bench.build(task_graph, "8a8w")
    fine = bench.build(task_graph, "8a8w", [{"name": "layers.0", "precision": "16a8w"}])
    assert bench.sqnr(fine, task_graph) > bench.sqnr(coarse, task_graph) + 20
    assert {origin["layer"] for origin in fine.manifest("layers.json")["forward"].values()} >= {
        "layers.0.0",
        "layers.0.1",
    }


def test_layers_are_compared_as_they_were_compiled(bench, tmp_path):
    case = Case(
        lambda x, pool: pool(large_rms(x - torch.ones_like(x).cumsum(-1))), IMAGE, (lambda: nn.MaxPool2d(2, 2, 1),)
    )
    *_, task_graph = saved(case, tmp_path)
    done = bench.run(layers={"floatGraph": task_graph, "graph": task_graph, "soc": SOCS["SM8650"]})
    layers = done.succeeded().result["layers"]["layers"]
    assert [each["operator"].split(".")[1] for each in layers] == ["sub", "mul", "div", "max_pool2d"]
    assert [(each["node"], each["sqnrDb"]) for each in layers if each["sqnrDb"] < 40] == []


class Encoder(nn.Module):
    def __init__(self, model_type):
        super().__init__()
        sizes = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}
        more = {"num_key_value_heads": 1, "head_dim": 8, "vocab_size": 20, "use_cache": False}
        self.model = transformers.AutoModel.from_config(transformers.AutoConfig.for_model(model_type, **sizes, **more))

    def forward(self, ids):
        return self.model(ids, attention_mask=(ids > 0).long())[0]


@pytest.mark.parametrize(("limit", "fallbacks"), [(678407392, 0), (2, 1)])
def test_a_rejection_counts_only_if_its_limit_is_no_address(bench, tmp_path, monkeypatch, limit, fallbacks):
    from executorch.backends.qualcomm.partition.qnn_partitioner import QnnOperatorSupport

    real = QnnOperatorSupport.is_node_supported

    def refusing(support, submodules, node):
        if "tanh" not in node.name:
            return real(support, submodules, node)
        line = f"[ERROR] [Qnn ExecuTorch]:  <E> [4294967295] has incorrect Value 2, expected < {limit}.\n"
        return not os.write(2, line.encode())

    monkeypatch.setattr(QnnOperatorSupport, "is_node_supported", refusing)
    case = layer(lambda: nn.Sequential(nn.Linear(8, 8), nn.Tanh()), lambda: torch.randn(1, 8))
    assert len(bench.compile(saved(case, tmp_path)[2], noRepair=True).report["fallbacks"]) == fallbacks


@pytest.mark.parametrize("model_type", ["bert", "qwen3", "bloom"])
def test_a_masked_transformer_runs_wholly_on_the_npu(bench, tmp_path, model_type):
    case = layer(lambda: Encoder(model_type), lambda: torch.randint(1, 20, (1, 8)) * (torch.arange(8) < 6))
    module, samples, task_graph = saved(case, tmp_path)
    done = bench.compile(task_graph)
    assert (outcome(done, module, samples), done.report["partitions"]) == ("right", 1)
    assert "plain_path" not in done.notices
