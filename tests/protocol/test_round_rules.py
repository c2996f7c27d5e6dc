"""Round rules 1 to 8, worked by hand. A task of `play` lasts its compute time plus 2 s."""

import math

import pandas as pd
import pytest

import hetersim
from hetersim import BatchError
from hetersim.protocol.rules import Rules
from hetersim.scenario.schema.rounds import Round

from support import run


def outcomes(results):
    return dict(zip(results.tasks.device, results.tasks.outcome, strict=True))


def task(results, device):
    return results.tasks.set_index("device").loc[device]


def metric(results, name):
    return results.summary.set_index("metric").loc[name, "mean"]


class TestSelection:
    def test_the_server_waits_the_whole_window(self, play):
        results = play([3, 3], rounds=2, round={"selection_window_s": 20})
        assert results.rounds.start_s.tolist() == [0, 25]
        assert results.tasks.start_s.tolist() == [20, 20, 45, 45]

    def test_candidates_are_those_online_at_the_end_of_the_window(self, play):
        online = {"a": [(0, 20)], "b": [(20, 99)], "c": [(21, 99)]}
        results = play([1] * 4, online, round={"selection_window_s": 20, "min_selected": 1})
        assert set(results.tasks.device) == {"b", "d"}

    def test_a_client_with_no_samples_is_no_candidate(self, play):
        results = play([1] * 3, data={"kind": "counts", "samples": [10, 0, 10]})
        assert set(results.tasks.device) == {"a", "c"}

    @pytest.mark.parametrize(("window_s", "lasts_s"), [(0, 1), (0.25, 1), (20, 20)])
    def test_too_few_lasts_at_least_a_second(self, play, window_s, lasts_s):
        results = play(
            [1, 1], {"a": [(500, 501)]}, rounds=2, round={"selection_window_s": window_s}
        )
        assert results.rounds.outcome.tolist() == ["too_few"] * 2
        assert results.rounds.end_s.tolist() == [lasts_s, 2 * lasts_s]
        assert results.tasks.empty
        assert metric(results, "too_few_rate") == 1

    def test_over_selection_rounds_up_exactly(self, play):
        assert len(play([1] * 60, round={"select": 50, "over_selection": 1.1}).tasks) == 55
        assert len(play([1] * 60, round={"select": 10, "over_selection": 1.01}).tasks) == 11

    def test_all_are_selected_if_there_are_fewer(self, play):
        [row] = play([1] * 3, round={"select": 50, "deadline_s": 99}).rounds.itertuples()
        assert (row.selected, row.outcome, row.end_s) == (3, "committed", 3)

    def test_min_selected_above_the_population_is_refused(self, play):
        with pytest.raises(hetersim.InputError, match=r"min_selected is 4.*only 3"):
            play([1] * 3, round={"min_selected": 4})


class TestConfiguration:
    def test_a_task_downloads_computes_and_uploads(self, play):
        row = task(play([3]), "a")
        assert (row.download_s, row.compute_s, row.upload_s, row.end_s) == (1, 3, 1, 5)
        assert (row.bytes_down, row.bytes_up) == (1e6, 1e6)
        assert row.energy_j == pytest.approx(3 * 5.4 + 2 * 1.0)

    def test_one_width_drives_bytes_time_and_energy(self, play):
        row = task(play([5], precision={"bits": 8}), "a")
        assert (row.bytes_down, row.bytes_up) == (250_008, 250_008)
        assert (row.download_s, row.compute_s) == (0.250008, 2)
        assert row.energy_j == pytest.approx(2 * 5.4 + 2 * 0.250008)

    def test_only_the_named_stages_use_the_width(self, play):
        row = task(play([5], precision={"bits": 8, "stages": ["upload"]}), "a")
        assert (row.bytes_down, row.compute_s, row.bytes_up) == (1e6, 5, 250_008)

    def test_compute_counts_whole_batches_of_the_capped_samples(self, play):
        data = {"kind": "counts", "samples": [21, 500]}
        results = play([1, 1], data=data, training={"epochs": 2, "max_samples": 45})
        assert task(results, "a")[["samples", "compute_s"]].tolist() == [21, 6]
        assert task(results, "b")[["samples", "compute_s"]].tolist() == [45, 10]

    def test_the_deadline_counts_from_the_end_of_the_window(self, play):
        results = play([3, 9], round={"selection_window_s": 20, "deadline_s": 6})
        assert results.rounds.end_s.tolist() == [26]
        assert task(results, "a").outcome == "discarded"

    def test_overhead_delays_a_task_and_is_in_no_stage(self, play):
        row = task(play([3], fleet={"overhead_s": 2.5}), "a")
        assert (row.end_s, row.download_s + row.compute_s + row.upload_s) == (7.5, 5)

    def test_partial_work_keeps_the_batches_that_fit(self, play):
        data = {"kind": "counts", "samples": [100, 20]}
        results = play([2, 2], data=data, round={"deadline_s": 9}, training={"partial_work": True})
        assert task(results, "a")[["compute_s", "end_s", "outcome"]].tolist() == [
            6,
            8,
            "aggregated",
        ]
        assert task(results, "b").compute_s == 4


class TestReporting:
    def test_it_closes_when_all_have_reported(self, play):
        assert play([1, 4], round={"deadline_s": 99}).rounds.end_s.tolist() == [6]

    def test_it_closes_when_enough_have_arrived(self, play):
        results = play([1, 2, 9], round={"select": 2, "over_selection": 1.5, "deadline_s": 99})
        assert results.rounds.end_s.tolist() == [4]
        assert outcomes(results) == {"a": "aggregated", "b": "aggregated", "c": "surplus"}
        assert metric(results, "success_rate") == 1

    @pytest.mark.parametrize(("deadline_s", "end_s"), [(50, 50), (math.inf, 4)])
    def test_a_drop_out_is_waited_for_unless_there_is_no_deadline(self, play, deadline_s, end_s):
        results = play([1, 9], {"b": [(0, 4)]}, round={"deadline_s": deadline_s})
        assert results.rounds.end_s.tolist() == [end_s]
        assert task(results, "b")[["outcome", "end_s", "compute_s"]].tolist() == ["offline", 4, 3]

    @pytest.mark.parametrize("server", [{}, {"down_mbps": 99, "up_mbps": 99}])
    @pytest.mark.parametrize(
        ("deadline_s", "outcome", "end_s"), [(math.inf, "offline", 4), (50, "late", 50)]
    )
    def test_a_task_that_can_never_finish_ends(self, play, server, deadline_s, outcome, end_s):
        results = play(
            [3],
            online={"a": [(0, 5)]},
            links=[(0, 8, 0), (5, 8, 8)],  # it can upload only while it is offline
            period_s=10,
            fleet={"on_offline": "pause"},
            round={"deadline_s": deadline_s},
            server=server,
        )
        assert task(results, "a")[["outcome", "end_s"]].tolist() == [outcome, end_s]


class TestTies:
    def test_an_update_exactly_at_the_deadline_counts(self, play):
        results = play(
            [0.1] * 100, data={"kind": "counts", "samples": 30}, round={"deadline_s": 2.3}
        )
        assert results.tasks.outcome.tolist() == ["aggregated"] * 100

    def test_an_update_a_microsecond_later_does_not(self, play):
        assert outcomes(play([3.000001], round={"deadline_s": 5})) == {"a": "late"}

    def test_simultaneous_arrivals_are_taken_in_the_order_of_selection(self, play):
        results = play([1] * 6, round={"select": 4, "over_selection": 1.5})
        assert results.tasks.outcome.tolist() == ["aggregated"] * 4 + ["surplus"] * 2
        assert results.rounds.reported.tolist() == [4]


class TestCommit:
    @pytest.mark.parametrize(("on_time", "outcome"), [(55, "committed"), (54, "failed")])
    def test_the_update_fraction_is_exact(self, play, on_time, outcome):
        compute_s = [1] * on_time + [99] * (100 - on_time)
        results = play(compute_s, round={"deadline_s": 5, "update_fraction": 0.55})
        assert results.rounds.outcome.tolist() == [outcome]
        kept = "aggregated" if outcome == "committed" else "discarded"
        assert results.tasks.outcome.value_counts().to_dict() == {
            kept: on_time,
            "late": 100 - on_time,
        }

    def test_a_round_needs_at_least_one_update(self, play):
        results = play([9], round={"deadline_s": 5, "update_fraction": 0})
        assert results.rounds.outcome.tolist() == ["failed"]

    def test_the_fraction_is_of_those_selected_if_they_are_fewer(self):
        rules = Rules.of(Round(select=100, update_fraction=0.8), clients=500, with_samples=500)
        assert [rules.needed(selected) for selected in (10, 11, 130)] == [8, 9, 80]


class TestClosing:
    @pytest.mark.parametrize(
        ("deadline_s", "seconds", "megabytes"),
        [(0.25, [0.25, 0, 0], [0.25, 0]), (2, [1, 1, 0], [1, 0]), (4.5, [1, 3, 0.5], [1, 0.5])],
    )
    def test_a_stopped_task_is_charged_what_it_used(self, play, deadline_s, seconds, megabytes):
        row = task(play([3], round={"deadline_s": deadline_s}), "a")
        assert [row.download_s, row.compute_s, row.upload_s] == seconds
        assert [row.bytes_down / 1e6, row.bytes_up / 1e6] == megabytes
        assert row.energy_j == pytest.approx(seconds[0] + 5.4 * seconds[1] + seconds[2])

    def test_a_surplus_task_is_charged_only_until_the_close(self, play):
        row = task(play([1, 2.5], round={"select": 1, "over_selection": 2}), "b")
        assert (row.outcome, row.end_s, row.compute_s, row.bytes_up) == ("surplus", 3, 2, 0)

    def test_a_late_device_is_free_for_the_next_round_at_once(self, play):
        results = play([99], rounds=2, round={"deadline_s": 5})
        assert results.tasks[["start_s", "end_s"]].to_numpy().tolist() == [[0, 5], [5, 10]]


class TestGoingOffline:
    def test_an_outage_wholly_inside_a_task_drops_it(self, play):
        row = task(play([3], {"a": [(0, 2), (2.5, 99)]}), "a")
        assert (row.outcome, row.end_s) == ("offline", 2)

    def test_paused_time_is_in_no_stage_and_costs_nothing(self, play):
        results = play([3], {"a": [(0, 2), (12, 14.5), (20, 99)]}, fleet={"on_offline": "pause"})
        row = task(results, "a")
        assert (row.end_s, row.download_s, row.compute_s, row.upload_s) == (20.5, 1, 3, 1)
        assert row.energy_j == pytest.approx(3 * 5.4 + 2)

    def test_a_task_that_ends_with_its_interval_is_complete(self, play):
        assert outcomes(play([3], {"a": [(0, 5)]})) == {"a": "aggregated"}

    def test_intervals_merge_where_they_touch_and_across_the_repeat(self, play):
        online = {"a": [(0, 2), (2, 3), (8, 10)]}
        results = play([3], online, period_s=10, round={"selection_window_s": 8})
        assert task(results, "a")[["outcome", "end_s"]].tolist() == ["aggregated", 13]

    def test_the_failure_rate_is_the_share_that_drops_out(self, play):
        tasks = play([1] * 100, rounds=50, fleet={"failure_rate": 0.3}).tasks
        lost = tasks[tasks.outcome == "offline"]
        assert len(lost) / len(tasks) == pytest.approx(0.3, abs=0.025)
        assert (lost.end_s - lost.start_s).mean() == pytest.approx(1.5, abs=0.1)


class TestTraces:
    def test_a_transfer_is_integrated_through_an_outage_and_around_the_end(self, play):
        # Each 4 s repeat moves 2 + 0 + 0 + 1 Mbit, so 8 Mbit take two repeats and one second.
        results = play([1], links=[(0, 2, 8), (1, 0, 8), (3, 1, 8)], period_s=4)
        assert task(results, "a").download_s == 9

    def test_a_compute_trace_changes_the_speed(self, play, tmp_path):
        (tmp_path / "speed.csv").write_text("trace,time_s,speed\na,0,1\na,2,0.25\na,6,2\n")
        compute = {"path": str(tmp_path / "speed.csv"), "period_s": 100}
        # 4 s of work from t = 1: one by t = 2, another by t = 6, and the last two by t = 7.
        assert task(play([4], fleet={"compute": compute}), "a").compute_s == 6

    def test_changing_a_trace_later_changes_nothing_earlier(self, play):
        def tasks(later_mbps):
            links = [(0, 8, 4), (7, 2, 8), (40, later_mbps, later_mbps)]
            table = play([1, 2, 3, 4], links=links, rounds=12, round={"select": 2}).tasks
            return table[table.end_s <= 40], table[table.end_s > 40]

        (before, after), (same, other) = tasks(8), tasks(1)
        pd.testing.assert_frame_equal(before, same)
        assert after.end_s.max() < other.end_s.max()


class TestEvaluation:
    def test_it_takes_no_time_and_changes_nothing(self):
        def every(rounds):
            return run(
                rounds=12,
                data={"kind": "synthetic", "clients": 40},
                model={"kind": "logistic"},
                round={"select": 10},
                evaluation={"every": rounds},
            )

        often, seldom = every(1), every(5)
        pd.testing.assert_frame_equal(often.tasks, seldom.tasks)
        pd.testing.assert_frame_equal(often.clients, seldom.clients)
        tests = seldom.evals[seldom.evals.split == "test"]
        assert tests["round"].tolist() == [5, 10, 12]
        assert tests.time_s.tolist() == seldom.rounds.end_s[[4, 9, 11]].tolist()


def test_an_error_in_a_phase_reaches_the_user_as_it_was_raised(play):
    class OddError(Exception):
        def __init__(self, first, second):
            super().__init__(f"{first} and {second}")

    def selector(candidates, count, view):
        raise OddError("this", "that")

    with pytest.raises(BatchError, match="OddError: this and that"):
        play([1], round={"selector": selector})
