import numpy as np
import pytest
from data_support import load, of_client
from pydantic import ValidationError

from hetersim.data.sizes import held_out
from hetersim.errors import InputError


@pytest.fixture(scope="module")
def synthetic():
    return load("synthetic", clients=3000)


def test_synthetic_sizes_follow_the_recipe(synthetic):
    total = synthetic.sizes + synthetic.splits["test"].sizes
    assert (total.min(), total.max()) == (5, 1000)
    assert np.median(total) == pytest.approx(np.exp(3) + 4.5, abs=3)
    assert (total == 1000).mean() == pytest.approx(0.0255, abs=0.01)  # P(z > (ln 995 − 3) / 2)
    np.testing.assert_array_equal(synthetic.sizes, total * 6 // 10)


def test_synthetic_features_follow_the_recipe(synthetic):
    large = [
        of_client(synthetic.splits["train"], k)[0] for k in np.flatnonzero(synthetic.sizes > 50)
    ]
    variances = np.mean([x.var(axis=0, ddof=1) for x in large], axis=0)
    np.testing.assert_allclose(variances, np.arange(1, 61) ** -1.2, rtol=0.03)
    means = np.array([x.mean(axis=0) for x in large])
    assert means.var(axis=1, ddof=1).mean() == pytest.approx(1, abs=0.03)
    assert means.mean(axis=1).var() == pytest.approx(1, abs=0.2)
    noise = np.concatenate([x - x.mean(axis=0) for x in large]) / np.sqrt(variances)
    assert np.abs(np.corrcoef(noise.T) - np.eye(60)).max() < 0.02
    assert (noise**4).mean() == pytest.approx(3, abs=0.06)


def test_synthetic_labels_are_linear_in_the_features(synthetic):
    train, test = synthetic.splits["train"], synthetic.splits["test"]
    weights = np.linalg.lstsq(train.x[::5], np.eye(5)[train.y[::5]], rcond=None)[0]
    assert ((test.x @ weights).argmax(axis=1) == test.y).mean() > 0.7
    assert np.bincount(test.y).max() < 0.5 * len(test.y)


def test_a_synthetic_client_depends_on_the_data_seed_alone(synthetic):
    fewer = load("synthetic", clients=20, validation_fraction=0.25)
    parts = [of_client(fewer.splits[name], 7)[0] for name in ("train", "validation")]
    np.testing.assert_array_equal(np.concatenate(parts), of_client(synthetic.splits["train"], 7)[0])
    rows = np.concatenate([split.x for split in fewer.splits.values()])
    assert len(np.unique(rows, axis=0)) == len(rows)
    assert (load("synthetic", clients=20, seed=1).sizes != synthetic.sizes[:20]).any()


def test_timing_only_gives_the_same_sizes_and_no_samples(synthetic):
    timed = load("synthetic", clients=3000, timing_only=True)
    np.testing.assert_array_equal(timed.sizes, synthetic.sizes)
    assert (timed.splits, timed.shape, timed.classes) == ({}, (60,), 5)


def test_too_much_synthetic_data_is_refused():
    with pytest.raises(InputError, match=r"over the limit of 16 GiB.*--timing-only"):
        load("synthetic", clients=1000, features=100_000)


def test_counts():
    assert load("counts", clients=3, samples=7, timing_only=True).sizes.tolist() == [7, 7, 7]
    assert load("counts", samples=[1, 0, 9], timing_only=True).sizes.tolist() == [1, 0, 9]
    sizes = load("counts", clients=200_000, samples={"mean": 227, "sd": 89}, timing_only=True).sizes
    assert (sizes.mean(), sizes.std()) == pytest.approx((227, 89), rel=0.01)
    with pytest.raises(InputError, match=r"no examples.*--timing-only"):
        load("counts")


@pytest.mark.parametrize(
    ("kind", "keys", "message"),
    [
        ("counts", {"samples": [1, 2], "clients": 3}, "lists 2 sizes"),
        ("counts", {"samples": []}, "no client anything"),
        ("counts", {"samples": 0}, "no client anything"),
        ("gaussian", {"noise_variance": [2, 1]}, r"\[1, 2\]"),
        ("leaf", {"image_shape": [28, 28]}, "height, width, channels"),
        ("table", {"path": "t", "target": "y", "client": "c", "partition": "files"}, "Remove one"),
    ],
)
def test_keys_that_disagree(kind, keys, message):
    with pytest.raises(ValidationError, match=message):
        load(kind, **keys)


def test_gaussian_has_one_sample_a_round():
    data = load("gaussian", clients=4, features=8)
    assert (data.sizes.tolist(), data.shape, data.splits) == ([1, 1, 1, 1], (8,), {})


def test_held_out_is_exact_and_spares_the_last_sample():
    assert held_out(np.array([0, 1, 2, 100, 101]), 0.55).tolist() == [0, 0, 1, 55, 56]


def test_a_benchmark_without_data_draws_sizes_or_says_how_to_get_it():
    keys = {"clients": 50, "samples": {"mean": 21, "sd": 8}}
    assert load("leaf", model="celeba-cnn", timing_only=True, **keys).clients == 50
    with pytest.raises(InputError) as error:
        load("leaf", model="celeba-cnn", **keys)
    for way in ("--set data.path=leaf/data/celeba/data", "--set data.kind=hub", "--timing-only"):
        assert way in str(error.value)
    with pytest.raises(InputError) as error:
        load("leaf", model="reddit-lstm", timing_only=True)
    assert "hub" not in str(error.value).replace("github", "")
    assert "data.samples" in str(error.value)
