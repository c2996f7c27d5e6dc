"""The server's shared link, by hand and against a slow reference that takes fine steps."""

import numpy as np
import pytest

from support import run, write_csv

STEP_S = 0.002
PERIOD_S = 6
MEGABITS = 8


def test_equal_flows_split_the_capacity(play):
    tasks = play([1] * 4, server={"down_mbps": 16, "up_mbps": 8}).tasks
    assert tasks[["download_s", "upload_s", "end_s"]].to_numpy().tolist() == [[2, 4, 7]] * 4


def test_capacity_is_shared_again_when_a_flow_joins_or_ends(play):
    # a uploads half alone from 2 s, shares from 2.5 s, and ends at 3.5 s; b has half left then.
    tasks = play([1, 1.5], server={"up_mbps": 8}).tasks.set_index("device")
    assert tasks.end_s.to_dict() == {"a": 3.5, "b": 4}


def test_a_stopped_flow_is_charged_its_share(play):
    tasks = play([1] * 4, server={"down_mbps": 8}, round={"deadline_s": 3}).tasks
    assert tasks.bytes_down.tolist() == [750_000] * 4


def max_min(demands, capacity):
    rates = np.zeros(len(demands))
    for place, flow in enumerate(np.argsort(demands)):
        rates[flow] = min(demands[flow], capacity / (len(demands) - place))
        capacity -= rates[flow]
    return rates


def fine_steps(compute_s, mbps, online, capacity, pause):
    """Each device's end and whether it arrived. Traces change on whole seconds."""
    count = len(compute_s)
    left = np.column_stack([np.full(count, MEGABITS), compute_s, np.full(count, MEGABITS)])
    stage, end_s, tick = np.zeros(count, int), np.full(count, np.nan), 0
    while np.isnan(end_s).any():
        second = int(tick * STEP_S + 1e-9) % PERIOD_S
        if not pause:
            end_s[np.isnan(end_s) & ~online[:, second]] = tick * STEP_S
        active = np.isnan(end_s) & online[:, second]
        rates = np.where(active & (stage == 1), 1.0, 0.0)
        for side in (0, 1):
            flows = active & (stage == 2 * side)
            rates[flows] = max_min(mbps[flows, second, side], capacity[side])
        tick += 1
        for device in np.flatnonzero(active):
            left[device, stage[device]] -= rates[device] * STEP_S
            if left[device, stage[device]] <= 1e-9:
                stage[device] += 1
                end_s[device] = tick * STEP_S if stage[device] == 3 else np.nan
    return end_s, stage == 3


@pytest.mark.parametrize("seed", range(12))
def test_random_cases_agree_with_fine_steps(seed, tmp_path):
    random, count, pause = np.random.default_rng(seed), 7, seed % 3 != 0
    compute_s = random.uniform(0.2, 2, count).round(3)
    mbps = random.uniform(2, 14, (count, PERIOD_S, 2)).round(2)
    mbps[:, 1:] *= random.random((count, PERIOD_S - 1, 2)) > 0.1
    online = random.random((count, PERIOD_S)) > 0.1
    online[:, 0] = True
    capacity = [random.uniform(15, 50), random.uniform(10, 30)]
    if seed % 4 < 2:
        capacity[seed % 4] = np.inf

    def file(name, header, rows):
        return write_csv(tmp_path / name, header, rows) | {"period_s": PERIOD_S}

    cells = list(np.ndindex(count, PERIOD_S))
    devices = [(f"d{k}", "M", compute_s[k], 1, 1) for k in range(count)]
    results = run(
        timing_only=True,
        rounds=1,
        data={"kind": "counts", "clients": count, "samples": 10},
        model={"kind": "sized", "parameters": 250_000},
        round={"selection_window_s": 0, "update_fraction": 0},
        server={"down_mbps": capacity[0], "up_mbps": capacity[1]},
        fleet={
            "devices": write_csv(
                tmp_path / "devices.csv", "device,device_class,batch_s,down_mbps,up_mbps", devices
            ),
            "links": file(
                "links.csv",
                "trace,time_s,down_mbps,up_mbps",
                [(f"d{k}", second, *mbps[k, second]) for k, second in cells],
            ),
            "availability": file(
                "online.csv",
                "trace,start_s,end_s",
                [(f"d{k}", second, second + 1) for k, second in cells if online[k, second]],
            ),
            "on_offline": "pause" if pause else "drop",
        },
    )
    tasks = results.tasks.sort_values("device")
    end_s, arrived = fine_steps(compute_s, mbps, online, capacity, pause)
    assert (tasks.outcome == "aggregated").tolist() == arrived.tolist()
    assert tasks.end_s.to_numpy() == pytest.approx(end_s, abs=15 * STEP_S)
