import math

import numpy as np
import pytest
from scipy import stats

from hetersim.errors import InputError
from hetersim.results.fairness import fairness


def test_hand_worked_measures():
    # p = (1/4, 1/4, 1/2, 0), so kl = ½ ln 2; mean(a) = 0.4 and mean(a²) = 0.24.
    assert fairness([0.4, 0.4, 0.8, 0.0]) == pytest.approx(
        {
            "accuracy": 0.4,
            "cosine": math.sqrt(2 / 3),
            "jain": 2 / 3,
            "kl": math.log(2) / 2,
            "entropy": 0.75,
            "worst_10": 0.0,
        }
    )


@pytest.mark.parametrize("count", [1, 7, 1000])
def test_even_accuracies_are_exactly_fair(count):
    found = fairness([0.3] * count)
    assert (found["cosine"], found["jain"]) == (1, 1)
    assert (found["kl"], found["entropy"]) == pytest.approx((0, 1), abs=1e-12)


def test_divergence_agrees_with_scipy():
    accuracies = np.random.default_rng(0).random(50)
    assert fairness(accuracies)["kl"] == pytest.approx(stats.entropy(accuracies, np.ones(50)))


@pytest.mark.parametrize(("count", "expected"), [(3, 0.0), (10, 0.0), (11, 0.005), (30, 0.01)])
def test_worst_tenth_rounds_its_size_up(count, expected):
    assert fairness(np.arange(count)[::-1] / 100)["worst_10"] == pytest.approx(expected)


def test_all_zero_has_an_accuracy_but_no_fairness():
    undefined = [name for name, value in fairness([0, 0]).items() if math.isnan(value)]
    assert undefined == ["cosine", "jain", "kl", "entropy"]


@pytest.mark.parametrize("accuracies", [[], [0.5, math.nan], [math.inf]])
def test_nothing_is_defined_without_finite_values(accuracies):
    assert all(map(math.isnan, fairness(accuracies).values()))


@pytest.mark.parametrize(
    ("accuracies", "message"), [([0.5, -0.1], "negative"), ([[0.5]], "flat"), (["a"], "numbers")]
)
def test_bad_accuracies_are_refused(accuracies, message):
    with pytest.raises(InputError, match=message):
        fairness(accuracies)
