"""Precision policies: one contract for all, hand-worked choices, and the benchmark settings."""

import numpy as np
import pytest
from policy_support import BY_CLASS, CHECK_TABLE, benchmark, by_device, on_time, simulate, timed

from hetersim.scenario.schema.rounds import ADAPTIVE_POLICIES

from support import write_csv

EXACT = {"profile_noise": 0.0, "deadline_s": 10}
adaptive = pytest.mark.parametrize("policy", ADAPTIVE_POLICIES)


def small(policy, deadline_s, fleet=None, **precision):
    return simulate(
        timing_only=True,
        rounds=30,
        data={"kind": "synthetic", "clients": 200},
        round={"select": 30, "deadline_s": deadline_s},
        fleet=fleet or {},
        precision={"policy": policy, **precision},
    ).tasks


@adaptive
def test_widths_are_supported_and_above_the_floor(policy):
    profiles = {"LE": {"widths": [2, 6, 12]}, "M": {"widths": [4, 8, 16, 24]}}
    tasks = small(policy, 15, {"profiles": profiles}, min_bits=6)
    assert set(tasks.bits[tasks.device_class == "LE"]) == {6, 12}
    assert {8, 24} <= set(tasks.bits[tasks.device_class == "M"]) <= {8, 16, 24}


@adaptive
def test_the_narrowest_is_given_where_none_fits(policy):
    assert set(small(policy, 0.01).bits) == {4}


@adaptive
@pytest.mark.parametrize("deadline_s", [1e5, float("inf")])
def test_the_widest_is_given_where_all_fit(policy, deadline_s):
    tasks = small(policy, deadline_s, {"classes": {"LE": 0.5, "M": 0.5}})
    assert set(tasks.bits[tasks["round"] > 1]) == {32}


@pytest.mark.parametrize("policy", ADAPTIVE_POLICIES)
def test_hand_worked_widths(tmp_path, policy):
    # Compute runs 1.5× as fast at 16 bits and 2.5× at 8 and 4, so 10 s holds 10, 15 and 25 s.
    batch_s = [8, 12, 20, 30]
    precision = {"policy": policy}
    tasks = timed(tmp_path, batch_s, rounds=400, round=EXACT, precision=precision).tasks
    late = tasks[tasks["round"] > 300]
    assert late.groupby("device").bits.median().tolist() == [32, 16, 8, 4]


def test_an_arrival_exactly_at_the_deadline_fits(tmp_path):
    for policy in ("deadline", "client", "oracle"):
        tasks = timed(tmp_path, [10], mbps=1e12, round=EXACT, precision={"policy": policy}).tasks
        assert (tasks.bits[0], tasks.outcome[0]) == (32, "aggregated")


def test_estimates_equal_the_costs_where_nothing_is_random(tmp_path):
    estimates = {}

    def spy(devices, view):
        estimates.update(zip(devices.ids, view.estimated_s(devices, 8), strict=True))
        return 8

    tasks = timed(
        tmp_path,
        [1, 2, 3],
        mbps=2,
        samples=[10, 25, 40],
        parameters=100_000,
        fleet={"overhead_s": 0.5},
        training={"epochs": 2},
        round={"profile_noise": 0.0},
        precision={"policy": spy, "stages": ["compute", "upload"]},
    ).tasks
    tasks["taken_s"] = tasks.end_s - tasks.start_s
    assert [estimates[k] for k in range(3)] == pytest.approx(by_device(tasks, "taken_s"), abs=1e-5)


def test_predicted_chances_are_calibrated():
    chances = []

    def spy(devices, view):
        chances.extend(view.on_time_chance(devices, 32))
        return 32

    tasks = benchmark("reddit-lstm", {"policy": spy}, fleet={})
    arrived = tasks.outcome.isin(["aggregated", "discarded"])
    for low, high in [(0, 0.5), (0.5, 0.8), (0.8, 0.95), (0.95, 1)]:
        these = (low < np.array(chances)) & (np.array(chances) <= high)
        assert arrived[these].mean() == pytest.approx(np.array(chances)[these].mean(), abs=0.04)


def test_deadline_allows_for_its_share_of_the_server(tmp_path):
    # Four downloads of b Mbit share 8 Mbit/s, and take b/2 s.
    sections = {"round": EXACT, "precision": {"policy": "deadline"}, "parameters": 1_000_000}
    tasks = timed(tmp_path, [1] * 4, server={"down_mbps": 8}, **sections).tasks
    assert set(zip(tasks.bits, tasks.outcome, strict=True)) == {(16, "aggregated")}


def test_client_pays_for_the_widest_download(tmp_path):
    tasks = timed(tmp_path, [20], round=EXACT, precision={"policy": "client"}).tasks
    assert tasks[["bits", "bytes_down", "bytes_up"]].values.tolist() == [[8, 4000, 1008]]


def test_oracle_takes_the_widest_width_that_a_fixed_run_has_on_time():
    def tasks(precision):
        return benchmark("reddit-lstm", precision, rounds=10, fleet={"failure_rate": 0.05})

    best = np.full(1000, 4)
    for bits in (4, 8, 16, 32):
        best[tasks({"bits": bits}).outcome.isin(["aggregated", "discarded"])] = bits
    assert tasks({"policy": "oracle"}).bits.tolist() == best.tolist()
    assert len(set(best)) == 4


@pytest.mark.parametrize("model", CHECK_TABLE)
def test_adaptive_policies_give_more_bits_than_by_class_on_time(model):
    by_class = benchmark(model, BY_CLASS, rounds=30).bits.mean()
    deadline = benchmark(model, {"policy": "deadline"})
    learned = benchmark(model, {"policy": "learned"}, rounds=260).query("round > 200")
    assert on_time(deadline) >= 0.97
    assert deadline.bits.mean() >= (1.25 if model == "reddit-lstm" else 1.5) * by_class
    assert on_time(learned) >= on_time(deadline) - 0.03
    assert learned.bits.mean() >= 1.25 * by_class


@pytest.mark.parametrize("slowdown", [2, 4])
def test_learned_recovers_when_links_slow_down(tmp_path, slowdown):
    rates = np.geomspace(20, 60, 20)
    rows = [
        (k, t, r / by, r / by) for k, r in enumerate(rates) for t, by in [(0, 1), (9000, slowdown)]
    ]
    links = write_csv(tmp_path / "links.csv", "trace,time_s,down_mbps,up_mbps", rows)
    fleet = {"links": links | {"assign": "in-order", "period_s": 1e6}}
    tasks = benchmark("reddit-lstm", {"policy": "learned"}, rounds=300, fleet=fleet)
    change = tasks["round"][tasks.end_s > 9000].min()
    before, during, after = (
        tasks[tasks["round"].between(change + first, change + last)]
        for first, last in [(-50, -1), (0, 1), (20, 70)]
    )
    assert on_time(during) < 0.8
    assert min(on_time(before), on_time(after)) >= 0.96
    profiled = benchmark("reddit-lstm", {"policy": "deadline"}, rounds=300, fleet=fleet)
    reference = profiled.bits[profiled.start_s > 9100].mean()
    assert 0.9 * reference < after.bits.mean() < before.bits.mean()


def test_learned_does_not_mistake_drop_outs_for_slowness():
    tasks = benchmark("celeba-cnn", {"policy": "learned"}, rounds=200, fleet={"failure_rate": 0.1})
    settled = tasks.query("round > 100")
    assert on_time(settled) == pytest.approx(0.9, abs=0.02)
    assert settled.bits.mean() > 1.25 * 11.8


def test_secure_aggregation_widens_uploads_and_adds_keys(tmp_path):
    def widths(devices, view):
        return np.where(devices.ids < 3, 4, 8)

    sections = {"precision": {"policy": widths}, "aggregation": {"secure": True}}
    tasks = timed(tmp_path, [1] * 5, **sections).tasks
    # 8 + ceil(log₂ 5) = 11 bits for 1,000 weights; 15 secrets go up and 16 come down.
    assert by_device(tasks, "bytes_up") == [1375 + 8 + 15 * 32] * 5
    assert by_device(tasks, "bytes_down") == [508 + 16 * 32] * 3 + [1008 + 16 * 32] * 2
    floats = timed(tmp_path, [1] * 5, aggregation={"secure": True}).tasks
    assert set(floats.bytes_up) == {4000 + 15 * 32}


def test_secure_aggregation_changes_no_numerics():
    plain, secure = (
        simulate(rounds=3, precision=BY_CLASS, aggregation={"secure": secure}).params
        for secure in (False, True)
    )
    assert np.array_equal(plain, secure)
