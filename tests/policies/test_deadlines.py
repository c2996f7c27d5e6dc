"""The quantile deadline, partial work and the stop rules."""

import math

import numpy as np
import pytest
from policy_support import on_time, reports_of, simulate, timed

from hetersim.policies.deadlines import QuantileDeadline


def test_silent_tasks_count_as_longer_than_they_ran():
    deadline = QuantileDeadline(0.5, longest_us=10**8, cohort=1)
    # A fifth have ended by 1 s. The one silent at 2 s is shared out: 47% by 3 s, 73% by 4 s.
    deadline.observe(reports_of(1, range(5), np.arange(1.0, 6), loss=[1, math.nan, 1, 1, 1]))
    assert deadline.allowed_us == 4_000_000


def test_the_deadline_settles_on_the_quantile(tmp_path):
    settings = {"deadline_s": 500, "deadline_quantile": 0.8}
    rounds = timed(tmp_path, range(1, 101), mbps=1e12, rounds=60, round=settings).rounds
    assert rounds.deadline_s.tolist() == [500] + [80] * 59
    assert set(rounds.reported[1:]) == {80}


@pytest.mark.parametrize("partial_work", [False, True])
def test_the_deadline_does_not_shrink_for_ever(partial_work):
    sections = {"data": {"kind": "synthetic", "clients": 2000}, "rounds": 600, "timing_only": True}
    free = simulate(**sections).tasks
    tables = simulate(
        round={"deadline_s": 1000, "deadline_quantile": 0.8},
        training={"partial_work": partial_work},
        **sections,
    )
    wanted = (free.end_s - free.start_s).quantile(0.8)
    assert tables.rounds.deadline_s[300:].median() == pytest.approx(wanted, rel=0.1)
    assert partial_work or on_time(tables.tasks) == pytest.approx(0.8, abs=0.02)


def test_the_deadline_grows_up_to_its_limit_while_the_quantile_is_hidden():
    deadline, allowed_s = QuantileDeadline(0.9, longest_us=2_000_000, cohort=20), []
    deadline.observe(reports_of(1, range(10), 1.0, loss=[1] * 10))
    for number in range(2, 7):
        allowed_s.append(deadline.allowed_us / 1e6)
        deadline.observe(reports_of(number, range(10), allowed_s[-1], loss=[math.nan] * 10))
    assert allowed_s == pytest.approx([1, 1.25, 1.5625, 1.953125, 2], abs=1e-5)


def test_partial_work_uploads_the_batches_that_fit(tmp_path):
    heard = []

    class Spy:
        def bits(self, devices, view):
            return 32

        def observe(self, reports):
            heard.extend(sorted(zip(reports.ids, reports.batches, reports.whole, strict=True)))

    sections = {"round": {"deadline_s": 10}, "training": {"partial_work": True}}
    tasks = timed(tmp_path, [1, 3, 11], samples=50, precision={"policy": Spy}, **sections).tasks
    assert heard == [(0, 5, True), (1, 3, False), (2, 5, False)]
    assert sorted(tasks.compute_s) == pytest.approx([5, 9, 10], abs=1e-5)


def test_partial_work_leaves_time_for_a_shared_upload(tmp_path):
    # Two uploads of 8 Mbit share 4 Mbit/s, so they take 4 s, which leaves time for 6 batches.
    sections = {"round": {"deadline_s": 10.5}, "training": {"partial_work": True}}
    sections |= {"samples": 200, "parameters": 250_000, "server": {"up_mbps": 4}}
    tasks = timed(tmp_path, [1, 1], **sections).tasks
    assert tasks.compute_s.tolist() == pytest.approx([6, 6])
    assert tasks.outcome.tolist() == ["aggregated"] * 2


def test_stop_after_commits():
    settings = {"select": 10, "deadline_s": 15}
    outcomes = simulate(timing_only=True, round=settings, stop={"commits": 7}).rounds.outcome
    assert (outcomes == "committed").sum() == 7 < len(outcomes)
    assert outcomes.iloc[-1] == "committed"


@pytest.mark.parametrize("mode", ["sync", "buffered"])
def test_stop_after_the_round_that_reaches_a_time(mode):
    tables = simulate(round={"select": 10, "mode": mode}, stop={"time_s": 500})
    assert tables.rounds.end_s.iloc[-2] < 500 <= tables.rounds.end_s.iloc[-1]
    assert tables.evals["round"].max() == len(tables.rounds)


@pytest.mark.parametrize(("validation_fraction", "split"), [(0.0, "test"), (0.3, "validation")])
def test_stop_at_the_first_evaluation_that_reaches_an_accuracy(validation_fraction, split):
    data = {"kind": "synthetic", "clients": 40, "validation_fraction": validation_fraction}
    slowly = {"evaluation": {"every": 2}, "training": {"learning_rate": 0.001}}
    tables = simulate(data=data, stop={"accuracy": 0.6}, **slowly)
    accuracy = tables.evals[tables.evals.split == split].accuracy
    assert accuracy.iloc[:-1].max() < 0.6 <= accuracy.iloc[-1]
    assert len(tables.rounds) == 2 * len(accuracy) < 100
