import numpy as np
import pandas as pd
import pytest
from scipy import stats

from hetersim.luck import Luck, normal_quantile, permuted, shuffle_front

from support import run


@pytest.mark.parametrize("size", [1, 2, 7, 64, 65, 1000])
def test_permuted_is_a_permutation(size):
    assert sorted(permuted(9, position, size) for position in range(size)) == list(range(size))


@pytest.mark.parametrize("size", [3, 5, 12])
def test_every_pair_is_as_likely_to_lead(size):
    keys = [Luck(0).of(number).key for number in range(6000)]
    pairs = pd.Series([(permuted(key, 0, size), permuted(key, 1, size)) for key in keys])
    assert pairs.nunique() == size * (size - 1)
    assert stats.chisquare(pairs.value_counts()).pvalue > 1e-4


def test_a_shuffle_makes_every_order_as_likely():
    orders = np.tile(np.arange(4), (4800, 1))
    for number, order in enumerate(orders):
        shuffle_front(Luck(1).of(number).key, order, 4)
    counts = np.unique(orders, axis=0, return_counts=True)[1]
    assert len(counts) == 24
    assert stats.chisquare(counts).pvalue > 1e-4


def test_normal_quantiles_are_accurate():
    shares = np.concatenate([np.logspace(-15, -1, 50), np.linspace(0.1, 0.999, 50)])
    assert [normal_quantile(p) for p in shares] == pytest.approx(stats.norm.ppf(shares), abs=1e-8)


def test_neighbouring_streams_are_normal_and_unrelated():
    first, second = (Luck(seed).of(3).normal(np.arange(50_000)) for seed in (0, 1))
    assert stats.kstest(first, "norm").pvalue > 1e-4
    assert abs(np.corrcoef(first, second)[0, 1]) < 0.02
    assert abs(np.corrcoef(first[1:], first[:-1])[0, 1]) < 0.02


def test_variants_meet_the_same_luck_and_seeds_do_not():
    tasks = run(
        timing_only=True,
        rounds=5,
        seeds=[0, 1],
        data={"kind": "counts", "clients": 500},
        model={"kind": "logistic"},
        variants={"float": {}, "narrow": {"precision": {"bits": 16}, "round": {"select": 30}}},
    ).tasks
    wide, narrow = (tasks[tasks.variant == name] for name in ("float", "narrow"))
    both = narrow.merge(wide, on=["seed", "round", "device", "device_class"])
    assert len(both) == len(narrow)
    assert (both.compute_s_y / both.compute_s_x).to_numpy() == pytest.approx(1.5, rel=1e-5)
    cohorts = [
        set(narrow[(narrow.seed == seed) & (narrow["round"] == 1)].device) for seed in (0, 1)
    ]
    assert len(cohorts[0] & cohorts[1]) < 10
