"""What must hold in any run, over seeded random scenarios."""

import math

import numpy as np
import pandas as pd
import pytest

from support import run, write_csv


def random_scenario(seed, folder):
    random = np.random.default_rng(seed)

    def pick(*choices):
        return choices[random.integers(len(choices))]

    edges = np.sort(random.uniform(0, 600, (9, 8)), axis=1).round(1)
    spells = [(f"t{k}", *spell) for k in range(9) for spell in edges[k].reshape(-1, 2)]
    rates = [(f"t{k}", t, *random.uniform(0.0005, 0.02, 2)) for k in range(5) for t in range(6)]
    select = int(random.integers(1, 15))
    keys = {"select": select, "over_selection": pick(1, 1.3, 2), "update_fraction": pick(0, 0.5, 1)}
    if seed % 3 == 0:
        keys = {"mode": "buffered", "concurrency": select, "buffer": pick(1, 4)}
    return {
        "rounds": 25,
        "seeds": [seed],
        "data": {"kind": "synthetic", "clients": 40},
        "model": {"kind": "logistic"},
        "training": {"max_samples": 60, "epochs": pick(1, 2)},
        "evaluation": {"every": 1},
        "precision": {"policy": "by-class", "bits": {"LE": pick(3, 8), "M": 16, "HE": 32}},
        "round": keys | {"selection_window_s": pick(0, 20), "deadline_s": pick(4, 12, math.inf)},
        "server": pick({}, {"down_mbps": 0.02}, {"down_mbps": 0.03, "up_mbps": 0.01}),
        "fleet": {
            "links": pick(
                "mobile", write_csv(folder / "l.csv", "trace,time_s,down_mbps,up_mbps", rates)
            ),
            "availability": pick(
                "always", write_csv(folder / "a.csv", "trace,start_s,end_s", spells)
            ),
            "on_offline": pick("drop", "pause"),
            "failure_rate": pick(0, 0.2),
            "overhead_s": pick(0, 0.5),
        },
    }


@pytest.fixture(scope="module", params=range(36))
def case(request, tmp_path_factory):
    document = random_scenario(request.param, tmp_path_factory.mktemp("traces"))
    return document, run(**document)


def test_time_never_runs_back(case):
    document, results = case
    rounds, tasks = results.rounds, results.tasks
    assert rounds.start_s.tolist() == [0, *rounds.end_s[:-1]]
    assert (rounds.end_s >= rounds.start_s).all()
    own = rounds.set_index("round").loc[tasks["round"]]
    assert (tasks.end_s.to_numpy() <= own.end_s.to_numpy()).all()
    assert (tasks.end_s.to_numpy() >= own.start_s.to_numpy()).all()
    stages = tasks[["download_s", "compute_s", "upload_s"]]
    assert (stages >= 0).all(axis=None)
    idle = tasks.end_s - tasks.start_s - stages.sum(axis=1)
    assert (idle >= -1e-6).all()
    if document["fleet"]["on_offline"] == "drop":
        assert (idle <= document["fleet"]["overhead_s"] + 1e-6).all()


def test_every_selected_device_has_one_outcome(case):
    document, results = case
    rounds, tasks = results.rounds.set_index("round"), results.tasks
    counts = (
        pd.crosstab(tasks["round"], tasks.outcome)
        .reindex(
            index=rounds.index, columns=["aggregated", "discarded", "late", "offline", "surplus"]
        )
        .fillna(0)
    )
    assert counts.sum(axis=1).tolist() == rounds.selected.tolist()
    assert (counts.aggregated + counts.discarded).tolist() == rounds.reported.tolist()
    assert ((counts.aggregated > 0) == (rounds.outcome == "committed")).all()
    assert not ((counts.aggregated > 0) & (counts.discarded > 0)).any()
    if "select" in document["round"]:
        assert not tasks.duplicated(["round", "device"]).any()
        assert (rounds.reported <= document["round"]["select"]).all()


def test_only_a_committed_round_changes_the_model(case):
    _, results = case
    loss = results.evals[results.evals.split == "test"].loss.to_numpy()
    assert (loss[1:] != loss[:-1]).tolist() == (results.rounds.outcome[1:] == "committed").tolist()


def test_bytes_and_joules_add_up(case):
    _, results = case
    tasks, summary = results.tasks, results.summary.set_index("metric")["mean"]
    payload = np.where(tasks.bits == 32, 1200, np.ceil(300 * tasks.bits / 8) + 8) + 20
    arrived = tasks.outcome.isin(["aggregated", "discarded"])
    for sent in (tasks.bytes_down, tasks.bytes_up):
        assert (sent <= payload).all()
        assert (sent == payload)[arrived].all()
    watts = tasks.device_class.map({"LE": 3.0, "M": 5.4, "HE": 6.3})
    joules = watts * tasks.compute_s + tasks.download_s + tasks.upload_s
    assert tasks.energy_j.to_numpy() == pytest.approx(joules.to_numpy(float))
    assert summary["energy_j"] == pytest.approx(joules.sum()) == results.rounds.energy_j.sum()
    assert summary["bytes"] == tasks.bytes_down.sum() + tasks.bytes_up.sum()
    assert summary["bytes"] == results.rounds.bytes.sum() == results.evals.bytes.iloc[-1]
    assert summary["wasted_energy_j"] == pytest.approx(joules[tasks.outcome != "aggregated"].sum())


def test_a_timing_only_run_has_the_same_rounds_and_tasks(case):
    document, results = case
    timed = run(timing_only=True, **document)
    pd.testing.assert_frame_equal(timed.rounds, results.rounds)
    pd.testing.assert_frame_equal(timed.tasks, results.tasks)
