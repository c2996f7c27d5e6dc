"""Round rule 9, worked by hand. A task of `play` lasts its compute time plus 2 s."""

import pytest


def buffered(**keys):
    return {"mode": "buffered"} | keys


def test_busy_devices_give_exactly_their_rate(play):
    # 4 slots of 5 s each are 0.8 updates a second, with no gap and one window in all.
    results = play(
        [3] * 9, rounds=20, round=buffered(concurrency=4, buffer=2, selection_window_s=7)
    )
    assert (results.tasks.outcome == "aggregated").sum() == 40
    assert results.rounds.end_s.iloc[-1] == 7 + 40 / 0.8


def test_a_task_belongs_to_the_step_in_which_it_ended(play):
    # a ends at 3, 6, 9 and 12, and b at 7 and 14.
    results = play([1, 5], rounds=2, round=buffered(concurrency=2, buffer=2))
    assert results.tasks[
        ["round", "device", "start_s", "end_s", "outcome"]
    ].to_numpy().tolist() == [
        [1, "a", 0, 3, "aggregated"],
        [1, "a", 3, 6, "aggregated"],
        [2, "b", 0, 7, "aggregated"],
        [2, "a", 6, 9, "aggregated"],
        [2, "b", 7, 9, "surplus"],
    ]
    assert results.rounds[["end_s", "selected", "reported"]].to_numpy().tolist() == [
        [6, 2, 2],
        [9, 3, 2],
    ]


def test_a_device_never_runs_two_tasks_at_once(play):
    tasks = play([1, 2, 3, 5, 8], rounds=30, round=buffered(concurrency=4, buffer=3)).tasks
    for _, own in tasks.sort_values("start_s").groupby("device"):
        assert (own.start_s.to_numpy()[1:] >= own.end_s.to_numpy()[:-1]).all()


def test_a_device_used_twice_in_a_step_has_new_luck(play):
    fleet = {"links": "mobile"}
    tasks = play([1], fleet=fleet, round=buffered(concurrency=1, buffer=5)).tasks
    assert tasks.download_s.nunique() == 5


def test_an_unfilled_step_fails_at_its_deadline_and_tasks_run_on(play):
    results = play([2], rounds=2, round=buffered(concurrency=1, buffer=2, deadline_s=6))
    assert results.rounds[["end_s", "outcome"]].to_numpy().tolist() == [
        [6, "failed"],
        [12, "committed"],
    ]
    assert results.tasks.outcome.tolist() == ["discarded", "aggregated", "aggregated"]


def test_a_step_fails_after_a_hundred_lost_tasks_a_slot(play):
    results = play([1] * 3, fleet={"failure_rate": 1}, round=buffered(concurrency=2, buffer=1))
    assert results.rounds.outcome.tolist() == ["failed"]
    assert results.rounds.offline.tolist() == [200]


def test_a_step_with_no_task_and_no_candidate_is_too_few(play):
    results = play([1], {"a": [(2, 99)]}, rounds=3, round=buffered(concurrency=1, buffer=1))
    assert results.rounds.outcome.tolist() == ["too_few", "too_few", "committed"]
    assert results.rounds.end_s.tolist() == [1, 2, 5]


def test_an_empty_slot_is_filled_when_a_device_comes_online(play):
    results = play([98, 1], {"b": [(10, 99)]}, round=buffered(concurrency=2, buffer=1))
    assert results.rounds.end_s.tolist() == [13]


def test_tasks_share_the_servers_link_as_they_come_and_go(play):
    # Both download at 4 Mbit/s until 2 s. a uploads at 3 to 4 and has the downlink alone at 4 to 5.
    results = play([1, 20], server={"down_mbps": 8}, round=buffered(concurrency=2, buffer=2))
    assert results.tasks.download_s.tolist() == pytest.approx([2, 1, 2])
