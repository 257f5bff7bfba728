import numpy as np
import pytest
from hexforge_toolchain import samples
from hexforge_toolchain.messages import TaskError, Tensor

X = Tensor("x", "float32", (2, 3))
IDS = Tensor("ids", "int64", (1, 4))
VALUES = np.arange(24, dtype=np.float32).reshape(4, 2, 3)


def read(tmp_path, inputs, save=np.savez, **arrays):
    save(tmp_path / "samples.npz", **arrays)
    return samples.read(tmp_path / "samples.npz", inputs)


@pytest.mark.parametrize(
    "array",
    [VALUES, VALUES.reshape(8, 3), VALUES.astype(np.float64), VALUES.astype(">f4"), np.asfortranarray(VALUES)],
    ids=["stacked", "joined", "float64", "big-endian", "fortran"],
)
@pytest.mark.parametrize("key", ["x", "X", "arr_0"])
@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_every_layout_gives_the_same_bytes(tmp_path, array, key, save):
    found = read(tmp_path, [X], save, **{key: array})
    assert [sample[0].tobytes(order="A") for sample in found] == [value.tobytes() for value in VALUES]


def test_an_npy_is_told_by_its_content(tmp_path):
    with (tmp_path / "samples.npz").open("wb") as file:
        np.save(file, VALUES[1])
    ((array,),) = samples.read(tmp_path / "samples.npz", [X])
    assert np.array_equal(array, VALUES[1])


def test_an_array_that_no_input_takes_may_be_anything(tmp_path):
    assert len(read(tmp_path, [X], x=VALUES, labels=np.array([{}], object))) == 4


def test_a_scalar_input_takes_a_list_of_values(tmp_path):
    found = read(tmp_path, [Tensor("t", "float32", ())], t=np.array([1.0, 2.0]))
    assert [(sample[0].shape, sample[0].item()) for sample in found] == [((), 1.0), ((), 2.0)]


@pytest.mark.parametrize("dtype", ["int32", "uint8", "bool"])
def test_integers_of_any_width_are_cast(tmp_path, dtype):
    ((array,),) = read(tmp_path, [IDS], ids=np.array([[1, 0, 1, 1]], dtype))
    assert (array.dtype.name, array.tolist()) == ("int64", [[1, 0, 1, 1]])


@pytest.mark.parametrize(
    ("inputs", "arrays", "words"),
    [
        ([X], {"y": VALUES}, "no array for the input x; they have: y"),
        ([X], {"x": VALUES.reshape(3, 8)}, "shape [3, 8], but it takes [2, 3]"),
        ([X], {"x": VALUES.reshape(8, 3)[:3]}, "shape [3, 3]"),
        ([X], {"x": VALUES[:0]}, "shape [0, 2, 3]"),
        ([X], {"x": VALUES.astype(np.uint8)}, "are uint8, but it takes float32"),
        ([X], {"x": VALUES * np.nan}, "hold NaN"),
        ([X], {"x": np.array([{}], object)}, "plain numeric arrays"),
        ([Tensor("n", "int32", (1,))], {"n": np.array([2**40])}, "do not fit in int32"),
        ([X, IDS], {"x": VALUES, "ids": np.zeros((3, 4), int)}, "4 for x, 3 for ids"),
    ],
)
def test_wrong_samples_are_refused_with_the_reason(tmp_path, inputs, arrays, words):
    with pytest.raises(TaskError) as refusal:
        read(tmp_path, inputs, **arrays)
    assert words in refusal.value.diagnosis["summary"]
    assert refusal.value.diagnosis["fault"] == "FAULT_INPUT"


@pytest.mark.parametrize("size", [0, 10, 200])
def test_a_cut_off_file_is_refused(tmp_path, size):
    path = tmp_path / "samples.npz"
    np.savez(path, x=VALUES)
    path.write_bytes(path.read_bytes()[:size])
    with pytest.raises(TaskError, match="not a whole"):
        samples.read(path, [X])
