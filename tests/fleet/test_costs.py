"""The cost model and the bundled tables, against figures known beforehand."""

import runpy

import numpy as np
import pytest
from scipy import stats

import hetersim
from hetersim.fleet.classes import device_class
from hetersim.fleet.costs import spread
from hetersim.fleet.workload import Workload

from support import ROOT, run, scenario, shared

AQFL = {"policy": "by-class", "bits": {"LE": 8, "M": 16, "HE": 32}}


@pytest.mark.parametrize(
    ("model", "samples", "deadline_s", "shares"),
    [
        ("reddit-lstm", 30, 27, [0.767, 0.952, 0.942]),
        ("shakespeare-lstm", 50, 142, [0.639, 1.000, 0.682]),
        ("femnist-cnn", 200, 60, [0.858, 0.989, 0.980]),
        ("celeba-cnn", 30, 15, [0.631, 1.000, 0.637]),
        ("logistic", 100, 23, [0.553, 1.000, 0.553]),
    ],
)
def test_shares_on_time_match_an_independent_calculation(model, samples, deadline_s, shares):
    links = {"path": str(shared("data/links/flash/speed_distri.json")), "format": "flash"}
    summary = run(
        timing_only=True,
        rounds=500,
        data={"kind": "counts", "clients": 20_000, "samples": samples},
        model={"kind": model},
        fleet={"links": links},
        round={"deadline_s": deadline_s},
        variants={
            "DH": {},
            "AQFL": {"precision": AQFL},
            "bytes": {"precision": AQFL | {"speedup": "none"}},
        },
    ).summary
    assert summary[summary.metric == "success_rate"]["mean"].tolist() == pytest.approx(
        shares, abs=0.01
    )


@pytest.mark.parametrize("cv", [0.02, 0.4, 3.0])
def test_a_spread_is_a_normal_truncated_at_a_twentieth(cv):
    draws = np.array([1e-6, 0.01, 0.3, 0.5, 0.9, 1 - 1e-6])
    expected = stats.truncnorm.ppf(draws, -0.95 / cv, np.inf, loc=1, scale=cv)
    assert [spread(cv, draw) for draw in draws] == pytest.approx(expected, abs=1e-6)


def moderate(batch_size=10, precision=None, **workload):
    workload = Workload(np.zeros(33, int), batch_size, 1, (True,) * 3, **workload)
    return device_class("M", scenario(precision=precision or {}), workload)


@pytest.mark.parametrize(
    ("model", "batch_size", "batch_s"),
    [
        ("femnist-cnn", 10, 0.588),
        ("femnist-cnn", 25, 1.47),
        ("femnist-cnn", 5, 0.294),
        ("shakespeare-lstm", 10, 13.579),
        ("shakespeare-lstm", 100, 13.579),
        ("shakespeare-lstm", 200, 27.158),
    ],
)
def test_batch_times_scale_outside_the_measured_sizes(model, batch_size, batch_s):
    assert moderate(batch_size, measured_as=model).batch_s == pytest.approx(batch_s)


def test_an_estimate_from_operations_comes_near_the_measured_time():
    assert moderate(multiply_adds=17_211_904).batch_s == pytest.approx(0.588, rel=0.25)


@pytest.mark.parametrize(
    ("speedup", "expected"),
    [
        ("phone-cpu", [2.5, 2.5, 1.5, 1.5, 1, 1]),
        ("ideal", [8, 4, 2, 2, 1, 1]),
        ("none", [1] * 6),
        ({"8": 3, "24": 1.1}, [3, 3, 1.1, 1.1, 1.1, 1]),
    ],
)
def test_a_width_runs_at_the_next_wider_speed(speedup, expected):
    factors = moderate(precision={"speedup": speedup}).speedup
    assert factors[[4, 8, 9, 16, 17, 32]].tolist() == expected


def test_a_users_own_class_has_its_own_costs():
    profile = {"batch_s": 2, "compute_w": 0.5, "radio_w": 0, "speedup": {"8": 4}}
    tasks = run(
        timing_only=True,
        rounds=1,
        data={"kind": "counts", "clients": 20, "samples": 30},
        model={"kind": "logistic"},
        precision={"bits": 8},
        fleet={"classes": {"watch": 0.25, "M": 0.75}, "profiles": {"watch": profile}},
    ).tasks
    watches = tasks[tasks.device_class == "watch"]
    assert watches[["compute_s", "energy_j"]].to_numpy().tolist() == [[1.5, 0.75]] * 5


@pytest.mark.parametrize(
    ("fleet", "model", "message"),
    [
        ({"classes": {"le": 1}}, {"kind": "logistic"}, "Did you mean 'LE'"),
        ({}, {"kind": "sized", "parameters": 9}, r"Set fleet\.profiles\.LE\.batch_s"),
    ],
)
def test_a_class_that_cannot_be_timed_is_refused(fleet, model, message):
    with pytest.raises(hetersim.InputError, match=message):
        run(timing_only=True, data={"kind": "counts"}, model=model, fleet=fleet)


def test_the_link_tables_are_what_their_script_writes():
    script = runpy.run_path(str(ROOT / "traces/make_links.py"))
    for name in ("mobile", "median"):
        assert (ROOT / f"traces/{name}.csv").read_text() == script[name]()


def test_mobile_links_have_the_measured_quartiles_and_correlation():
    _, down, _, up, _ = np.loadtxt(ROOT / "traces/mobile.csv", delimiter=",", skiprows=1).T
    assert len(down) == 20
    assert np.quantile(down, [0.25, 0.5, 0.75]) == pytest.approx([29.7, 34.5, 57.9], rel=0.04)
    assert np.quantile(up, [0.25, 0.5, 0.75]) == pytest.approx([21.6, 26.3, 40.3], rel=0.04)
    assert np.corrcoef(np.log(down), np.log(up))[0, 1] == pytest.approx(0.45, abs=0.01)
