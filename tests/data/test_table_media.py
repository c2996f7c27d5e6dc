"""Images and text in tables."""

import csv

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from data_support import load, png, write_csv
from PIL import Image

from hetersim.data.dataset import IGNORED
from hetersim.data.text import ALPHABET
from hetersim.errors import InputError


@pytest.mark.parametrize("wrap", [bytes, lambda content: {"bytes": content, "path": "a.png"}])
def test_images_in_parquet_stay_with_their_labels(tmp_path, wrap):
    for part in range(2):
        levels = np.arange(300 * part, 300 * part + 300) % 50
        images = [wrap(png(int(level), (4, 6))) for level in levels]
        columns = {"image": images, "who": levels % 7, "y": levels}
        pq.write_table(pa.table(columns), tmp_path / f"{part}.parquet", row_group_size=100)
    data = load("table", tmp_path, target="y", client="who", clients=5)
    assert (data.shape, data.images, data.clients) == ((6, 4, 1), True, 5)
    for split in data.splits.values():
        np.testing.assert_array_equal(split.x[:, 0, 0, 0], split.y)


def test_images_named_in_a_csv_are_part_of_the_data(tmp_path):
    (tmp_path / "a.png").write_bytes(png((1, 2, 3)))
    Image.fromarray(np.full((3, 3), 0x8000, np.uint16)).save(tmp_path / "b.png")
    file = write_csv(tmp_path / "t.csv", file=["a.png", "", "b.png"], y=["cat", "cat", "dog"])
    keys = {"target": "y", "features": ["file"], "clients": 1, "test_fraction": 0}
    keys["image_shape"] = [2, 2, 3]
    x = load("table", file, **keys).splits["train"].x
    assert (x.shape, x[:, 0, 0].tolist()) == ((2, 2, 2, 3), [[1, 2, 3], [128, 128, 128]])
    (tmp_path / "a.png").write_bytes(png((4, 5, 6)))
    assert load("table", file, **keys).splits["train"].x[0, 0, 0].tolist() == [4, 5, 6]
    (tmp_path / "b.png").unlink()
    with pytest.raises(InputError, match=r"t\.csv, row 3, column 'file': there is no image"):
        load("table", file, **keys)


def test_pixels_in_arrays_and_columns(tmp_path):
    keys = {"target": "y", "clients": 1, "test_fraction": 0}
    x = np.arange(2 * 3 * 5 * 6, dtype=np.uint8).reshape(2, 3, 5, 6)
    for stored, expected in ((x, x.transpose(0, 2, 3, 1)), (x[:, 0], x[:, 0, :, :, None])):
        np.savez(tmp_path / "t.npz", x=stored, y=[0, 1])
        data = load("table", tmp_path / "t.npz", **keys)
        assert data.images
        np.testing.assert_array_equal(data.splits["train"].x, expected)
    file = write_csv(tmp_path / "t.csv", p0=[0, 0], p1=[255, 7], y=[0, 1])
    x = load("table", file, image_shape=[1, 2, 1], **keys).splits["train"].x
    assert (x.dtype, x.ravel().tolist()) == (np.uint8, [0, 255, 0, 7])


def test_pixels_that_are_not_bytes_have_their_channels_first(tmp_path):
    x, keys = np.arange(60).reshape(2, 2, 5, 3) / 60, {"clients": 1, "test_fraction": 0}
    for stored in (x, x.reshape(2, 30), x.transpose(0, 3, 1, 2)):
        np.savez(file := tmp_path / "t.npz", x=stored, y=[0, 1])
        data = load("table", file, target="y", image_shape=[2, 5, 3], **keys)
        np.testing.assert_allclose(data.splits["train"].x, x.transpose(0, 3, 1, 2), rtol=1e-6)
    with pytest.raises(InputError, match=r"data\.image_shape is \[4, 4, 3\], but a sample"):
        load("table", file, target="y", image_shape=[4, 4, 3], **keys)


def test_transparency_is_white_and_float_pixels_are_refused(tmp_path):
    Image.fromarray(np.uint8([[[0, 0, 0, 255], [0, 0, 0, 0]]])).save(tmp_path / "ink.png")
    Image.fromarray(np.float32([[0.25, 0.5]])).save(tmp_path / "float.tif")
    keys = {"target": "y", "features": ["file"], "clients": 1, "test_fraction": 0}
    file = write_csv(tmp_path / "t.csv", file=["ink.png"] * 2, y=[0, 1])
    assert load("table", file, **keys).splits["train"].x[0, 0, :, 0].tolist() == [0, 255]
    with pytest.raises(InputError, match=r"float\.tif has 32-bit pixels"):
        load("table", write_csv(file, file=["ink.png", "float.tif"], y=[0, 1]), **keys)


@pytest.mark.parametrize(
    ("x", "keys", "kind"),
    [([png(1), png(2)], {}, np.uint8), (["poor", "fine"], {"text": "label"}, np.int32)],
)
def test_a_number_can_be_estimated_from_images_or_text(tmp_path, x, keys, kind):
    pq.write_table(pa.table({"x": x, "y": [20, 40]}), file := tmp_path / "t.parquet")
    keys = keys | {"target": "y", "regression": True, "clients": 1, "test_fraction": 0}
    train = load("table", file, model="net:build", **keys).splits["train"]
    assert (train.x.dtype, train.y.dtype, train.y.tolist()) == (kind, np.float32, [-1, 1])


def test_text_to_predict_is_no_number(tmp_path):
    file = write_csv(tmp_path / "t.csv", said=["Go on"] * 10)
    with pytest.raises(InputError, match="its targets are text"):
        load("table", file, model="lms", target="said", text="next-word")


def test_windows_in_a_csv_keep_their_spaces(tmp_path):
    text = ' To be, or "not" to be - that is: NA? '
    with (file := tmp_path / "t.csv").open("w", newline="") as stream:
        rows = [("hamlet", text[k : k + 5], text[k + 5]) for k in range(len(text) - 5)]
        csv.writer(stream).writerows([("role", "x", "y"), *rows])
    data = load("table", file, model="shakespeare-lstm", target="y", client="role", test_fraction=0)
    train = data.splits["train"]
    assert "".join(ALPHABET[k] for k in [*train.x[0], *train.y]) == text


def test_windows_slide_over_each_clients_running_text(tmp_path):
    file = write_csv(tmp_path / "t.csv", who=["a", "b", "a"], said=["To  be", "No", "or"])
    keys = {"target": "said", "client": "who", "tokens": 5, "test_fraction": 0}
    train = load("table", file, model="shakespeare-lstm", **keys).splits["train"]
    spelled = ["".join(ALPHABET[k] for k in [*x, y]) for x, y in zip(train.x, train.y, strict=True)]
    assert (spelled, train.sizes.tolist()) == (["To be ", "o be o", " be or"], [3, 0])
    assert train.x.flags.c_contiguous


def test_next_words(tmp_path):
    file = write_csv(tmp_path / "t.csv", who=["b", "a", "b"], said=["Go on!", "go", "on"])
    keys = {"target": "said", "client": "who", "tokens": 3, "test_fraction": 0}
    train = load("table", file, model="reddit-lstm", **keys).splits["train"]
    go, on, start, end, mark = range(2, 7)
    assert train.sizes.tolist() == [3, 1]
    assert train.x.tolist() == [[start, go, on], [mark, 0, 0], [start, on, 0], [start, go, 0]]
    assert train.y[:2].tolist() == [[go, on, mark], [end, IGNORED, IGNORED]]


def test_labelled_sentences(tmp_path):
    file = write_csv(tmp_path / "t.csv", said=["good good film", "Bad", "new film"], y=[1, 0, 1])
    keys = {"target": "y", "clients": 1, "split": "position", "tokens": 4, "vocabulary": 4}
    data = load("table", file, model="my_module:build", text="label", **keys)
    assert data.splits["train"].x.tolist() == [[0, 2, 2, 1], [0, 0, 0, 3]]
    assert data.splits["test"].x.tolist() == [[0, 0, 1, 1]]
    assert (data.classes, data.vocabulary, data.unknown) == (2, 4, None)
