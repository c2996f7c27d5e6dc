"""A fleet rebuilt from a log of tasks."""

import numpy as np
import pytest
from traces_support import one_task, save

import hetersim
from hetersim.errors import InputError
from hetersim.fleet.logs.censored import Observations, fit_devices

from support import run

HEADER = "device,device_class,samples,bits,download_s,compute_s,upload_s,outcome\n"
COLUMNS = HEADER.strip().split(",")
AQFL = {"policy": "by-class", "bits": {"LE": 8, "M": 16, "HE": 32}}


def deployment(deadline_s=60, **changes):
    return {
        "rounds": 400,
        "data": {"kind": "counts", "clients": 3000, "samples": {"mean": 227, "sd": 89}},
        "model": {"kind": "femnist-cnn"},
        "round": {"select": 50, "deadline_s": deadline_s},
        "fleet": {"failure_rate": 0.05},
    } | changes


def shares(tasks):
    on_time = tasks.outcome.isin(["aggregated", "discarded"])
    by_class = on_time.groupby(tasks.device_class.astype(str)).mean()
    return [on_time.mean(), by_class["LE"], by_class["M"], (tasks.outcome == "offline").mean()]


def replayed(path, document, **keys):
    devices = {"path": str(path), "format": "task-log", **keys}
    return run(timing_only=True, **document | {"fleet": {"devices": devices}}).tasks


@pytest.fixture(scope="module")
def logged(tmp_path_factory):
    tasks = run(timing_only=True, **deployment()).tasks
    path = tmp_path_factory.mktemp("log") / "log.csv"
    tasks[COLUMNS].to_csv(path, index=False)
    return tasks, path


@pytest.mark.parametrize(
    "document", [deployment(), deployment(40), deployment(80), deployment(precision=AQFL)]
)
def test_the_rebuilt_fleet_predicts_success_rates_within_two_points(logged, document):
    truth = run(timing_only=True, **document).tasks
    assert shares(replayed(logged[1], document)) == pytest.approx(shares(truth), abs=0.02)


def test_a_log_with_two_rows_a_device_predicts_its_own_run(tmp_path):
    data = {"kind": "counts", "clients": 5000, "samples": 30}
    document = deployment(27, model={"kind": "reddit-lstm"}, data=data, fleet={}, rounds=200)
    tasks = run(timing_only=True, **document).tasks
    tasks[COLUMNS].to_csv(tmp_path / "log.csv", index=False)
    replay = replayed(tmp_path / "log.csv", document)
    assert shares(replay) == pytest.approx(shares(tasks), abs=0.02)
    # The same devices are selected, so only shared luck could tie the two runs' times closely.
    assert tasks.download_s.corr(replay.download_s, method="spearman") < 0.6


@pytest.mark.parametrize("name", ["phone-{}", "{}"])
def test_devices_keep_their_sizes_where_no_names_match(tmp_path, name):
    # Each device takes 30 s, since the slow ones have few samples. Numbers start from 1.
    sizes = [300, 10, 100, 30]
    rows = [f"{name.format(k)},M,{size},32,1,28,1,ok\n" for k, size in enumerate(sizes, 1)]
    data = {"kind": "counts", "clients": 4, "samples": sizes}
    document = deployment(rounds=1, data=data, round={})
    tasks = replayed(save(tmp_path / "log.csv", HEADER + "".join(rows)), document)
    assert tasks.compute_s.tolist() == pytest.approx([28] * 4)
    assert tasks.sort_values("samples").device.tolist() == [name.format(k) for k in (2, 4, 3, 1)]


def test_leaving_late_tasks_out_would_flatter(logged, tmp_path):
    tasks, _ = logged
    tasks[tasks.outcome != "late"][COLUMNS].to_csv(tmp_path / "log.csv", index=False)
    assert shares(replayed(tmp_path / "log.csv", deployment()))[0] > shares(tasks)[0] + 0.02


def test_late_tasks_with_no_times_still_count(tmp_path):
    document = deployment(23, model={"kind": "logistic"}, fleet={}, rounds=200)
    document["data"] = {"kind": "counts", "clients": 500, "samples": 100}
    tasks = run(timing_only=True, **document).tasks[COLUMNS]
    tasks.loc[tasks.outcome == "late", COLUMNS[4:7]] = np.nan
    tasks.to_csv(tmp_path / "log.csv", index=False)
    predicted = replayed(tmp_path / "log.csv", document, deadline_s=23)
    assert shares(predicted) == pytest.approx(shares(tasks), abs=0.02)


def test_a_hand_worked_log(tmp_path):
    # Three batches at 8 bits took 3 s, so one float batch takes 2.5 s. 375,008 bytes took 1 s and
    # 2 s, so the float model's 1,500,000 take nearly four times that.
    log = save(tmp_path / "log.csv", HEADER + "a,M,25,8,1,3,2,aggregated\n")
    task = one_task(devices={"path": log, "format": "task-log"})
    expected = [1_500_000 / 375_008, 2.5, 3_000_000 / 375_008]
    assert [task.download_s, task.compute_s, task.upload_s] == pytest.approx(expected, abs=1e-5)


def test_a_device_that_was_always_late_is_slower_than_its_bound(tmp_path):
    log = save(tmp_path / "log.csv", HEADER + "a,LE,10,32,1,9,0,late\n" * 5)
    results = run(
        timing_only=True,
        rounds=1,
        data={"kind": "counts", "clients": 1, "samples": 10},
        model={"kind": "logistic"},
        fleet={"devices": {"path": log, "format": "task-log"}},
    )
    assert 9 < results.tasks.compute_s[0] <= 18
    assert any("no task of class LE finished" in note for note in results.runs[0].digest.notes)


def test_censored_normal_draws_give_back_their_mean_and_spread():
    generator = np.random.default_rng(0)
    device = np.repeat(np.arange(500), 8)
    values = generator.normal(10, 1.5, len(device))
    means, cvs = fit_devices(Observations(device, values.clip(max=9.5), values > 9.5, 1), 500)
    assert (np.median(means), np.median(cvs)) == pytest.approx((10, 0.15), rel=0.06)


def test_flaky_devices_keep_their_own_drop_out_rate(tmp_path):
    rows = [f"{k},M,10,32,1,1,1,ok\n" for k in range(10)] * 20
    rows += [f"{k},M,10,32,1,0.5,0,offline\n" for k in range(2)] * 20
    document = deployment(data={"kind": "counts", "clients": 10, "samples": 10}, round={})
    tasks = replayed(save(tmp_path / "log.csv", HEADER + "".join(rows)), document)
    offline = (tasks.outcome == "offline").groupby(tasks.device).mean()
    assert offline.tolist() == pytest.approx([0.5] * 2 + [0] * 8, abs=0.1)


def test_a_results_folder_and_its_tables_give_one_fleet(tmp_path):
    document = deployment(rounds=10, data={"kind": "counts", "clients": 60, "samples": 200})
    study = document | {"seeds": [0, 1], "variants": {"a": {}, "b": {"precision": AQFL}}}
    options = {"timing_only": True, "jobs": 1, "quiet": True, "report": False}
    tasks = hetersim.run(study, out=tmp_path / "out", **options).tasks
    tasks.to_csv(tmp_path / "tasks.csv")
    tasks.to_parquet(tmp_path / "tasks.parquet")
    tasks.query("variant == 'b' and seed == 1").iloc[:, 2:].to_csv(tmp_path / "one.csv")
    expected = replayed(tmp_path / "one.csv", document)
    for name in ("out", "tasks.csv", "tasks.parquet"):
        assert replayed(tmp_path / name, document, variant="b", seed=1).equals(expected)
        with pytest.raises(InputError, match=r"several variants.*'a', 'b'"):
            replayed(tmp_path / name, document)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (
            "a,M,10,32,1,1,1,lat\n",
            "line 2, column 'outcome': 'lat' is unknown. Did you mean 'late'",
        ),
        ("a,M,10,32,1,,1,ok\n", "line 2, column 'compute_s': an empty cell is no time"),
        ("a,M,10,64,1,1,1,ok\n", "line 2, column 'bits': '64' is out of range"),
        ("a,M,10,32,1,-1,1,ok\n", "line 2, column 'compute_s': '-1' is negative"),
        ("a,M,10,32,1,1,1,ok\na,LE,10,32,1,1,1,ok\n", "device 'a' is in two classes"),
    ],
)
def test_bad_logs_are_named(tmp_path, rows, message):
    with pytest.raises(InputError, match=f"log.csv.*{message}"):
        one_task(devices={"path": save(tmp_path / "log.csv", HEADER + rows), "format": "task-log"})
