"""Weights that stay on disk while an ONNX model compiles: in its own file, or as external data."""

import random
import shutil

import numpy as np
import onnx
import pytest
from google.protobuf.message import DecodeError
from hexforge_toolchain import toolchain
from hexforge_toolchain.formats.onnx import weights_in_place

from tests.bench import emulate
from tests.support import onnx_models
from tests.workers.toolchains.workbench import graph, tensor

WIDE = (128, 128)
SIGNATURE = "(float[128, 128] x) => (float[128, 128] y)"
EXTERNAL = {"save_as_external_data": True, "location": "weights.bin"}


def save(folder, body, weights, **options):
    """As a worker lays it out: each file has a second hard link."""
    (folder / "graph").mkdir()
    model = onnx_models.save(folder / "graph/model.onnx", SIGNATURE, body, weights, **options)
    for file in model.parent.iterdir():
        (folder / file.name).hardlink_to(file)
    return graph(model, [tensor("x", *WIDE)])


def test_only_large_weights_stay_in_the_file_and_they_read_back_the_same(tmp_path):
    weights = {"small": (3,), "large": WIDE, "odd": np.ones(70_001, np.int8)}
    path = onnx_models.save(tmp_path / "m.onnx", SIGNATURE, "y = MatMul(x, large)", weights)
    lean = weights_in_place.load(path)
    assert [weight.name for weight in lean.graph.initializer if weight.external_data] == ["large", "odd"]
    assert lean.ByteSize() < 1000
    onnx.load_external_data_for_model(lean, str(tmp_path))
    for weight in lean.graph.initializer:
        weight.ClearField("data_location")
    assert lean == onnx.load(path)


def test_a_damaged_model_is_read_or_refused_as_protobuf_would(tmp_path):
    def outcome(load):
        try:
            return load(path)
        except DecodeError:
            return None

    path = onnx_models.save(tmp_path / "m.onnx", SIGNATURE, "y = Add(x, a)", {"a": (2,), "b": (1,)})
    whole, generator, refused = path.read_bytes(), random.Random(0), 0
    for _ in range(1000):
        damaged = bytearray(whole * generator.choice([1, 2]))
        damaged[generator.randrange(len(damaged))] = generator.randrange(256)
        path.write_bytes(damaged[: generator.choice([None, generator.randrange(1, len(damaged))])])
        expected = outcome(onnx.load)
        assert outcome(weights_in_place.load) == expected
        refused += expected is None
    assert 100 < refused < 900


@pytest.mark.parametrize("options", [{}, EXTERNAL])
def test_both_paths_give_the_same_outputs_and_need_no_other_file(bench, tmp_path, monkeypatch, options):
    body = 'a = MatMul(x, w) ["mod"] b = Mod<fmod = 1>(a, divisor) s = Shrink(b) y = Add(s, w)'
    net = save(tmp_path, body, {"w": WIDE, "divisor": np.full(WIDE, 50, np.float32)}, **options)
    tuned = bench.compile(net)
    monkeypatch.setattr(toolchain, "is_tuned", lambda: False)
    plain = bench.compile(net)
    shutil.rmtree(tmp_path / "graph")
    assert "divisor" in [weight.name for weight in onnx.load(tuned.binary).graph.initializer]
    assert tuned.report["fallbacks"] == plain.report["fallbacks"]
    assert emulate.same(emulate.outputs(tuned.binary), emulate.outputs(plain.binary))


@pytest.mark.parametrize("options", [{}, EXTERNAL])
def test_a_model_with_nothing_to_delegate_takes_its_weights_along(bench, tmp_path, options):
    weight = np.random.default_rng(0).standard_normal(WIDE)
    done = bench.compile(save(tmp_path, "a = Shrink(x) y = Mod<fmod = 1>(a, w)", {"w": weight.astype("f")}, **options))
    (saved,) = onnx.load(done.binary).graph.initializer
    assert done.report["partitions"] == 0
    assert saved.raw_data == weight.astype("f").tobytes()


@pytest.mark.parametrize("options", [{}, EXTERNAL])
def test_a_large_attention_mask_is_raised_wherever_it_is_stored(bench, tmp_path, options):
    mask = np.triu(np.full(WIDE, np.finfo(np.float32).min), 1)
    net = save(tmp_path, "masked = Add(x, mask) y = Softmax(masked)", {"mask": mask}, **options)
    done = bench.compile(net)
    assert list(done.notices) == ["attention_mask_clamped"]
    assert bench.sqnr(done, net) > 40


def test_external_data_with_a_second_hard_link_is_quantized(bench, tmp_path):
    net = save(tmp_path, "a = MatMul(x, w) y = Add(a, b)", {"w": WIDE, "b": (128,)}, **EXTERNAL, size_threshold=0)
    assert bench.sqnr(bench.build(net, "16a8w"), net) > 30
