"""Devices from a file, how they join clients, and how traces are dealt to them."""

import numpy as np
import pytest
from traces_support import DAY, one_task, save

from hetersim.errors import InputError

from support import run

HEADER = "device,device_class,batch_s,down_mbps,up_mbps\n"


def tasks(clients, rounds=1, **fleet):
    return run(
        timing_only=True,
        rounds=rounds,
        data={"kind": "counts", "clients": clients, "samples": 10},
        model={"kind": "sized", "parameters": 375_000},
        round={"select": clients, "min_selected": 1, "selection_window_s": 0},
        fleet=fleet,
    ).tasks


def by_device(table, column):
    return dict(zip(table.device.astype(str), table[column], strict=True))


def test_a_task_on_our_csv(tmp_path):
    task = one_task(devices={"path": save(tmp_path / "d.csv", HEADER + "007,phone,2.5,6,3\n")})
    assert (task.device, task.device_class) == ("007", "phone")
    assert (task.download_s, task.compute_s, task.upload_s) == (2, 2.5, 4)


def test_a_class_is_known_in_any_case(tmp_path):
    task = one_task(devices={"path": save(tmp_path / "d.csv", HEADER + "a,le,1,1,1\n")})
    assert task.device_class == "LE"


def test_a_task_on_fedscale(tmp_path):
    # 10 samples at 3 × 40 ms each, and 12,000,000 bits at 2,000 × 1,024 bits a second.
    records = {1: {"computation": np.float64(40), "communication": np.float64(2000)}}
    task = one_task(devices={"path": save(tmp_path / "capacity", records), "format": "fedscale"})
    assert (task.download_s, task.compute_s, task.upload_s) == (5.859375, 1.2, 5.859375)


def test_fedscales_devices_get_classes_by_rank(tmp_path):
    records = {k: {"computation": 100 - k, "communication": 1e4} for k in range(100)}
    table = tasks(100, devices={"path": save(tmp_path / "capacity", records), "format": "fedscale"})
    classes = by_device(table, "device_class")
    assert [classes[str(k)] for k in range(100)] == ["LE"] * 55 + ["M"] * 44 + ["HE"]


def test_only_a_spread_column_gives_a_spread(tmp_path):
    text = "device,device_class,batch_s,batch_sd_s\nsteady,LE,2,\nshaky,LE,2,0.2\n"
    table = tasks(2, rounds=400, devices={"path": save(tmp_path / "d.csv", text)})
    spreads = table.groupby(table.device.astype(str)).compute_s.std()
    assert (spreads["steady"], spreads["shaky"]) == (0, pytest.approx(0.2, rel=0.15))


def test_rows_repeat_for_more_clients(tmp_path):
    table = tasks(3, devices={"path": save(tmp_path / "d.csv", HEADER + "a,M,1,6,6\nb,M,2,6,6\n")})
    assert by_device(table, "compute_s") == {"a": 1, "b": 2, "a#2": 1}


def test_devices_join_clients_by_name(tmp_path):
    data = save(tmp_path / "t.csv", "who,x,y\n" + "a,1,0\na,2,1\n" * 10 + "b,1,0\nb,2,1\n" * 5)
    document = {
        "rounds": 1,
        "data": {"kind": "table", "path": data, "client": "who", "target": "y"},
        "model": {"kind": "logistic"},
        "fleet": {
            "devices": {"path": save(tmp_path / "d.csv", HEADER + "b,LE,1,6,6\na,M,2,6,6\n")}
        },
    }
    assert by_device(run(timing_only=True, **document).tasks, "samples") == {"a": 16, "b": 8}
    save(tmp_path / "d.csv", HEADER + "b,LE,1,6,6\nc,M,2,6,6\n")
    with pytest.raises(InputError, match="such as 'a', have none"):
        run(timing_only=True, **document)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (HEADER + "a,M,1,1,1\na,M,1,1,1\n", "device 'a' has several rows"),
        (HEADER + "a,M,0,1,1\n", "line 2, column 'batch_s': '0' must be above 0"),
        (HEADER + "a,M,1,NaN,1\n", "line 2, column 'down_mbps': 'NaN' is no number"),
        (HEADER + "a,M,1,1,\n", "device 'a' has no up_mbps"),
        ("device,device_class,down_mbps\na,M,1\n", "no column 'up_mbps'"),
        ("device,device_class,batch_sd_s\na,M,1\n", "no column 'batch_s'"),
        ("device,batch_s,failure_rate\na,1,5\n", "is no chance"),
        ("device,speed\na,1\n", "no column 'device_class'"),
    ],
)
def test_bad_devices_are_named(tmp_path, text, message):
    with pytest.raises(InputError, match=f"my.csv.*{message}"):
        one_task(devices={"path": save(tmp_path / "my.csv", text)})


@pytest.fixture
def deal(tmp_path):
    """Each of the devices a, b and c's download time, with one steady link for each name."""

    def deal(names, **keys):
        devices = save(tmp_path / "d.csv", HEADER + "".join(f"{n},M,1,1,1\n" for n in "abc"))
        rows = "".join(f"{name},0,{12 / (k + 1)},12\n" for k, name in enumerate(names))
        links = save(tmp_path / "l.csv", "trace,time_s,down_mbps,up_mbps\n" + rows)
        table = tasks(3, devices={"path": devices}, links={"path": links, **keys})
        return by_device(table, "download_s")

    return deal


def test_traces_go_by_name_in_order_or_at_random(deal):
    assert deal("cab") == {"a": 2, "b": 3, "c": 1}
    assert deal("cab", assign="in-order") == {"a": 1, "b": 2, "c": 3}
    assert deal("xy", assign="in-order") == {"a": 1, "b": 2, "c": 1}
    assert sorted(deal("xyz").values()) == [1, 2, 3]


@pytest.mark.parametrize("assign", ["random", "in-order"])
def test_the_order_of_rows_changes_no_deal(tmp_path, assign):
    rows = [f"t{k},{time},{k + time + 1},5\n" for k in range(12) for time in range(3)]

    def played(rows):
        path = save(tmp_path / "l.csv", "trace,time_s,down_mbps,up_mbps\n" + "".join(rows))
        profiles = {name: {"batch_s": 1} for name in ("LE", "M", "HE")}
        return tasks(20, links={"path": path, "assign": assign}, profiles=profiles)

    assert played(rows).equals(played(np.random.default_rng(0).permutation(rows)))


def test_a_partial_match_of_names_is_an_error(deal):
    with pytest.raises(InputError, match="1 of 3 devices, such as 'c', have no trace"):
        deal("abx")


def test_numbers_are_names_too_in_users_own_files(tmp_path):
    devices = save(tmp_path / "d.csv", HEADER + "101,M,1,1,1\n102,M,1,1,1\n")
    links = save(tmp_path / "l.csv", "trace,time_s,down_mbps,up_mbps\n101,0,1,1\n")
    with pytest.raises(InputError, match="1 of 2 devices, such as '102', have no trace"):
        tasks(2, devices={"path": devices}, links={"path": links})


def test_a_random_deal_keeps_the_time_of_day(tmp_path):
    rows = "".join(f"x,{day * DAY + 3600},{day * DAY + 7200}\n" for day in (0, 2))
    file = {"path": save(tmp_path / "a.csv", "trace,start_s,end_s\n" + rows)}
    rounds = run(
        timing_only=True,
        rounds=200,
        data={"kind": "counts", "clients": 30, "samples": 10},
        model={"kind": "logistic"},
        round={"select": 30, "min_selected": 1, "selection_window_s": 1000},
        fleet={"availability": file},
    ).tasks
    assert (rounds.start_s % DAY).between(3600, 7200).all()
    assert 10 < rounds[rounds.start_s < DAY].device.nunique() < 30
