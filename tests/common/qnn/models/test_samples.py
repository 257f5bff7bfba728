import io
import itertools
import random

import numpy as np
import pytest
from hexforge_toolchain import messages
from hexforge_toolchain import samples as toolchain_samples
from onnx import TensorProto

from tests.common.qnn.models.files import onnx_file, tensor, zipped

IMAGE = onnx_file(tensor("x", [1, 3, 8, 6]))
TEXT = onnx_file(tensor("ids", [2, 5], TensorProto.INT64), tensor("scale", []))
IMAGES = np.ones((4, 3, 8, 6), np.float32)
IDS = np.ones((2, 5), np.int64)


def npz(*arrays, save=np.savez, **named):
    buffer = io.BytesIO()
    save(buffer, *arrays, **named)
    return buffer.getvalue()


def npy(array, version=None):
    buffer = io.BytesIO()
    np.lib.format.write_array(buffer, array, version)
    return buffer.getvalue()


GOOD = {
    "one": (IMAGE, npz(x=IMAGES[:1])),
    "stacked": (IMAGE, npz(x=IMAGES[:, None])),
    "positional": (IMAGE, npz(IMAGES)),
    "other_case": (IMAGE, npz(X=IMAGES)),
    "compressed": (IMAGE, npz(x=np.ones((100, 3, 8, 6)), save=np.savez_compressed)),
    "labels": (IMAGE, npz(x=IMAGES, labels=np.array(["cat", "dog"]))),
    "fortran_big_endian_half": (IMAGE, npz(x=np.asfortranarray(IMAGES.astype(">f2")))),
    **{f"npy_{major}": (IMAGE, npy(IMAGES, (major, 0))) for major in (1, 2, 3)},
    "scalar": (TEXT, npz(ids=IDS.astype(np.uint8), scale=1.0)),
    "joined": (TEXT, npz(np.ones((6, 5), bool), scale=np.ones(3))),
}

BAD = {
    "name": (IMAGE, npz(images=IMAGES), "sample_name", "no array for the input 'x'. Its arrays: 'images'"),
    "typo": (TEXT, npz(id=IDS, scale=1.0), "sample_name", "Is 'id' meant for 'ids'?"),
    "npy_for_two": (TEXT, npy(IDS), "sample_name", "the model has 2 inputs"),
    "no_arrays": (IMAGE, npz(), "sample_name", "Its arrays: none"),
    "shape": (IMAGE, npz(x=IMAGES[..., :5]), "sample_shape", "is 4x3x8x5, and the input 'x' takes 1x3x8x6"),
    "nhwc": (IMAGE, npz(x=np.moveaxis(IMAGES, 1, -1)), "sample_shape", "channels-last (NHWC)"),
    "nchw": (onnx_file(tensor("x", [1, 8, 6, 3])), npz(x=IMAGES), "sample_shape", "channels-first (NCHW)"),
    "no_batch": (IMAGE, npz(x=IMAGES[0]), "sample_shape", "array[None]"),
    "part_of_a_batch": (TEXT, npz(ids=np.ones((3, 5), int), scale=1.0), "sample_shape", "is 3x5"),
    "uint8_images": (IMAGE, npz(x=IMAGES.astype(np.uint8)), "sample_type", "normalize"),
    "float_ids": (TEXT, npz(ids=IDS * 1.0, scale=1.0), "sample_type", "float64, and the input 'ids' takes int64"),
    "objects": (IMAGE, npy(np.array({"x": IMAGES})), "sample_type", "never unpickled"),
    "records": (IMAGE, npy(np.zeros((1, 3, 8, 6), [("a", "f4")])), "sample_type", "record"),
    "zero": (IMAGE, npz(x=IMAGES[:0]), "no_samples", "no samples"),
    "empty_list": (IMAGE, npz(x=[]), "no_samples", "no samples"),
    "counts": (TEXT, npz(ids=IDS, scale=np.ones(3)), "sample_count", "1 for 'ids' and 3 for 'scale'"),
    "cut_entry": (IMAGE, zipped([("x.npy", npy(IMAGES)[:-4])]), "corrupt_samples", "2300 of its 2304 bytes"),
    "damaged": (IMAGE, npz(x=IMAGES).replace(b"\x80?", b"\x81?", 1), "corrupt_samples", "checksum"),
    "empty": (IMAGE, b"", "empty_file", "'samples.npz' is empty"),
    "lfs": (IMAGE, b"version https://git-lfs.github.com/spec/v1\n", "git_lfs_pointer", "git lfs pull"),
    "pickle": (IMAGE, zipped([("a/data.pkl", "")]), "not_samples", "torch.save"),
}


@pytest.mark.parametrize("kind", GOOD)
def test_samples_pass_as_people_save_them(preflight, kind):
    assert preflight(*GOOD[kind]).causes == []


@pytest.mark.parametrize("kind", BAD)
def test_bad_samples_are_refused_with_their_cause(preflight, kind):
    model, samples, cause, text = BAD[kind]
    found = preflight(model, samples)
    assert found.causes == [cause]
    assert text in found.text


def images_with(value, dtype=np.float32):
    images = IMAGES.astype(dtype)
    images[2, 1, 7, 3] = value
    return images


LAYOUTS = {
    "npz": lambda images: npz(x=images),
    "npy": npy,
    "compressed": lambda images: npz(x=images, save=np.savez_compressed),
    "fortran": lambda images: npz(x=np.asfortranarray(images)),
    "big_endian": lambda images: npz(x=images.astype(images.dtype.newbyteorder(">"))),
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
@pytest.mark.parametrize(("value", "words"), [(np.inf, "infinity"), (-np.inf, "minus infinity"), (np.nan, "NaN")])
def test_calibration_samples_that_are_not_finite_are_refused_with_the_place(preflight, layout, dtype, value, words):
    samples = LAYOUTS[layout](images_with(value, dtype))
    found = preflight(IMAGE, samples, calibrates=True)
    assert found.causes == ["sample_value"]
    assert f"holds {words} at [2, 1, 7, 3]" in found.text
    assert preflight(IMAGE, samples).causes == (["sample_value"] if np.isnan(value) else [])


@pytest.mark.parametrize(("dtype", "onnx_type"), [(np.float16, TensorProto.FLOAT16), (np.float32, TensorProto.FLOAT)])
def test_a_value_is_refused_exactly_if_numpy_would_cast_it_to_infinity(preflight, dtype, onnx_type):
    model, largest = onnx_file(tensor("x", [1, 3, 8, 6], onnx_type)), np.finfo(dtype).max
    halfway = float(largest) + float(largest - np.nextafter(largest, dtype(0))) / 2
    for value in float(largest), np.nextafter(halfway, 0), halfway, -halfway, 1e300:
        images = images_with(value, np.float64)
        with np.errstate(over="ignore"):
            cast = images.astype(dtype)
        assert bool(preflight(model, npz(x=images), calibrates=True).causes) == np.isinf(cast).any(), value
        assert bool(preflight(model, npz(x=images)).causes) == np.isposinf(cast).any(), value


def test_more_validation_tensors_than_a_step_can_give_are_refused_with_the_limit(preflight):
    def samples(count):
        return npz(ids=np.ones((count, 2, 5), np.int8), scale=np.ones(count))

    assert preflight(TEXT, samples(6666)).causes == []
    assert preflight(TEXT, samples(6667), calibrates=True).causes == []
    found = preflight(TEXT, samples(6667))
    assert found.causes == ["too_many_samples"]
    assert "20000 tensors" in found.text and "at most 6666 samples" in found.text


def test_all_problems_come_at_once(preflight):
    model = onnx_file(tensor("x", ["batch", 3]), tensor("y", [1]))
    found = preflight(model, npz(x=np.ones((2, 4), np.uint8)))
    assert found.causes == ["dynamic_shape", "sample_type", "sample_shape", "sample_name"]


@pytest.mark.parametrize("samples", [npy(IMAGES), npz(x=IMAGES), GOOD["compressed"][1]], ids=["npy", "npz", "deflate"])
def test_cut_off_samples_are_refused(preflight, samples):
    for size in [len(samples) - 1, *random.Random(0).sample(range(6, len(samples)), 40)]:
        assert preflight(IMAGE, samples[:size]).causes == ["corrupt_samples"], size


def test_preflight_passes_exactly_the_shapes_that_the_toolchain_reads(preflight, tmp_path):
    shapes = [shape for rank in range(4) for shape in itertools.product((1, 2, 4), repeat=rank)]
    verdicts = set()
    for wanted, given in itertools.product([(), (1,), (2,), (1, 2), (2, 2)], shapes):
        (tmp_path / "samples.npz").write_bytes(samples := npz(x=np.ones(given)))
        try:
            toolchain_samples.read(tmp_path / "samples.npz", [messages.Tensor("x", "float32", wanted)])
            expected = ()
        except messages.TaskError:
            expected = ("sample_shape",)
        assert tuple(preflight(onnx_file(tensor("x", wanted)), samples).causes) == expected, (wanted, given)
        verdicts.add(expected)
    assert len(verdicts) == 2
