import math
import pickle
from functools import cache

import numpy as np
import pytest
from lms_support import drive, learner_for, lms_scenario

from hetersim.learning.learner import DivergedError
from hetersim.learning.lms.tail import Tail

# Steady-state MSD in dB from an independent script, by target norm and filter, at 1, 2 and 3 bits.
CHECKS = {
    (1, "none"): (-8.6, -17.4, -26.6),
    (1, "qa"): (-20.0, -27.8, -31.3),
    (1, "calibrated"): (-24.7, -27.7, -31.4),
    (2, "qa"): (0.6, -3.7, -8.1),
    (2, "calibrated"): (0.0, -24.8, -26.6),
}


def evaluate(learner, params, bits=32):
    clients = np.arange(learner.setting.data.clients)
    return learner.evaluate(params, "test", clients, np.full_like(clients, bits))


def finish(learner, params):
    learner.end()
    return evaluate(learner, params).overall | learner.summary()


@cache
def paper_setting(bits, compensation, norm):
    settings = lms_scenario(bits, compensation, trials=64, data={"target_norm": float(norm)})
    learner = learner_for(settings)
    return finish(learner, drive(learner, range(1, 1001)))


def test_unquantized_errors_are_the_known_ones():
    metrics = paper_setting(None, "none", 1)
    assert metrics["msd_db"] == pytest.approx(-36.1, abs=0.3)
    assert metrics["msd_theory_db"] == pytest.approx(
        10 * math.log10(0.05 * 32 * 0.03 / 200), abs=0.2
    )
    assert metrics["emse_db"] == pytest.approx(-13.2, abs=0.3)
    assert metrics["emse_global_db"] == pytest.approx(metrics["msd_db"] - 1.25, abs=0.1)


@pytest.mark.parametrize("bits", [1, 2, 3])
@pytest.mark.parametrize(("norm", "compensation"), CHECKS)
def test_msd_meets_the_check_values_and_the_theory(norm, compensation, bits):
    metrics, check = paper_setting(bits, compensation, norm), CHECKS[norm, compensation][bits - 1]
    assert metrics["msd_db"] == pytest.approx(check, abs=0.3 if norm == 1 else 1)
    assert metrics["msd_theory_db"] == pytest.approx(metrics["msd_db"], abs=0.5)


@pytest.mark.parametrize(
    ("bits", "norm", "least_gain"), [(1, 1, 4), (2, 2, 15), (3, 2, 15), (2, 1, -0.3), (3, 1, -0.3)]
)
def test_calibrated_beats_the_papers_filter(bits, norm, least_gain):
    qa, calibrated = (paper_setting(bits, name, norm)["msd_db"] for name in ("qa", "calibrated"))
    assert qa - calibrated >= least_gain


@pytest.mark.parametrize("complex_signal", [False, True])
def test_theory_follows_the_devices_that_report(complex_signal):
    data = {"features": 16, "complex": complex_signal}
    settings = lms_scenario({"A": 2, "B": 12, "C": 1}, "calibrated", trials=64, data=data)
    learner = learner_for(settings, classes="ABC")
    metrics = finish(learner, drive(learner, range(1, 801), devices=[0, 1, 3, 4, 6, 7]))
    assert metrics["msd_theory_db"] == pytest.approx(metrics["msd_db"], abs=0.5)


def test_no_theory_is_given_where_it_does_not_hold():
    narrow_model, few_taps = lms_scenario(), lms_scenario(2, data={"features": 4})
    for settings, bits in ((narrow_model, 8), (few_taps, 32)):
        learner = learner_for(settings)
        drive(learner, range(1, 4), bits=(32, 32, bits))
        assert "msd_theory_db" not in learner.summary()


def test_devices_with_a_coarser_adc_have_the_larger_emse():
    learner = learner_for(lms_scenario({"A": 2, "B": 8}, trials=8), classes="AB")
    params = drive(learner, range(1, 301))
    learner.end()
    emse_db = evaluate(learner, params).columns["emse_db"]
    assert emse_db[::2].min() > emse_db[1::2].max()


def test_evaluation_at_a_devices_width_rounds_the_model():
    learner = learner_for(lms_scenario(data={"features": 4, "input_variance": [2.0, 2.0]}))
    params = np.array([[0.9, 0.5, 0.1, 0.0]])
    error = ((learner._signals.targets - [0.9, 0.6, 0, 0]) ** 2).sum()
    found = evaluate(learner, params, bits=2).columns["emse_global_db"]
    np.testing.assert_allclose(found, 10 * np.log10(2 * error), atol=1e-5)


def test_the_steady_state_ignores_evaluations_failed_rounds_and_the_planned_length():
    plain = learner_for(lms_scenario(2, "calibrated", rounds=50))
    expected = finish(plain, drive(plain, range(1, 51)))
    learner = learner_for(lms_scenario(2, "calibrated", rounds=9999))
    params = None
    for number in range(1, 51):
        params = drive(learner, [number], params=params)
        evaluate(learner, params)
        for failed in range(number % 3):
            learner.observe(100 + failed, params)
    assert finish(learner, params) == expected


def test_a_run_with_no_step_reports_its_first_model():
    learner = learner_for(lms_scenario(data={"target_norm": 10.0}))
    learner.observe(1, learner.init())
    assert finish(learner, learner.init())["msd_db"] == pytest.approx(20)


def test_a_restored_learner_carries_on_exactly():
    whole, first, second = (learner_for(lms_scenario(2, "calibrated", trials=3)) for _ in range(3))
    expected = finish(whole, drive(whole, range(1, 101)))
    params = drive(first, range(1, 96))
    state = first.state()
    drive(first, [96], params=params)
    second.restore(pickle.loads(pickle.dumps(state)))
    assert finish(second, drive(second, range(96, 101), params=params)) == expected


@pytest.mark.parametrize(("bits", "compensation"), [(None, "none"), (1, "qa"), (2, "none")])
def test_the_mean_square_bound_parts_stable_runs_from_diverged_ones(bits, compensation):
    bounds = learner_for(lms_scenario(bits, compensation, trials=4)).summary()
    bound = bounds["step_bound_mean_square"]
    assert 1.1 * bound < bounds["step_bound_mean"]
    drive(learner_for(lms_scenario(bits, compensation, trials=4, step=0.9 * bound)), range(1, 201))
    unstable = learner_for(lms_scenario(bits, compensation, trials=4, step=1.1 * bound))
    with pytest.raises(DivergedError):
        drive(unstable, range(1, 201))


@pytest.mark.parametrize(("count", "expected"), [(1, [1]), (19, [19]), (50, [46, 47, 48, 49, 50])])
def test_a_tail_is_the_last_tenth(count, expected):
    tail = Tail(capacity=8)
    for item in range(1, count + 1):
        tail.add(item)
    assert tail.items() == expected


def test_a_long_tail_is_thinned_evenly():
    tail = Tail(capacity=8)
    for item in range(1, 10_001):
        tail.add(item)
    assert tail.items() == list(range(9088, 10_001, 128))
