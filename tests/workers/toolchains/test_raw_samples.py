"""Pictures and text as samples, and their labels."""

import io
import zipfile

import numpy as np
import pytest
import torch
from hexforge_toolchain import classifiers, samples
from hexforge_toolchain.messages import Graph, PictureSpec, TaskError, Tensor
from PIL import Image
from torch import nn

from tests.support import models, text_samples
from tests.workers.toolchains.workbench import graph, tensor

IMAGE = Tensor("x", "float32", (1, 3, 4, 4))


def encoded(picture, kind="PNG", **options):
    picture.save(file := io.BytesIO(), kind, **options)
    return file.getvalue()


def load_pictures(folder, files, into=IMAGE, **spec):
    with zipfile.ZipFile(folder / "samples.npz", "w") as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return samples.load(Graph("", folder, "", [into], None, pictures=PictureSpec(**spec)), folder / "samples.npz")


def load_text(folder, data, names=("input_ids", "attention_mask")):
    (folder / "samples.npz").write_bytes(data)
    inputs = [Tensor(name, "int64", (1, 4)) for name in names]
    tokenizer = text_samples.save_tokenizer(folder / "tokenizer.json")
    return samples.load(Graph("", folder, "", inputs, None, tokenizer=tokenizer), folder / "samples.npz")


@pytest.mark.parametrize("spec", [{"mean": [0.2, 0, 0], "std": [0.5]}, {"mean": [51, 0, 0], "std": [127.5]}])
def test_a_picture_is_cut_about_its_middle_and_normalized(tmp_path, spec):
    pixels = np.zeros((16, 64, 3), np.uint8)
    pixels[:, 16:48] = 255, 51, 0
    ((x,),) = load_pictures(tmp_path, {"a.PNG": encoded(Image.fromarray(pixels)), "._a.png": b""}, **spec).values
    np.testing.assert_allclose(x, np.broadcast_to(np.reshape([1.6, 0.4, 0], (1, 3, 1, 1)), IMAGE.shape), atol=1e-6)


def test_pictures_of_any_kind_give_the_same_pixels(tmp_path):
    grey = np.full((4, 4), 100, np.uint8)
    kinds = [Image.fromarray(grey).convert(mode) for mode in ("L", "RGBA", "P")] + [
        Image.fromarray(grey * np.uint16(257))
    ]
    files = {f"{number}.png": encoded(each) for number, each in enumerate(kinds)}
    found = load_pictures(tmp_path, files, Tensor("x", "uint8", (2, 4, 4, 3))).values
    np.testing.assert_array_equal(found, np.full((2, 1, 2, 4, 4, 3), 100))


def test_a_photo_is_turned_upright(tmp_path):
    exif, pixels = Image.Exif(), np.zeros((4, 4), np.uint8)
    exif[0x0112], pixels[0] = 3, 255
    ((x,),) = load_pictures(tmp_path, {"a.png": encoded(Image.fromarray(pixels), exif=exif)}).values
    assert x[0, 0, :, 0].tolist() == [0, 0, 0, 1]


def test_a_damaged_picture_is_named(tmp_path):
    with pytest.raises(TaskError, match=r"cats/b\.jpg cannot be read"):
        load_pictures(tmp_path, {"cats/b.jpg": encoded(Image.effect_noise((64, 64), 50), "JPEG")[:700]})


@pytest.mark.parametrize(
    ("folders", "labels"), [(["dog", "cat"], [0, 1]), (["set/10", "set/2"], [10, 2]), (["a", "a"], None)]
)
def test_a_pictures_folder_is_its_class(tmp_path, folders, labels):
    files = {f"{folder}/{number}.png": encoded(Image.new("RGB", (4, 4))) for number, folder in enumerate(folders)}
    assert np.asarray(load_pictures(tmp_path, files).file.labels).tolist() == labels


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_lines_are_padded_or_cut_and_keep_their_labels(tmp_path, encoding):
    loaded = load_text(tmp_path, "text\tlabel\r\ngood film\t1\r\n\r\nbad bad bad bad film \t 0\r\n".encode(encoding))
    assert np.squeeze(loaded.values).tolist() == [[[2, 4, 1, 1], [1, 1, 0, 0]], [[3, 3, 3, 3], [1, 1, 1, 1]]]
    assert loaded.file.labels.tolist() == [1, 0]


@pytest.mark.parametrize(
    "data",
    [
        b"1\tgood film\n0\tbad",
        b"good film\t1.0\nbad\t0.0\n",
        b'text,label\n"good , film",1\n"bad","0"',
        b"good;1\nbad;0",
    ],
)
def test_a_table_may_be_saved_in_the_usual_ways(tmp_path, data):
    loaded = load_text(tmp_path, data)
    assert (np.squeeze(loaded.values)[:, 0, 0].tolist(), loaded.file.labels.tolist()) == ([2, 3], [1, 0])


def test_labels_go_to_the_head_that_knows_them_and_in_the_order_that_it_learned():
    heads, chosen = [np.zeros((1, 9)), np.zeros((1, 2))], [np.array([5, 5, 5]), np.array([0, 1, 1])]
    assert classifiers.fit(np.array([0, 1, 1]), None, heads, chosen, [0, 1])[0] == 1
    # As text, the folders sort 0, 1, 10, 11, 2.
    learned = np.array([2, 3, 4])
    assert classifiers.fit(np.array([10, 11, 2]), None, [np.zeros((1, 12))], [learned], [0])[1].tolist() == [2, 3, 4]


@pytest.mark.parametrize(
    ("data", "names", "words"),
    [
        (b"caf\xe9 au lait", ["ids"], "UTF-8"),
        (b"good", ["ids", "speaker"], "ids, speaker"),
        (b"good\t1\n\nbad\nbad film\t0", ["ids"], "line 3"),
        (b"good\tpositive\nbad\tnegative", ["ids"], "line 2"),
        (b"3\tgood\t1", ["ids"], "line 1"),
    ],
)
def test_text_that_cannot_feed_the_model_is_refused(tmp_path, data, names, words):
    with pytest.raises(TaskError, match=words):
        load_text(tmp_path, data, names)


class Heads(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.second = nn.Linear(4, 4), nn.Linear(4, 3)

    def forward(self, x):
        features = self.first(x)
        return {"a": features.tanh(), "b": self.second(features).softmax(1), "text_embeds": features}


@pytest.mark.parametrize(
    ("labels", "written"),
    [([2, 0], [2, 0]), ([2.0, 0.0], [2, 0]), ([[0, 0, 1], [1, 0, 0]], [2, 0]), ([3, 5], None), (["a", "b"], None)],
)
def test_labels_go_to_the_classifier_among_the_outputs_or_are_said_not_to_fit(bench, tmp_path, labels, written):
    model = models.save(tmp_path / "m.pt2", models.seeded(Heads), (torch.randn(1, 4),))
    np.savez(tmp_path / "s.npz", x=np.eye(2, 4, dtype=np.float32), labels=labels)
    done = bench.reference(graph(model, [tensor("x", 1, 4)], tmp_path / "s.npz")).succeeded()
    assert done.result["reference"]["classifiers"] == [1]
    if written:
        assert (
            done.result["reference"]["labelledOutput"],
            np.fromfile(done.folder / "labels.raw", np.int64).tolist(),
        ) == (1, written)
    else:
        assert list(done.notices) == ["labels_unused"]
