"""The learner inside whole runs."""

import numpy as np
import pytest
from data_support import write_leaf

import hetersim
from hetersim.errors import InputError

from support import shared

SMALL = {
    "rounds": 60,
    "data": {"kind": "gaussian", "clients": 20, "features": 16},
    "model": {"kind": "lms"},
    "training": {"learning_rate": 0.2},
    "sensing": {"adc_bits": 4},
}


def run(scenario=SMALL, **overrides):
    dotted = {key.replace("__", "."): value for key, value in overrides.items()}
    return hetersim.run(scenario, dotted, jobs=1, quiet=True)


def metric(results, name):
    rows = results.summary[results.summary["metric"] == name]
    return dict(zip(rows["variant"], rows["mean"], strict=True))


@pytest.mark.parametrize(
    "overrides",
    [
        {"round__selector": "oort", "round__select": 10},
        {"round__selector": "power-of-choice", "round__select": 10},
        {"aggregation__rule": "q-fedavg", "aggregation__q": 0.1},
        {"aggregation__rule": "fedadam", "aggregation__learning_rate": 0.05, "model__trials": 3},
        {"round__mode": "buffered", "round__buffer": 10, "model__trials": 3},
        {"precision__bits": 8, "evaluation__precision": "device", "model__trials": 3},
    ],
)
def test_the_filter_converges_under_other_parts(overrides):
    assert metric(run(**overrides), "msd_db")["base"] < -10


def test_numbers_in_leafs_format_are_fitted_too(tmp_path):
    x = np.random.default_rng(0).normal(size=(2, 50, 3))
    clients = {f"s{k}": (x[k].tolist(), (x[k] @ [1, -2, 0.5]).tolist()) for k in range(2)}
    data = {"kind": "leaf", "path": str(write_leaf(tmp_path / "a.json", clients))}
    assert metric(run(SMALL | {"data": data}, sensing__adc_bits=8), "msd_db")["base"] < -25


def test_parts_that_read_losses_need_one_trial():
    with pytest.raises(InputError, match=r"model\.trials = 1"):
        run(round__selector="oort", model__trials=2)


def test_the_summary_does_not_depend_on_the_evaluations():
    often, rarely = (run(evaluation__every=every) for every in (1, 1000))
    for name in ("msd_db", "msd_theory_db", "emse_db", "emse_global_db", "jain"):
        assert metric(often, name) == metric(rarely, name) != {}


def test_a_run_stopped_early_equals_a_short_one():
    stopped, short = run(rounds=5000, stop__commits=60), run()
    for name in ("msd_db", "emse_db"):
        assert metric(stopped, name) == metric(short, name) != {}


def test_a_run_that_blows_up_while_finite_is_diverged():
    results = run(training__learning_rate=2.5)
    (digest,) = (each.digest for each in results.runs)
    assert digest.diverged_round < 60
    assert "msd_db" not in digest.metrics
    assert any("may diverge" in note for note in digest.notes)


@pytest.mark.parametrize(
    ("path", "keys"),
    [
        ("beijing", {"client": "station", "target": "PM2.5", "features": ["PM10", "CO", "DEWP"]}),
        (
            "AirQualityUCI.csv",
            {"target": "C6H6(GT)", "missing": [-200], "features": ["PT08.S2(NMHC)", "T", "RH"]},
        ),
    ],
)
def test_an_eight_bit_filter_finds_the_least_squares_fit_on_real_sensors(path, keys):
    data = {"kind": "table", "path": str(shared(f"data/sensors/{path}"))} | keys
    scenario = SMALL | {"data": data, "rounds": 600}
    results = run(scenario, training__learning_rate=0.03, sensing__adc_bits=8, model__trials=8)
    assert metric(results, "msd_db")["base"] < -20
