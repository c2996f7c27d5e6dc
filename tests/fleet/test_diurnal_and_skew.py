"""The generated availability, and device classes that go with the data."""

import numpy as np
import pytest
from scipy import stats
from traces_support import DAY, availability

from hetersim.data.dataset import Dataset, Split
from hetersim.data.traits import client_traits
from hetersim.errors import InputError
from hetersim.fleet.diurnal import diurnal
from hetersim.fleet.skew import skewed_order
from hetersim.fleet.statistics import mean_over_time, spells
from hetersim.luck import Luck
from hetersim.scenario.schema.fleet import Diurnal, Fleet

from support import run, shared


def generated(seed=0, **settings):
    return diurnal(Fleet(diurnal=Diurnal(**settings)), seed).channels[0]


def by_hour(traces):
    return mean_over_time(traces, 3600.0 * np.arange(6 * 24 + 1)).reshape(6, 24).mean(axis=0)


def test_diurnal_fits_flashs_phones():
    [flash] = availability(shared("data/availability/flash"), format="flash").channels
    model = generated()
    assert model.means.mean() == pytest.approx(flash.means.mean(), rel=0.03)
    quantiles = [0.5, 0.75, 0.9, 0.99]
    ours, theirs = (np.quantile(spells(t, 1).length_s, quantiles) for t in (model, flash))
    assert ours == pytest.approx(theirs, rel=0.15)
    assert stats.ks_2samp(model.means, flash.means).statistic < 0.08
    assert np.corrcoef(by_hour(model), by_hour(flash))[0, 1] > 0.7


@pytest.mark.parametrize("share", [0.01, 0.095, 0.5, 0.9])
def test_the_online_share_is_as_asked(share):
    traces = generated(online_share=share, traces=2000, days=4)
    assert traces.means.mean() == pytest.approx(share, rel=0.05)
    assert set(traces.spans["period_us"]) == {4 * DAY * 10**6}


def test_the_night_moves_with_the_time_zone():
    home, east = by_hour(generated()), by_hour(generated(time_zones=[8]))
    assert home.argmax() < 6 and home.max() > 1.4 * home.min()
    assert np.corrcoef(np.roll(home, -8), east)[0, 1] > 0.95
    assert np.ptp(by_hour(generated(time_zones=[0, 6, 12, 18]))) < np.ptp(home) / 3


def test_diurnal_depends_on_the_seed_alone():
    first, again, other = (generated(seed, traces=50).steps for seed in (1, 1, 2))
    assert np.array_equal(first, again) and not np.array_equal(first, other)


@pytest.mark.parametrize("skew", [0, 0.5, 0.9, 1])
def test_skew_is_the_correlation_of_normal_scores(skew):
    traits = np.random.default_rng(0).exponential(size=20_000)
    rank_correlation = stats.spearmanr(traits[skewed_order(traits, skew, Luck(3))], range(20_000))
    assert rank_correlation.statistic == pytest.approx(6 / np.pi * np.arcsin(skew / 2), abs=0.02)


def test_chance_breaks_ties():
    assert abs(np.corrcoef(skewed_order(np.ones(2000), 1, Luck(0)), range(2000))[0, 1]) < 0.1


@pytest.mark.parametrize("classes", [3, None])
def test_traits_put_like_clients_together(classes):
    y = np.array([0, 0, 2, 2, 0, 2, 0, 0, 0], np.int64 if classes else np.float32)
    split = Split(np.ones((9, 2), np.float32), y, np.array([0, 2, 4, 4, 6, 9]))
    zeros, twos, _, mixed, more_zeros = client_traits(
        Dataset(split.sizes, {"train": split}, classes=classes)
    )
    assert zeros == more_zeros != twos and mixed == pytest.approx((zeros + twos) / 2)


SKEWED = {
    "rounds": 60,
    "data": {"kind": "synthetic", "clients": 400},
    "model": {"kind": "logistic"},
    "training": {"max_samples": 30},
    "round": {"select": 50, "deadline_s": 3.5, "update_fraction": 0.3},
}


def test_skew_turns_exclusion_into_unfairness_with_or_without_training():
    def gap(results):
        clients = results.clients.query("split == 'test'")
        by_class = clients.groupby(clients.device_class.astype(str)).accuracy.mean()
        return by_class["M"] - by_class["LE"]

    skewed = run(**SKEWED, fleet={"skew": 1})
    assert abs(gap(skewed)) > abs(gap(run(**SKEWED))) + 0.15
    assert skewed.tasks.equals(run(timing_only=True, **SKEWED, fleet={"skew": 1}).tasks)


def test_skew_cannot_move_the_devices_of_a_file():
    with pytest.raises(InputError, match="skew deals classes"):
        run(**SKEWED, fleet={"skew": 1, "devices": {"path": "devices.csv"}})
