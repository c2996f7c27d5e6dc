"""Link and compute traces: a hand-worked task for each format, and bad files."""

import gzip
import random

import numpy as np
import pytest
from traces_support import DAY, links, one_task, save, steps

from hetersim.errors import InputError

HEADER = "trace,time_s,down_mbps,up_mbps\n"
CLEAN = HEADER + "a,0,4,1\na,2,0,0\na,5,8,2\nb,0,1.5,3\n"


def stages(task):
    return pytest.approx([task.download_s, task.compute_s, task.upload_s], abs=1e-6)


def test_a_transfer_on_our_csv(tmp_path):
    # Down: 8 Mbit by 2 s, nothing until 5 s, 4 Mbit in 0.5 s. Up from 6.5 s, with a period of 8 s:
    # 3 Mbit by 8 s, 2 by 10 s, 6 by 16 s, and the last by 17 s.
    assert stages(one_task(links={"path": save(tmp_path / "l.csv", CLEAN)})) == [5.5, 1, 10.5]


def test_a_transfer_on_flash_counts_kilobytes(tmp_path):
    record = {"x": {"down_u": 1500, "down_sigma": 0, "up_u": 500, "up_sigma": 0}}
    task = one_task(links={"path": save(tmp_path / "l.json", record), "format": "flash"})
    assert stages(task) == [1, 1, 3]


def test_flash_gives_each_network_its_spread(tmp_path):
    record = {"x": {"down_u": 1000, "down_sigma": 250, "up_u": 500, "up_sigma": 50}}
    read = links(save(tmp_path / "l.json", record), format="flash")
    assert [channel.spans["cv"][0] for channel in read.channels] == [0.25, 0.1]


def test_a_transfer_on_mahimahi(tmp_path):
    # 1,000 packets. Down delivers 3 in each 10 ms: 333 periods, and the next one's first stamp.
    # Up delivers one at each multiple of 4 ms, from 4,332 ms on.
    save(tmp_path / "m.up.gz", gzip.compress(b"4\n"))
    task = one_task(links={"path": save(tmp_path / "m.down", "2\n10\n10\n"), "format": "mahimahi"})
    assert stages(task) == [3.332, 1, 4]


def test_mahimahis_stamp_zero_falls_on_the_repeat(tmp_path):
    read = links(save(tmp_path / "alone", "0\n2\n"), format="mahimahi")
    assert steps(read) == steps(read, 1) == {"alone": (0.002, [(0, 0), (0.001, 24)])}
    assert "upload equals download" in read.notes[0]


def test_a_transfer_on_two_columns(tmp_path):
    # The first stamp is time 0, and the period 4 s. Down: 4 Mbit by 2 s, then 8 in 1 s.
    # Up, at half the rates from 4 s: 2 Mbit by 6 s, 8 by 8 s, and 2 by 10 s.
    file = {"path": save(tmp_path / "x.com", "100 2\n102 8\n"), "format": "two-column"}
    assert stages(one_task(links=file | {"up_ratio": 0.5})) == [3, 1, 6]


def test_computing_follows_its_trace(tmp_path):
    # From 1 s: 1 s of work by 2 s, none until 4 s, and the other 2 s at half speed.
    compute = save(tmp_path / "c.csv", "trace,time_s,speed\nc,0,1\nc,2,0\nc,4,0.5\nc,100,1\n")
    flat = save(tmp_path / "l.csv", HEADER + "a,0,12,12\n")
    task = one_task(batch_s=3, links={"path": flat}, compute={"path": compute})
    assert stages(task) == [1, 7, 1]


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffMy links\n\nTrace; Time (s); Down Mbps; UP_MBPS\n"
        "a;5;8;2\n;;;\nb;0;1,5;3\na;0;4;1\na;2;0;0",
        HEADER + "a,2024-03-01 09:59:58,4,1\na,2024-03-01 10:00:00,0,0\n"
        "a,2024-03-01 10:00:03,8,2\nb,2024-03-01 09:59:58,1.5,3\n",
        HEADER + "a,1700000000,4,1\na,1700000002,0,0\na,1700000005,8,2\nb,1700000000,1.5,3\n",
    ],
)
def test_a_csv_as_people_save_it_equals_the_clean_one(tmp_path, text):
    clean, saved = links(save(tmp_path / "a.csv", CLEAN)), links(save(tmp_path / "b.csv", text))
    assert steps(clean) == {"a": (8, [(0, 4), (2, 0), (5, 8)]), "b": (1, [(0, 1.5)])}
    assert (steps(saved), steps(saved, 1)) == (steps(clean), steps(clean, 1))


def test_other_peoples_columns_and_units(tmp_path):
    save(tmp_path / "logs/bus.csv", "ms,rx\n0,1000\n500,-\n1000,2000\n1000,4000\n")
    save(tmp_path / "logs/car.csv.gz", gzip.compress(b"ms,rx\n0,125\n"))
    columns = {"time_s": "ms", "down_mbps": "rx"}
    read = links(tmp_path / "logs", columns=columns, time_unit="ms", rate_unit="kB/s", up_ratio=2)
    assert steps(read, 1) == {"bus": (1.5, [(0, 16), (1, 48)]), "car": (1, [(0, 2)])}
    assert "gaps: 1" in read.notes[0] and "repeats: 1" in read.notes[1]


def test_a_gap_changes_neither_the_period_nor_the_other_direction(tmp_path):
    rows = "a,0,1,1\na,10,2,2\na,20,3,\nb,0,-,1\nb,10,5,2\nb,10,,4\nb,20,6,-\n"
    read = links(save(tmp_path / "l.csv", HEADER + rows))
    assert steps(read) == {"a": (30, [(0, 1), (10, 2), (20, 3)]), "b": (30, [(0, 5), (20, 6)])}
    assert steps(read, 1) == {"a": (30, [(0, 1), (10, 2)]), "b": (30, [(0, 1), (10, 3)])}


def test_dated_files_share_one_clock(tmp_path):
    # Time 0 is 09:00:00, and the link's log begins 3 s later. Before that it repeats its last
    # 3 s, at 2 Mbit/s, and the other 6 Mbit then take 0.5 s.
    rows = "0,2024-03-01 09:00:03,12,12\n0,2024-03-01 09:00:08,2,12\n"
    spell = "trace,start_s,end_s\n0,2024-03-01 09:00:00,2024-03-01 10:00:00\n"
    task = one_task(
        links={"path": save(tmp_path / "l.csv", HEADER + rows)},
        availability={"path": save(tmp_path / "a.csv", spell)},
    )
    assert stages(task) == [3.5, 1, 1]


def test_a_unit_in_a_columns_name_must_be_confirmed(tmp_path):
    path = save(tmp_path / "l.csv", "time_s,kbps\n0,6000\n")
    file = {"path": path, "columns": {"down_mbps": "kbps"}, "up_ratio": 1}
    with pytest.raises(InputError, match="Set rate_unit"):
        one_task(links=file)
    assert stages(one_task(links=file | {"rate_unit": "kbps"})) == [2, 1, 2]


def test_a_key_that_the_format_would_ignore_is_refused():
    with pytest.raises(InputError, match='format "flash" takes no rate_unit'):
        one_task(links={"path": "l.json", "format": "flash", "rate_unit": "kbit/s"})


@pytest.mark.parametrize("seed", range(10))
def test_random_bare_files_hold_their_own_totals(tmp_path, seed):
    chance = random.Random(seed)
    end, title = chance.choice(["\n", "\r\n", "\n\n"]), chance.choice(["", "# a bus ride\n"])
    stamps = sorted(chance.choices(range(300), k=200))
    packets = save(tmp_path / "m", title + end.join(map(str, stamps)))
    assert links(packets, format="mahimahi").channels[0].means == pytest.approx(2400 / stamps[-1])

    gap = chance.choice(["\t", " ", "   ", ";", ", "])
    times, rates = sorted(chance.sample(range(900), 30)), chance.choices(range(40), k=30)
    rows = [f"{time / 4}{gap}{rate / 2}" for time, rate in zip(times, rates, strict=True)]
    chance.shuffle(rows)
    [down, _] = links(save(tmp_path / "t", title + end.join(rows)), format="two-column").channels
    held = np.append(np.diff(times), times[-1] - times[-2])
    assert down.means == pytest.approx(np.average(rates, weights=held) / 2)


def test_traces_of_one_file_keep_their_common_clock(tmp_path):
    read = links(save(tmp_path / "l.csv", HEADER + "a,0,1,1\nb,3,1,1\nb,5,2,2\n"))
    # b holds 1 from 3 s and 2 from 5 s, and repeats every 4 s in both directions.
    assert steps(read)["b"] == (4, [(0, 1), (1, 2), (3, 1)])


def test_stamps_that_span_days_keep_their_time_of_day(tmp_path):
    rows = "a,2024-03-01 06:00,1,1\na,2024-03-02 06:00,2,2\n"
    hour = 3600
    expected = (2 * DAY, [(0, 2), (6 * hour, 1), (30 * hour, 2)])
    assert steps(links(save(tmp_path / "l.csv", HEADER + rows)))["a"] == expected


@pytest.mark.parametrize(
    ("period_s", "expected"), [(4, [(0, 4), (2, 0)]), (60, [(0, 4), (2, 0), (5, 8)])]
)
def test_a_period_cuts_a_trace_or_holds_its_last_rate(tmp_path, period_s, expected):
    read = links(save(tmp_path / "l.csv", CLEAN), period_s=period_s)
    assert steps(read)["a"] == (period_s, expected)


@pytest.mark.parametrize("seed", range(10))
def test_random_rows_replay_at_their_own_times(tmp_path, seed):
    generator = np.random.default_rng(seed)
    times = generator.choice(500, 20, replace=False)
    rows = [(f"t{k % 3}", time, k + 1) for k, time in enumerate(times)]
    text = HEADER + "".join(f"{name},{time},{rate},1\n" for name, time, rate in rows)
    read = steps(links(save(tmp_path / "l.csv", text)))
    for name, time, rate in rows:
        period, found = read[name]
        assert [value for start, value in found if start <= time % period][-1] == rate


FLASH = '{"x": {"down_u": %s, "down_sigma": 1, "up_u": 1, "up_sigma": 1}}'


@pytest.mark.parametrize(
    ("text", "keys", "message"),
    [
        (HEADER + "a,0,1,1\na,1,-2,1\n", {}, "line 3, column 'down_mbps': '-2' is negative"),
        (HEADER + "a,0,1,NaN\n", {}, "line 2, column 'up_mbps': 'NaN' is no number"),
        (HEADER + "a,0,1,1\nb,0,1,0\nb,5,1,0\n", {}, "trace 'b' is always zero .* up_mbps"),
        (HEADER + "a,0,0,0\na,5,1,1\n", {"period_s": 5}, "always zero .* within its period"),
        (HEADER + ",0,1,1\n", {}, "line 2, column 'trace': an empty cell"),
        (HEADER + "a,1700000000000,1,1\n", {}, "line 2.* unit"),
        (HEADER + "a,0,1,1\na,1e11,1,1\n", {}, "over a century"),
        ("time_s,down_mbps,upload\n0,1,1\n", {}, "no column 'up_mbps'.* up_ratio"),
        (
            "time_s,down_MBps,up_MBps\n0,1,1\n",
            {},
            "'down_MBps' may not be in Mbit/s. Set rate_unit",
        ),
        ("time_s,rxKbps,up_mbps\n0,1,1\n", {"columns": {"down_mbps": "rxKbps"}}, "Set rate_unit"),
        ("t (ms),down_mbps,up_mbps\n0,1,1\n", {"columns": {"time_s": "t (ms)"}}, "Set time_unit"),
        (HEADER + "a,23:59:59,1,1\na,00:00:00,2,2\n", {}, "line 3.* may be past midnight"),
        (HEADER + "a,0,1,1\n# a,1,2,2\n", {}, "line 3.* is a comment"),
        (HEADER + '"a,0,1,1\nb,0,1,1\n"c,0,1,1\n', {}, "line 2.* quotes"),
        ("device_class," + HEADER + "M,a,0,-1,1\n", {}, "line 2.* is negative"),
        ("Timestamp,down_mbps,up_mbps\n0,1,1\n", {}, "no column 'time_s'.* set columns"),
        (CLEAN, {"up_ratio": 2}, "up_ratio is set"),
        (CLEAN, {"columns": {"Timestamp": "time_s"}}, "not one of our columns"),
        (CLEAN, {"format": "flash"}, 'Set format = "csv"'),
        (CLEAN, {"format": "two-column"}, 'Set format = "csv"'),
        (FLASH % 1, {}, 'Set format = "flash"'),
        ("0.0 1.5\n1.0 2.5\n", {"format": "mahimahi"}, 'Set format = "two-column"'),
        ("1\n2\n3\n", {"format": "two-column"}, 'Set format = "mahimahi"'),
        ("trace,start_s,end_s\na,0,1\n", {}, "Give it as fleet.availability"),
        (FLASH % -1, {"format": "flash"}, "record 'x': 'down_u' must be a number above 0"),
        (FLASH % "null", {"format": "flash"}, "record 'x': 'down_u' must be a"),
        ("\n" + FLASH % "NaN", {"format": "flash"}, "'down_u' must be a finite number"),
        ("\n" + FLASH % "", {"format": "flash"}, "not JSON .*line 2"),
        ("[" * 100_000, {"format": "flash"}, "not JSON"),
        ("0 1\n1 -1\n", {"format": "two-column"}, "line 2.* negative"),
        ("0 NaN\n1 1\n2 1\n", {"format": "two-column"}, "line 1.* 'NaN' is no number"),
        ("id,time_s,down_mbps,up_mbps\na,0,1,1\nb,0,2,2\n", {}, "no column names the traces"),
        (HEADER + "a,45293.41,1,1\na,45293.5,1,1\n", {}, "line 2.* a spreadsheet's date"),
        (HEADER + "a,2 Jan 2024 10:00,1,1\n", {}, "line 2.* is not a time"),
        ("0 0\n1 0\n", {"format": "two-column"}, "always zero"),
        ("5\n-1\n", {"format": "mahimahi"}, "line 2.* whole milliseconds"),
        ("0\n0\n", {"format": "mahimahi"}, "every stamp is 0"),
        *(("", {"format": f}, "empty") for f in ("csv", "flash", "mahimahi", "two-column")),
    ],
    ids=lambda value: str(value)[-25:],
)
def test_bad_files_are_named(tmp_path, text, keys, message):
    with pytest.raises(InputError, match=f"my-links.*{message}"):
        links(save(tmp_path / "my-links", text), **keys)
