import math

import numpy as np
import pytest
from scipy import stats

from hetersim.results.intervals import estimate, paired


def test_hand_worked_interval():
    # s = 1, and Student's t with 2 degrees of freedom is 4.303.
    found = estimate([1.0, 2.0, 3.0])
    assert (found.mean, found.half_width) == pytest.approx((2, 4.303 / math.sqrt(3)), abs=1e-3)


def test_one_seed_has_no_interval_and_none_has_no_mean():
    one, none = estimate([0.5]), estimate([])
    assert one.mean == 0.5
    assert math.isnan(one.low) and math.isnan(one.high) and not one.excludes_zero
    assert math.isnan(none.mean)


@pytest.mark.parametrize("seeds", [2, 3, 5, 20])
def test_intervals_cover_the_truth_95_times_in_100(seeds):
    rng = np.random.default_rng(seeds)
    luck = rng.normal(0.8, 0.05, (4000, seeds))
    gained = luck + rng.normal(0.02, 0.01, luck.shape)
    means = [estimate(row) for row in luck.tolist()]
    gains = [
        paired(dict(enumerate(after)), dict(enumerate(before)))
        for after, before in zip(gained.tolist(), luck.tolist(), strict=True)
    ]
    # Three standard errors of a share of 4,000 are 0.0103.
    assert np.mean([e.low <= 0.8 <= e.high for e in means]) == pytest.approx(0.95, abs=0.0103)
    assert np.mean([e.low <= 0.02 <= e.high for e in gains]) == pytest.approx(0.95, abs=0.0103)


def test_pairing_matches_seeds_and_agrees_with_scipy():
    found = paired({0: 1.0, 1: 2.5, 2: 4.0, 9: 100.0}, {2: 3.5, 1: 1.0, 0: 0.8, 7: -5.0})
    expected = stats.ttest_rel([1.0, 2.5, 4.0], [0.8, 1.0, 3.5]).confidence_interval()
    assert (found.low, found.high, found.seeds) == pytest.approx((*expected, 3))
