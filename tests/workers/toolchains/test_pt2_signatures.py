"""However a model takes and gives its tensors, its binary and its reference agree."""

import dataclasses
import io
import zipfile

import numpy as np
import pytest
import torch
from torch import nn
from torch._export.serde import serialize
from torch.utils import _pytree as pytree

from tests.support import models
from tests.workers.toolchains.workbench import graph, tensor


@pytest.mark.parametrize(("precision", "batch"), [("fp16", 3), ("8a8w", 1)])
def test_a_dynamic_model_takes_the_asked_shape_and_not_its_examples(bench, tmp_path, precision, batch):
    wanted = graph(models.save_dynamic_conv_net(tmp_path / "m.pt2"), [tensor("x", batch, 3, 16, 16)])
    done = bench.build(wanted, precision)
    assert done.manifest()["graphs"][0]["inputs"][0]["shape"] == [str(batch), "3", "16", "16"]
    assert bench.sqnr(done, wanted) > 30


def test_a_shape_outside_the_exported_range_is_refused(bench, tmp_path):
    failure = bench.compile(
        graph(models.save_dynamic_conv_net(tmp_path / "m.pt2"), [tensor("x", 9, 3, 16, 16)])
    ).failure
    assert (failure["cause"], failure["fault"]) == ("shape_out_of_range", "FAULT_INPUT")
    assert "<= 8" in failure["summary"]


def test_a_reference_names_the_source_of_its_samples(bench, tmp_path):
    model = models.save_dynamic_conv_net(tmp_path / "m.pt2")
    samples = models.save_conv_net_samples(tmp_path / "s.npz")
    for done, source, count in [
        (bench.reference(graph(model, samples=samples)), "HELD_OUT", 4),
        (bench.reference({**graph(model, samples=samples), "holdsOut": True}), "HELD_OUT", 1),
        (bench.reference(graph(model, [tensor("x", 2, 3, 16, 16)])), "EXAMPLE_AND_RANDOM", 3),
        (bench.reference(graph(model)), "RANDOM", 3),
    ]:
        reference = done.result["reference"]
        assert (reference["source"], reference["samples"]) == (f"INPUT_SOURCE_{source}", count)
        assert len(done.files) == 2 * count
        assert ("no_validation_inputs" in done.notices) == (source != "HELD_OUT")


@dataclasses.dataclass
class Answer:
    logits: torch.Tensor
    extras: tuple


class Tagger(nn.Module):
    def __init__(self):
        super().__init__()
        self.table = nn.Embedding(50, 8)

    def forward(self, ids, twice, pair, *, gain, unused, absent):
        hidden = (self.table(ids) + pair["a"] - pair["b"]) * gain * (2 if twice else 1)
        return Answer(hidden, (None, {"best": hidden.argmax(-1), "count": 3}, hidden.sum()))


@pytest.mark.parametrize("precision", ["fp16", "16a8w"])
def test_keywords_constants_integers_and_unknown_containers_are_flattened(bench, tmp_path, precision):
    torch.export.register_dataclass(Answer, serialized_type_name="elsewhere.Answer")
    args = (torch.tensor([[4, 49, 0]]), True, {"a": torch.randn(8), "b": torch.randn(8)})
    kwargs = {"unused": torch.randn(2), "absent": None, "gain": torch.tensor(1.5)}
    model = models.save(tmp_path / "m.pt2", models.seeded(Tagger), args, kwargs)
    pytree._deregister_pytree_node(Answer)
    inputs = [tensor("ids", 1, 3, dtype="int64"), tensor("pair_a", 8), tensor("pair_b", 8), tensor("unused", 2)]
    tagger = graph(model, [*inputs, tensor("gain")], tmp_path / "s.npz")
    np.savez(tmp_path / "s.npz", args[0], *args[2].values(), kwargs["unused"], kwargs["gain"])
    outputs = bench.reference(tagger).result["reference"]["outputs"]
    named = [(output["name"], output["dtype"]) for output in outputs]
    assert named == [("logits", "float32"), ("extras.1.best", "int64"), ("extras.2", "float32")]
    assert bench.sqnr(bench.build(tagger, precision), tagger) > 40


class Accumulator(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("total", torch.full((4,), 10.0))

    def forward(self, x):
        x.view(2, 2).mul_(2)
        self.total.add_(x)
        return self.total * x


def test_a_buffer_starts_at_its_value_and_lasts_and_a_written_input_is_no_output(bench, tmp_path):
    np.savez(tmp_path / "s.npz", x=np.ones((2, 4)))
    model = models.save(tmp_path / "m.pt2", Accumulator(), (torch.zeros(4),))
    stateful = graph(model, [tensor("x", 4)], tmp_path / "s.npz")
    files = bench.reference(stateful).folder
    firsts = [np.fromfile(files / f"{name}_0.raw", np.float32)[0] for name in ("input_1", "golden_0", "golden_1")]
    assert firsts == [1, 24, 28]
    assert bench.sqnr(bench.compile(stateful), stateful) > 60


class ChannelsLast(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv = nn.Conv2d(3, 4, 3).to(memory_format=torch.channels_last)

    def forward(self, x):
        y = self.conv(x)
        return y, y.permute(0, 2, 3, 1).view(1, -1)


def test_a_channels_last_model_takes_and_gives_contiguous_tensors(bench, tmp_path):
    example = torch.randn(models.CONV_NET_INPUT).to(memory_format=torch.channels_last)
    strided = graph(models.save(tmp_path / "m.pt2", models.seeded(ChannelsLast), (example,)))
    assert bench.sqnr(bench.compile(strided), strided) > 60


class Attention(nn.Module):
    def __init__(self, additive):
        super().__init__()
        self.additive = additive

    def forward(self, x, mask):
        if self.additive:
            return (x @ x.transpose(2, 3) + (1.0 - mask.float()) * torch.finfo(torch.float32).min).softmax(-1) @ x
        return nn.functional.scaled_dot_product_attention(x, x, x, mask.bool())


@pytest.mark.parametrize("additive", [True, False])
@pytest.mark.parametrize(("precision", "least"), [("fp16", 50), ("16a8w", 40)])
def test_attention_with_a_huge_mask_keeps_its_accuracy(bench, tmp_path, additive, precision, least):
    torch.manual_seed(0)
    example = (torch.randn(1, 2, 6, 8), torch.tensor([[1, 1, 1, 1, 0, 0]]))
    model = models.save(tmp_path / "m.pt2", Attention(additive), example)
    masked = graph(model, [tensor("x", 1, 2, 6, 8), tensor("mask", 1, 6, dtype="int64")], tmp_path / "s.npz")
    np.savez(tmp_path / "s.npz", *example)
    assert bench.sqnr(bench.build(masked, precision), masked) > least


class OddOutputs(nn.Module):
    @torch.no_grad()
    def forward(self, x):
        y = (x * 2).relu()
        return y, x, y, torch.ones(2)


@pytest.mark.parametrize("precision", ["fp16", "8a8w"])
def test_outputs_may_be_repeated_constant_or_an_input_and_come_from_no_grad(bench, tmp_path, precision):
    odd = graph(models.save(tmp_path / "m.pt2", models.seeded(OddOutputs), (torch.randn(models.CONV_NET_INPUT),)))
    odd["samples"] = str(models.save_conv_net_samples(tmp_path / "s.npz", count=1))
    done = bench.build(odd, precision)
    assert [fallback["operator"] for fallback in done.report["fallbacks"]] == ["aten.ones.default"]
    assert bench.sqnr(done, odd) > 35


def test_a_model_that_was_exported_on_a_gpu_gives_the_same_reference(bench, tmp_path):
    model = models.save_conv_net(tmp_path / "cpu.pt2")
    with zipfile.ZipFile(model) as source, zipfile.ZipFile(tmp_path / "gpu.pt2", "w") as copy:
        for name in source.namelist():
            copy.writestr(name, source.read(name).replace(b'"cpu", "index": null', b'"cuda", "index": 0'))
    assert b'"cuda"' in (tmp_path / "gpu.pt2").read_bytes()
    cpu, gpu = (bench.reference(graph(path)).folder / "golden_0_0.raw" for path in (model, tmp_path / "gpu.pt2"))
    assert cpu.read_bytes() == gpu.read_bytes()


class WithConstant(nn.Linear):
    def __init__(self):
        super().__init__(8, 8)
        self.offset = torch.randn(8)

    def forward(self, x):
        return super().forward(x) + self.offset + torch.arange(8, device=x.device)


def as_pytorch_2_7(parts):
    names = ("exported_program.json", "state_dict.pt", "constants.pt", "example_inputs.pt")
    return {"version": "8.2"} | {f"serialized_{name}": part for name, part in zip(names, parts, strict=True)}


def as_pytorch_2_8(parts):
    names = ("models/model.json", "data/weights/model.pt", "data/constants/model.pt", "data/sample_inputs/model.pt")
    entries = {"archive_format": "pt2", "archive_version": "0", ".data/version": "6\n"}
    return {f"m/{name}": part for name, part in (entries | dict(zip(names, parts, strict=True))).items()}


@pytest.mark.parametrize("layout", [as_pytorch_2_7, as_pytorch_2_8])
def test_weights_that_an_older_pytorch_pickled_on_a_gpu_compile(bench, tmp_path, monkeypatch, layout):
    module, x = models.seeded(WithConstant), torch.randn(2, 8)
    with monkeypatch.context() as on_gpu:
        on_gpu.setattr(torch.serialization, "location_tag", lambda _: "cuda:1")
        saved = serialize.serialize(torch.export.export(module, (x,)))
    with pytest.raises(RuntimeError, match="CUDA"):
        torch.load(io.BytesIO(saved.state_dict))
    program = saved.exported_program.replace(b'"cpu", "index": null', b'"cuda", "index": 1')
    with zipfile.ZipFile(tmp_path / "m.pt2", "w") as archive:
        for name, part in layout([program, saved.state_dict, saved.constants, saved.example_inputs]).items():
            archive.writestr(name, part)
    model = graph(tmp_path / "m.pt2", [tensor("x", 2, 8)])
    assert (bench.reference(model).folder / "golden_0_0.raw").read_bytes() == module(x).detach().numpy().tobytes()
    assert bench.sqnr(bench.compile(model), model) > 40


@pytest.mark.parametrize("layer", [nn.BatchNorm2d(3), nn.Dropout(0.5)], ids=["batch norm", "dropout"])
def test_a_model_in_training_mode_is_refused(bench, tmp_path, layer):
    def reference():
        model = models.save(tmp_path / "m.pt2", layer, (torch.randn(models.CONV_NET_INPUT),))
        return bench.reference(graph(model, [tensor("input", *models.CONV_NET_INPUT)]))

    assert reference().failure["cause"] == "training_mode"
    layer.eval()
    assert reference().files == [f"{kind}_{number}_0.raw" for kind in ("golden", "input") for number in range(3)]
