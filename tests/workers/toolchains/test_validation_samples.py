"""What a binary is checked on, and that none of it was calibrated on."""

from unittest import mock

import numpy as np
import pytest
import torch
from hexforge_toolchain import calibration, samples, seeded, validation_samples
from hexforge_toolchain.formats.onnx.model import Model
from hexforge_toolchain.messages import Graph, TaskError, Tensor
from hexforge_toolchain.step import Step
from torch import nn

from tests.support import models, onnx_models
from tests.workers.toolchains.workbench import graph, read, tensor

X = Tensor("x", "float32", (1, 50))


class Function:
    """A float model of `x`."""

    def __init__(self, function=np.tanh, example=None):
        self.function, self.example = function, example

    def hints(self):
        return samples.Hints({} if self.example is None else {"x": np.asarray(self.example, np.float32)})

    def run(self, sample):
        with np.errstate(all="ignore"):
            return [self.function(sample[0])]

    def restart(self):
        pass


def rows(path, *firsts):
    """Samples that are told apart by their first value."""
    np.savez(path, x=np.array([np.arange(50) + first for first in firsts], np.float32))
    return path


def both_ends(tmp_path, model=None, path=None, **fields):
    described, model = Graph("forward", None, "", [X], path, **fields), model or Function()
    return (
        calibration.choose(described, model.hints(), Step(tmp_path, print)),
        validation_samples.choose(described, model),
    )


def firsts(values):
    return [sample[0][0, 0] for sample in values]


@pytest.mark.parametrize(("count", "held"), [(2, 1), (9, 1), (16, 3), (100, 4)])
def test_without_inputs_some_calibration_samples_are_held_out(tmp_path, count, held):
    kept, chosen = both_ends(tmp_path, path=rows(tmp_path / "c.npz", *range(count)), holds_out=True)
    assert (len(chosen.values), chosen.source) == (held, "INPUT_SOURCE_HELD_OUT")
    assert sorted(firsts(kept) + firsts(chosen.values)) == list(range(count))
    assert f"{held} of the {count}" in chosen.notices["samples_held_out"]


def test_a_copy_of_a_held_out_sample_does_not_calibrate(tmp_path):
    kept, chosen = both_ends(tmp_path, path=rows(tmp_path / "c.npz", 1, 2, 1, 2, 2), holds_out=True)
    assert (firsts(kept), firsts(chosen.values)) == ([1, 1], [2])


def test_a_lone_sample_calibrates_and_values_like_it_validate(tmp_path):
    kept, chosen = both_ends(tmp_path, path=rows(tmp_path / "c.npz", 100), holds_out=True)
    assert (firsts(kept), chosen.source) == ([100], "INPUT_SOURCE_RANDOM")
    assert np.min(chosen.values) >= 100


def test_inputs_that_were_calibrated_on_are_not_used(tmp_path):
    def choose(*given):
        inputs, calibrated = rows(tmp_path / "i.npz", *given), rows(tmp_path / "c.npz", 1, 2, 3)
        return validation_samples.choose(Graph("forward", None, "", [X], inputs, calibration=calibrated), Function())

    assert firsts(choose(2, 7, 3).values) == [7]
    with pytest.raises(TaskError, match="also a calibration sample"):
        choose(3, 1)


@pytest.mark.parametrize("stand_in", ["example", "random"])
def test_what_stands_in_for_calibration_never_validates(tmp_path, stand_in):
    kept, chosen = both_ends(tmp_path, Function(example=np.linspace(-1, 1, 50)[None]), stand_in=stand_in)
    assert not any(np.array_equal(one, other) for one in kept for other in chosen.values)


def test_calibration_needs_samples_or_a_stand_in_and_no_infinity(tmp_path):
    with pytest.raises(TaskError, match="nothing to calibrate on"):
        both_ends(tmp_path)
    with pytest.raises(TaskError, match="no example inputs"):
        both_ends(tmp_path, stand_in="example")
    with pytest.raises(TaskError, match="sample 1 of x holds infinity"):
        both_ends(tmp_path, path=rows(tmp_path / "c.npz", 1, np.inf))


def stand_ins(model):
    return validation_samples.choose(Graph("forward", None, "", [X], None), model)


def test_an_example_of_zeros_is_never_alone():
    chosen = stand_ins(Function(example=np.zeros((1, 50))))
    assert chosen.source == "INPUT_SOURCE_EXAMPLE_AND_RANDOM"
    assert [bool(sample[0].any()) for sample in chosen.values] == [False, True, True]


def test_an_example_of_another_shape_only_lends_its_range():
    chosen = stand_ins(Function(example=[[100.5, 200.5]]))
    assert chosen.source == "INPUT_SOURCE_RANDOM"
    assert 100.5 <= np.min(chosen.values) < np.max(chosen.values) <= 200.5


def test_seeded_values_pass_the_extremes_of_a_bell_curve_but_not_of_an_even_spread():
    def reach(example):
        hints = samples.Hints({"x": example.astype(np.float32)})
        (values,) = seeded.draw([Tensor("x", "float32", (5000,))], hints, np.random.default_rng(0))
        return np.abs(values).max() / np.abs(example).max()

    assert reach(np.random.default_rng(1).standard_normal(100)) > 1.1
    assert 0.99 < reach(np.linspace(-1, 1, 100)) <= 1


def test_values_on_which_the_float_model_gives_nan_are_passed_over():
    chosen = stand_ins(Function(lambda x: np.log(x) / x.max(), example=np.zeros((1, 50))))
    assert len(chosen.values) == 3
    assert np.min(chosen.values[1:]) > 0


def test_an_example_that_makes_the_float_model_infinite_is_passed_over():
    assert stand_ins(Function(lambda x: np.log(x * x), example=np.zeros((1, 50)))).source == "INPUT_SOURCE_RANDOM"
    assert len(stand_ins(Function(lambda x: np.where(x > 0, x, -np.inf))).values) == 3


@pytest.mark.parametrize("names", [["masked_image", "mask"], ["mask"]])
def test_data_is_seeded_whatever_it_is_called(names):
    hints = samples.Hints({name: np.zeros((1, 50), np.float32) for name in names})
    first, *_ = seeded.draw([Tensor(name, "float32", (1, 50)) for name in names], hints, np.random.default_rng(0))
    assert len(np.unique(first)) == 50


def test_an_example_beside_the_model_is_checked_with_values_like_it(tmp_path):
    beside = Graph("forward", None, "", [X], None, example=rows(tmp_path / "e.npz", 200))
    chosen = validation_samples.choose(beside, Function())
    assert (chosen.source, firsts(chosen.values)[0]) == ("INPUT_SOURCE_EXAMPLE_AND_RANDOM", 200)
    assert np.min(chosen.values) >= 200


def test_a_model_that_takes_only_its_zeros_needs_real_inputs():
    with pytest.raises(TaskError, match="gives NaN") as refusal:
        stand_ins(Function(lambda x: np.sqrt(-x * x), example=np.zeros((1, 50))))
    assert "--inputs" in refusal.value.diagnosis["fix"]


def test_seeded_tokens_stay_in_their_table_and_a_mask_keeps_its_padding():
    inputs = [Tensor("ids", "int64", (1, 200)), Tensor("attention_mask", "int64", (1, 200))]
    ids, mask = seeded.draw(inputs, samples.Hints(index_limits={"ids": 5}), np.random.default_rng(0))
    assert set(ids.ravel()) == {0, 1, 2, 3, 4}
    assert mask.ravel().tolist() == [1] * 150 + [0] * 50
    padded = (np.arange(200) < 20)[None].astype(np.int64)
    _, mask = seeded.draw(inputs, samples.Hints({"attention_mask": padded}), np.random.default_rng(0))
    assert np.array_equal(mask, padded)


class Counter(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("runs", torch.zeros(1))

    def forward(self, x):
        return x * 0 + self.runs.add_(1)


def test_trying_out_samples_leaves_a_models_state_as_it_was_saved(bench, tmp_path):
    done = bench.reference(graph(models.save(tmp_path / "m.pt2", Counter(), (torch.randn(2),)), [tensor("x", 2)]))
    (output,) = done.result["reference"]["outputs"]
    assert [read(done.folder / f"golden_{number}_0.raw", output)[0] for number in range(3)] == [1, 2, 3]


class Noisy(nn.Module):
    def forward(self, x):
        return x + torch.randn_like(x)


def test_the_reference_runs_each_stand_in_once(bench, tmp_path):
    with mock.patch.object(Model, "run", autospec=True, side_effect=Model.run) as run:
        done = bench.reference(graph(onnx_models.save_conv_net(tmp_path / "net.onnx")))
    assert run.call_count == done.result["reference"]["samples"] == 3


def test_only_a_model_that_draws_random_numbers_is_told_so(bench, tmp_path):
    def draws(model, name="x"):
        return "draws_random_numbers" in bench.reference(graph(model, [tensor(name, 4)])).succeeded().notices

    def onnx_draws(body, weights=None):
        return draws(onnx_models.save(tmp_path / "m.onnx", "(float[4] x) => (float[4] y)", body, weights))

    assert draws(models.save(tmp_path / "m.pt2", Noisy(), (torch.randn(4),)))
    assert not draws(models.save(tmp_path / "m.pt2", nn.Dropout().eval(), (torch.randn(4),)), "input")
    assert onnx_draws("n = RandomNormalLike(x) y = Add(x, n)")
    for training in (False, True):
        assert onnx_draws("y = Dropout(x, p, t)", {"p": np.float32(0.5), "t": np.bool_(training)}) == training


def test_too_many_tensors_are_refused_before_the_model_runs(bench, tmp_path):
    model = onnx_models.save(tmp_path / "m.onnx", "(float[1] x) => (float[1] y, float[1] z)", "y = Neg(x) z = Abs(x)")
    np.savez(tmp_path / "s.npz", x=np.ones((7000, 1), np.float32))
    done = bench.reference(graph(model, [tensor("x", 1)], tmp_path / "s.npz"))
    assert (done.failure["cause"], list(done.folder.iterdir())) == ("too_many_samples", [])
    assert "at most 6666 samples" in done.failure["fix"]
