import json

import numpy as np
import pytest
from data_support import assert_same, load, numbered, of_client, png, write_leaf
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from hetersim.data.dataset import IGNORED
from hetersim.data.text import ALPHABET
from hetersim.errors import InputError

from support import shared


def serials(data, split):
    return data.splits[split].x[:, 0].astype(int).tolist()


def comment(*words):
    """One comment of a single row of four tokens."""
    x, y = (["<BOS>", *words, "<PAD>", "<PAD>"], [*words, "<EOS>", "<PAD>", "<PAD>"])
    return [x[:4]], {"target_tokens": [y[:4]], "count_tokens": []}


def comments(*texts):
    return tuple(map(list, zip(*(comment(*text.split()) for text in texts), strict=True)))


def test_clients_are_joined_by_name_and_their_samples_counted(tmp_path):
    write_leaf(tmp_path / "train/0.json", {"b": numbered(0, 3), "a": numbered(10, 2)})
    write_leaf(tmp_path / "train/1.json.gz", {"empty": ([], [])})
    write_leaf(tmp_path / "Test/0.json", {"new": numbered(30, 1), "a": numbered(20, 2)})
    (tmp_path / "train/README.txt").write_text("Not data.")
    data = load("leaf", tmp_path)
    assert (data.names.tolist(), data.sizes.tolist()) == (["b", "a", "empty", "new"], [3, 2, 0, 0])
    assert (serials(data, "train"), serials(data, "test")) == ([0, 1, 2, 10, 11], [20, 21, 30])
    assert data.splits["test"].sizes.tolist() == [0, 2, 0, 1]
    assert data.splits["train"].y.tolist() == [0, 1, 0, 0, 1]
    assert "no training samples" in data.notes[0]
    assert "'empty', 'new'" in data.notes[0]


@pytest.mark.parametrize("split", ["random", "position"])
def test_splits_made_here_share_no_sample(tmp_path, split):
    clients = {"a": numbered(0, 100), "b": numbered(100, 10), "c": numbered(110, 1)}
    file = write_leaf(tmp_path / "all.json", clients)
    data = load("leaf", file, validation_fraction=0.25, split=split)
    sizes = {name: part.sizes.tolist() for name, part in data.splits.items()}
    assert sizes == {"train": [60, 6, 1], "test": [20, 2, 0], "validation": [20, 2, 0]}
    assert sorted(serial for name in sizes for serial in serials(data, name)) == list(range(111))
    assert of_client(data.splits["test"], 1)[0][:, 0].min() >= 100
    assert (serials(data, "test")[:20] == list(range(80, 100))) == (split == "position")
    assert serials(load("leaf", file, split=split), "test") == serials(data, "test")


def test_clients_is_an_upper_bound_and_timing_only_has_the_real_sizes(tmp_path):
    file = write_leaf(tmp_path / "a.json", {f"u{k}": numbered(50 * k, 5 + k) for k in range(20)})
    few, more = (load("leaf", file, clients=count, samples=1) for count in (5, 12))
    assert (few.clients, more.clients, load("leaf", file, clients=99).clients) == (5, 12, 20)
    assert set(serials(few, "test")) < set(serials(more, "test"))
    timed = load("leaf", file, clients=5, samples=1, timing_only=True)
    assert (timed.sizes.tolist(), timed.names.tolist()) == (few.sizes.tolist(), few.names.tolist())
    assert (timed.splits, timed.shape, timed.classes) == ({}, (2,), 2)


@pytest.mark.parametrize("layout", ["data/{}/0.json", "{}_data.json", "my{}.json"])
def test_other_layouts_with_a_validation_split(tmp_path, layout):
    for first, name in enumerate(("train", "val", "test")):
        write_leaf(tmp_path / layout.format(name), {"a": numbered(first, 1)})
    data = load("leaf", tmp_path)
    assert [serials(data, name) for name in ("train", "validation", "test")] == [[0], [1], [2]]


def test_femnist_is_kept_as_bytes_with_a_background_of_zero(tmp_path):
    image = [1.0] * 784
    image[29] = round(55 / 255, 4)
    file = write_leaf(tmp_path / "a.json", {"a": ([image] * 5, [0, 1, 2, 3, 4])})
    data = load("leaf", file, model="femnist-cnn")
    x = data.splits["train"].x
    assert (x.dtype, data.shape, data.classes, data.images) == (np.uint8, (28, 28, 1), 62, True)
    assert (x[0, 1, 1, 0], x[0].sum()) == (200, 200)
    assert load("leaf", file, invert=False).splits["train"].x[0, 1, :2, 0].tolist() == [255, 55]


def test_784_numbers_that_are_not_pixels_keep_their_values(tmp_path):
    clients = {"a": ([[0.2] * 784], [0]), "b": ([[0.5] * 784], [1])}
    data = load("leaf", write_leaf(tmp_path / "a.json", clients), test_fraction=0)
    assert data.splits["train"].x[:, 0].tolist() == pytest.approx([0.2, 0.5])


def test_celeba_images_are_resized_and_stay_with_their_labels(tmp_path):
    images = tmp_path / "raw/img_align_celeba"
    images.mkdir(parents=True)
    for k in range(4):
        (images / f"{k}.png").write_bytes(png((10 * k, 0, 255), (178, 218)))
    write_leaf(
        tmp_path / "train/0.json", {"7": (["3.png", "0.png"], [1, 0]), "8": (["2.png"], [0])}
    )
    write_leaf(tmp_path / "test/0.json", {"8": (["1.png"], [1])})
    data = load("leaf", tmp_path, model="celeba-cnn")
    assert data.shape == load("leaf", tmp_path, model="celeba-cnn", timing_only=True).shape
    assert data.shape == (84, 84, 3)
    assert data.splits["train"].x[:, 40, 40].tolist() == [[30, 0, 255], [0, 0, 255], [20, 0, 255]]
    assert data.splits["test"].x[0, 0, 0].tolist() == [10, 0, 255]
    (images / "1.png").write_bytes(png((99, 0, 0)))
    assert load("leaf", tmp_path, model="celeba-cnn").splits["test"].x[0, 0, 0, 0] == 99
    (images / "2.png").write_bytes(png(0)[:50])
    with pytest.raises(InputError, match=r"client '8'.*2\.png is empty, cut short"):
        load("leaf", tmp_path, model="celeba-cnn")
    (images / "2.png").unlink()
    with pytest.raises(InputError, match=r"client '8': there is no image .*2\.png"):
        load("leaf", tmp_path, model="celeba-cnn")


def windows(text, width):
    return [text[k : k + width] for k in range(len(text) - width)], list(text[width:])


def test_windows_of_different_splits_share_no_character(tmp_path):
    file = write_leaf(
        tmp_path / "a.json", {"a": windows(ALPHABET, 8), "b": windows("short one", 8)}
    )
    data = load("leaf", file, model="shakespeare-lstm", validation_fraction=0.2, split="random")
    seen = []
    for name in ("train", "validation", "test"):
        x, y = of_client(data.splits[name], 0)
        np.testing.assert_array_equal(y, x[:, -1] + 1)
        seen += sorted({*x.ravel().tolist(), *y.tolist()})
    assert seen == list(range(80))
    assert (data.sizes[1], data.classes, data.vocabulary) == (1, 80, 80)


def test_other_alphabets_are_fitted_for_other_models(tmp_path):
    write_leaf(tmp_path / "train/a.json", {"a": windows("ααββαγα", 2)})
    write_leaf(tmp_path / "test/a.json", {"a": windows("βωω", 2)})
    data = load("leaf", tmp_path, model="my_module:build")
    test = data.splits["test"]
    assert (data.classes, data.unknown, test.x.tolist(), test.y.tolist()) == (5, 1, [[3, 1]], [1])
    with pytest.raises(InputError, match="outside the model's 80 characters"):
        load("leaf", tmp_path, model="shakespeare-lstm")


def test_the_vocabulary_is_fitted_on_training_rows_alone(tmp_path):
    write_leaf(tmp_path / "train/a.json", {"a": comments("b a", "a", "z z z")})
    write_leaf(tmp_path / "test/a.json", {"a": comments("q q b")})
    data = load("leaf", tmp_path, model="reddit-lstm", validation_fraction=0.3, vocabulary=50)
    # Over inputs and targets, "a" occurs four times, and <BOS>, <EOS> and "b" twice each.
    assert data.splits["train"].x.tolist() == [[3, 5, 2, 0], [3, 2, 0, 0]]
    assert data.splits["train"].y[1].tolist() == [2, 4, IGNORED, IGNORED]
    assert data.splits["validation"].x.tolist() == [[3, 1, 1, 1]]
    assert data.splits["test"].x.tolist() == [[3, 1, 1, 5]]
    assert (data.classes, data.vocabulary, data.unknown) == (50, 50, 1)


@pytest.mark.parametrize(
    ("samples", "message"),
    [
        (([[1, 2]], [62]), r"y\[0\]: the label 62 is out of range.*0 to 61"),
        (([[1, 2]], [-1]), "label -1 is out of range"),
        (([[1, 2]], [0.5]), "label 0.5 is out of range"),
        (([[1, 2], [3]], [0, 1]), "a row has 1 values, but the data's first row has 2"),
        (([[1, 2]], [0, 1]), "x has 1 samples, but y has 2"),
        (([[1, float("nan")]], [0]), "NaN"),
        (([[1, float("inf")]], [0]), "Infinity"),
        (([[1, 1e300]], [0]), "too large"),
        (([[1, None]], [0]), r"null.*x\[0\]\[1\]"),
        (([[1, "2"]], [0]), "got `str`"),
    ],
)
def test_bad_samples_name_the_file_and_client(tmp_path, samples, message):
    file = write_leaf(tmp_path / "bad.json", {"good": numbered(0, 5), "odd": samples})
    with pytest.raises(InputError, match=rf"bad\.json.*client 'odd'.*{message}"):
        load("leaf", file, model="femnist-cnn")


def test_bad_files(tmp_path):
    clients = {"a": numbered(0, 5), "b": numbered(5, 5)}
    file = tmp_path / "one.json"
    for users, message in ((["a", "b", "a"], "'a': it is listed twice"), (["c"], "'c': it is in")):
        with pytest.raises(InputError, match=rf"one\.json, client {message}"):
            load("leaf", write_leaf(file, clients, users=users))
    whole = write_leaf(file, clients).read_bytes()
    write_leaf(tmp_path / "two.json", {"b": numbered(0, 1)})
    with pytest.raises(InputError, match=r"two\.json, client 'b': it is also in one\.json"):
        load("leaf", tmp_path)
    for content, message in (
        (whole[:-20], "client 'a': the JSON is truncated"),
        (b"[1, 2]", "not in LEAF's format"),
        (b'{"user_data": {}}', "no client has any samples"),
        (b'{"user_data": {"a": ' + b"[" * 100_000, "not in LEAF's format"),
        (whole.decode().encode("utf-16"), "not UTF-8"),
    ):
        file.write_bytes(content)
        with pytest.raises(InputError, match=rf"one\.json.*{message}"):
            load("leaf", file)
    with pytest.raises(InputError, match="no such file"):
        load("leaf", tmp_path / "absent")


def test_a_file_saved_on_windows_reads_the_same(tmp_path):
    clean = write_leaf(tmp_path / "a.json", {"Zoë": numbered(0, 9)})
    text = json.dumps(json.loads(clean.read_text()), indent=2, ensure_ascii=False)
    (saved := tmp_path / "données.JSON").write_text(text, "utf-8-sig", newline="\r\n")
    assert_same(load("leaf", saved), load("leaf", clean))


_JSON = st.recursive(
    st.none() | st.integers(-1, 3) | st.floats() | st.sampled_from(["", "a", "ab", "0.png"]),
    lambda inner: st.lists(inner, max_size=3) | st.fixed_dictionaries({"target_tokens": inner}),
    max_leaves=8,
)


@settings(derandomize=True, deadline=None, suppress_health_check=list(HealthCheck), database=None)
@given(st.lists(st.tuples(_JSON, _JSON), max_size=3))
def test_any_json_gives_data_or_a_message(tmp_path, samples):
    clients = {"a": ([x for x, _ in samples], [y for _, y in samples])}
    try:
        data = load("leaf", write_leaf(tmp_path / "a.json", clients), test_fraction=0)
    except InputError:
        return
    assert np.isfinite(data.splits["train"].x).all()


@pytest.mark.parametrize(
    ("name", "model", "clients", "samples", "shape", "classes"),
    [
        ("femnist", "femnist-cnn", 110, 14_697, (28, 28, 1), 62),
        ("shakespeare", "shakespeare-lstm", 10, 41_990, (80,), 80),
        ("reddit", "reddit-lstm", 669, 50_417, (10,), 10_000),
        ("synthetic-fedprox", "logistic", 30, 853, (60,), 10),
    ],
)
def test_public_data(name, model, clients, samples, shape, classes):
    data = load("leaf", shared(f"data/leaf/{name}"), model=model)
    assert (data.clients, data.sizes.sum()) == (clients, samples)
    assert (data.shape, data.classes) == (shape, classes)
