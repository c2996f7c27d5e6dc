"""Availability: hand-worked intervals for each format, and bad files."""

import numpy as np
import pytest
from traces_support import DAY, availability, one_task, online, save

from hetersim.errors import InputError

HEADER = "trace,start_s,end_s\n"


def test_intervals_merge_and_what_is_skipped_is_counted_once(tmp_path):
    rows = "a,30,40\na,0,10\na,10,15\na,2,4\na,25,20\na,7,7\na,200,300\nb,0,0\n"
    read = availability(save(tmp_path / "a.csv", HEADER + rows), period_s=100)
    assert online(read) == {"a": (100, [(0, 15), (30, 40)]), "b": (100, [])}
    [note] = read.notes
    assert "reversed intervals: 1; empty intervals: 1; intervals past the period: 1" in note


def test_a_trace_repeats_after_its_own_span_and_users_are_told(tmp_path):
    read = availability(save(tmp_path / "a.csv", HEADER + "a,5,10\nb,5,50\n"))
    assert online(read) == {"a": (10, [(5, 10)]), "b": (50, [(5, 50)])}
    assert "set period_s" in read.notes[0]


def test_stamps_that_span_days_keep_their_time_of_day(tmp_path):
    rows = "a,2024-03-01 22:00,2024-03-02 06:00\na,2024-03-03 01:00,2024-03-03 02:00\n"
    spells = [(22 * 3600, 30 * 3600), (49 * 3600, 50 * 3600)]
    assert online(availability(save(tmp_path / "a.csv", HEADER + rows))) == {"a": (3 * DAY, spells)}


def test_stamps_within_a_day_start_at_the_first(tmp_path):
    rows = "a,2024-03-01 22:00:00,2024-03-01 22:00:10\na,2024-03-01 22:00:30,2024-03-01 22:01:00\n"
    stamped = availability(save(tmp_path / "a.csv", HEADER + rows))
    clean = availability(save(tmp_path / "b.csv", HEADER + "a,0,10\na,30,60\n"))
    assert online(stamped) == online(clean) == {"a": (60, [(30, 70)])}


def test_flash_timers_keep_their_time_of_day(tmp_path):
    # The trace runs for a day from 20:00 on day 27. It is online 21:00-22:00, and 02:00-03:00.
    start = 27 * DAY + 20 * 3600
    ready = [[start + hour * 3600, start + (hour + 1) * 3600] for hour in (1, 6)]
    records = {
        "1": {
            "isSuccess": True,
            "trace_start": start,
            "trace_end": start + DAY,
            "ready_time": ready,
        },
        "2": {"isSuccess": False, "trace_start": None, "trace_end": None, "ready_time": []},
    }
    read = availability(save(tmp_path / "t.json", records), format="flash")
    assert online(read) == {"1": (DAY, [(2 * 3600, 3 * 3600), (21 * 3600, 22 * 3600)])}
    assert "unusable devices: 1" in read.notes[0]


def test_flash_state_logs(tmp_path):
    states = {
        0: "battery_charged_on",
        5: "WIFI",
        10: "screen_lock",
        12: "screen_on",
        15: "57%",
        20: "screen_unlock",
        25: "screen_lock",
        30: "4g",
        35: "wifi",
        40: "battery_charged_off",
        45: "battery_charged_on",
        50: "screen_off",
    }
    lines = [f"2020-01-29 10:00:{second:02}\t{state}" for second, state in states.items()]
    messages = "\n".join([*lines[3:], "", "torn li", *lines[:3]]) + "\n"
    records = {"7": {"guid": "7", "model": "x", "messages": messages}, "8": {"messages": ""}}
    read = availability(save(tmp_path / "s.json", records), format="flash")
    assert online(read) == {"7": (50, [(10, 20), (25, 30), (35, 40), (45, 50)])}
    assert "unusable devices: 1; unreadable messages: 1" in read.notes[0]


def test_fedscale_behaviour(tmp_path):
    records = {
        1: {"active": [10, 90], "inactive": [20, 120], "finish_time": 100, "model": "x"},
        2: {"active": [1, 5], "inactive": [2], "finish_time": 100},
        3: {"active": np.array([0]), "inactive": np.array([5]), "finish_time": np.int64(8)},
    }
    read = availability(save(tmp_path / "trace", records), format="fedscale")
    assert online(read) == {"1": (100, [(10, 20), (90, 100)]), "3": (8, [(0, 5)])}
    assert "unusable devices: 1" in read.notes[0]


@pytest.mark.parametrize(
    ("form", "content"),
    [
        ("csv", HEADER + "a,0,2\na,3,100\n"),
        ("fedscale", {1: {"active": [0, 3], "inactive": [2, 100], "finish_time": 100}}),
        (
            "flash",
            '{"1": {"isSuccess": true, "trace_start": 0, "trace_end": 100,'
            ' "ready_time": [[0, 2], [3, 100]]}}',
        ),
    ],
)
def test_an_outage_wholly_inside_a_task_drops_or_delays_it(tmp_path, form, content):
    file = {"path": save(tmp_path / "trace", content), "format": form}
    steady = one_task(batch_s=5)
    assert one_task(batch_s=5, availability=file).outcome == "offline"
    paused = one_task(batch_s=5, availability=file, on_offline="pause")
    assert (paused.outcome, paused.end_s) == ("aggregated", pytest.approx(steady.end_s + 1))


@pytest.mark.parametrize("seed", range(10))
def test_random_intervals_agree_with_a_grid_of_seconds(tmp_path, seed):
    generator = np.random.default_rng(seed)
    begin, period = (int(value) for value in generator.integers(20, 200, 2))
    starts = generator.integers(begin - 10, begin + period + 10, 12)
    ready = np.column_stack([starts, starts + generator.integers(-3, 15, 12)]).tolist()
    record = {"isSuccess": True, "trace_start": begin, "trace_end": begin + period}
    path = save(tmp_path / "t.json", {"a": record | {"ready_time": ready}})
    expected = {t % period for a, b in ready for t in range(a, b) if begin <= t < begin + period}
    _, spells = online(availability(path, format="flash"))["a"]
    assert {t % period for a, b in spells for t in range(int(a), int(b))} == expected


@pytest.mark.parametrize("seed", range(10))
def test_random_state_logs_agree_with_a_walk_through_their_messages(tmp_path, seed):
    states = {"screen_lock": 0, "wifi": 1, "battery_charged_on": 2}
    ends = {"screen_unlock": 0, "4g": 1, "unknown": 1, "battery_charged_off": 2}
    generator = np.random.default_rng(seed)
    words = generator.choice([*states, *states, *ends, "57%", "screen_on"], 60)
    met, expected = set(), set()
    for second, word in enumerate(words[:-1]):
        met = (met | {states.get(word)}) - {ends.get(word), None}
        expected |= {second} if len(met) == 3 else set()
    lines = [f"2020-01-24 22:00:{second:02}\t{word}" for second, word in enumerate(words)]
    log = {"a": {"messages": "\n".join(generator.permutation(lines))}}
    _, spells = online(availability(save(tmp_path / "s.json", log), format="flash"))["a"]
    assert {t % 59 for a, b in spells for t in range(int(a), int(b))} == expected


TIMER = '{"7": {"isSuccess": true, "trace_start": 0, "trace_end": 9, "ready_time": %s}}'


@pytest.mark.parametrize(
    ("content", "form", "message"),
    [
        (HEADER + "a,-1,5\n", "csv", "line 2, column 'start_s': '-1' is negative"),
        (HEADER + "a,0,\n", "csv", "line 2, column 'end_s': an empty cell"),
        ("phone,start_s,end_s\na,0,5\n", "csv", "no column 'trace'"),
        (HEADER + "a,5,1\n", "csv", "every interval ends before it starts"),
        (HEADER + "a,9:00:00,10:00:00\na,22:00:00,6:00:00\n", "csv", "line 3.* past midnight"),
        (HEADER + "a,0,5\n", "fedscale", 'Set format = "csv"'),
        (TIMER % "[[1, 2, 3]]", "flash", "record '7': 'ready_time' must be a list of"),
        (TIMER % "[[1, null]]", "flash", "record '7': 'ready_time' must be a list of"),
        ('{"7": {"isSuccess": false}}', "flash", "no device in it has a usable trace"),
        ('{"7": {"messages": 5}}', "flash", "record '7': 'messages' must be lines of"),
        ("{}", "flash", "no records"),
        ("[1]", "flash", "does not map names to records"),
        ({1: {"active": [1], "inactive": [2], "finish_time": 5}}, "csv", 'format = "fedscale"'),
        ({1: {"active": [np.nan], "inactive": [2], "finish_time": 5}}, "fedscale", "'active' must"),
        ({1: {"computation": 1, "communication": 1}}, "fedscale", "Give it as fleet.devices"),
        (dict.fromkeys(range(20_000), {"active": [0] * 20_000}), "fedscale", "limit"),  # noqa: RUF024
        *(("", form, "empty") for form in ("csv", "flash", "fedscale")),
    ],
    ids=lambda value: value[-20:] if isinstance(value, str) else "pickle",
)
def test_bad_files_are_named(tmp_path, content, form, message):
    with pytest.raises(InputError, match=f"my-trace.*{message}"):
        availability(save(tmp_path / "my-trace", content), format=form)
