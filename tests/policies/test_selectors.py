"""Selectors: one contract for all, and hand-worked choices."""

import math
from collections import Counter

import numpy as np
import pytest
from policy_support import reports_of, simulate, timed

from hetersim.policies.ledger import Ledger
from hetersim.policies.oort import Oort
from hetersim.policies.selectors import PowerOfChoice
from hetersim.scenario.schema.rounds import SELECTORS

from support import write_csv

every_selector = pytest.mark.parametrize("selector", SELECTORS)


def online(folder, devices, clients=40):
    """Only the first `devices` are ever online."""
    rows = [(k, 0, 1e6) if k < devices else (k, 9e5, 1e6) for k in range(clients)]
    file = write_csv(folder / "online.csv", "trace,start_s,end_s", rows)
    return {"availability": file | {"assign": "in-order"}}


@every_selector
@pytest.mark.parametrize("candidates", [0, 1, 3, 12, 40])
def test_distinct_candidates_are_selected_however_few(tmp_path, selector, candidates):
    settings = {"selector": selector, "select": 5, "min_selected": 1}
    tables = simulate(rounds=12, round=settings, fleet=online(tmp_path, candidates))
    assert tables.rounds.selected.tolist() == [min(candidates, 5)] * 12
    assert (tables.tasks.device < candidates).all()
    assert not tables.tasks.duplicated(["round", "device"]).any()


@pytest.mark.parametrize("selector", ["random", "oort", "power-of-choice"])
def test_a_busy_device_is_not_selected(selector):
    settings = {"selector": selector, "mode": "buffered", "concurrency": 35, "buffer": 4}
    tasks = simulate(rounds=40, round=settings).tasks.sort_values(["start_s", "end_s"])
    assert not (tasks.start_s < tasks.groupby("device").end_s.shift()).any()
    assert (tasks.outcome == "surplus").sum() >= 34


@every_selector
def test_cohorts_follow_the_seed(selector):
    settings = {"selector": selector, "select": 5}
    first, again, other = (simulate(seed, rounds=4, round=settings).tasks for seed in (0, 0, 1))
    assert first.equals(again)
    assert first.device.tolist() != other.device.tolist()


def test_draws_by_size_follow_the_sizes(tmp_path):
    def by_size(candidates, count, view):
        return candidates.draw(count, by_size=True)

    # Device 4 holds most of the data but is offline, so the search also runs out and races.
    tasks = timed(
        tmp_path,
        [0.01] * 5,
        samples=[1, 2, 3, 4, 90],
        rounds=3000,
        fleet=online(tmp_path, 4, 5),
        round={"selector": by_size, "select": 1},
    ).tasks
    counts = Counter(tasks.device.astype(int))
    assert [counts[k] / 3000 for k in range(5)] == pytest.approx([0.1, 0.2, 0.3, 0.4, 0], abs=0.03)


def test_fedcs_takes_the_quickest_that_fit(tmp_path):
    def selected(select, deadline_s):
        settings = {"selector": "fedcs", "profile_noise": 0.0, "deadline_s": deadline_s}
        tables = timed(tmp_path, [9, 2, 14, 5, 11, 7], round=settings | {"select": select})
        return tables.tasks.device.astype(int).tolist(), tables.rounds.outcome[0]

    assert selected(2, 10) == ([1, 3], "committed")
    assert selected(5, 10) == ([1, 3, 5, 0], "committed")
    assert selected(5, 1) == ([], "too_few")


def test_fedcs_estimates_at_the_width_that_devices_get(tmp_path):
    settings = {"selector": "fedcs", "profile_noise": 0.0, "deadline_s": 10}
    tasks = timed(tmp_path, [14, 16], round=settings, precision={"bits": 16}).tasks
    assert tasks.device.tolist() == ["0"]


def test_power_of_choice_takes_the_unseen_and_then_the_highest_losses(tmp_path):
    selector = PowerOfChoice()
    selector.observe(reports_of(1, [0, 1, 2, 3, 4], 1.0, loss=[0.5, 3.0, 0.1, 2.0, 1.0]))
    selector.observe(reports_of(2, [1, 3], 1.0, loss=[0.2, math.nan]))
    tasks = timed(tmp_path, [1] * 6, round={"selector": selector.select, "select": 3}).tasks
    assert tasks.device.tolist() == ["5", "3", "4"]


def test_oort_scores():
    oort = Oort()
    oort.percentile = 50
    oort.observe(reports_of(1, [7, 8], np.array([10.0, 40.0]), loss=[1.0, 5.0], samples=2))
    oort.observe(reports_of(4, [9, 3], np.array([20.0, 50.0]), loss=[3.0, math.nan], samples=2))
    # Utilities are 2, 10, 6 and, for the silent one, its round's mean of 6. T is 40 s.
    old, recent = math.sqrt(0.1 * math.log(5)), math.sqrt(0.1 * math.log(5) / 4)
    expected = [0 + old, 1 + old, 0.5 + recent, (0.5 + recent) * (40 / 50) ** 2]
    assert oort.scores(oort.met.find(np.array([7, 8, 9, 3])), 5) == pytest.approx(expected)


def test_oort_clips_an_outlier():
    oort = Oort()
    oort.observe(reports_of(1, np.arange(101), 1.0, loss=[*range(100), 1e6]))
    scores = oort.scores(oort.met.find(np.array([*range(101)])), 1)
    assert scores[[49, 98, 100]] == pytest.approx([0.5, 1, 1])


def test_oort_pacer_admits_slower_devices_when_utility_is_flat():
    oort, percentiles = Oort(), []
    for number, loss in enumerate(np.repeat([4.0, 2.0, 1.9, 1.0, 1.05], 20), 1):
        oort.observe(reports_of(number, [0], 1.0, loss=[loss]))
        percentiles.append(oort.percentile)
    assert percentiles[19::20] == [10, 10, 15, 15, 20]


def test_oort_explores_less_and_less():
    settings = {"selector": "oort", "select": 20}
    tasks = simulate(rounds=40, data={"kind": "synthetic", "clients": 1000}, round=settings).tasks
    new = (~tasks.device.duplicated()).groupby(tasks["round"]).sum()
    expected = [20] + [20 * max(0.9 * 0.95**k, 0.2) for k in range(1, 40)]
    assert new.tolist() == pytest.approx(expected, abs=1)
    assert set(new[-5:]) == {4}


def test_oort_returns_to_the_best_of_those_it_has_met(tmp_path):
    oort = Oort(poll=100)
    oort.observe(reports_of(1, np.arange(6), 1.0, loss=[1, 6, 2, 5, 3, 4]))
    tasks = timed(tmp_path, [1] * 6, round={"selector": oort.select, "select": 3}).tasks
    assert tasks.device.tolist() == ["1", "3", "5"]


def test_the_ledger_agrees_with_a_dict_as_it_grows():
    ledger, expected, generator = Ledger(value=-1.0), {}, np.random.default_rng(0)
    for size in generator.integers(0, 40, 100):
        ids = generator.integers(0, 1000, size) * 2**20
        rows = ledger.enter(ids)
        ledger["value"][rows] = size
        expected |= dict.fromkeys(ids.tolist(), size)
    everyone = np.arange(1000) * 2**20
    assert len(ledger) == len(expected)
    assert ledger["value"][ledger.find(everyone)].tolist() == [
        expected.get(k, -1) for k in everyone
    ]
