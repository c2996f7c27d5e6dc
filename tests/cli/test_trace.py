"""`hetersim trace`."""

import re
import shlex
from pathlib import Path

import numpy as np
import pytest
from batch_support import cli
from traces_support import availability, links, one_task, save

from hetersim.fleet.readers.compute import read_compute
from hetersim.scenario.schema.fleet import ComputeFile

from support import ROOT, shared

LINKS = "trace,time_s,down_mbps,up_mbps\na,0,4,1\na,2,0,0\na,5,8,2\n"


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def trace(*arguments):
    result = cli("trace", *arguments)
    assert result.exit_code == 0, result.output
    return result


def assert_same(first, second):
    assert first.names.tolist() == second.names.tolist()
    for ours, theirs in zip(first.channels, second.channels, strict=True):
        assert np.array_equal(ours.spans, theirs.spans) and np.array_equal(ours.steps, theirs.steps)


def test_show_gives_hand_worked_figures():
    shown = " ".join(trace("show", save(Path("l.csv"), LINKS)).stdout.split())
    assert "period, s 8 down, Mbit/s 4 " in shown
    assert "outages of 1 s or more 1, 37.5% of the time, the longest 3.0 s" in shown
    assert list(Path().iterdir()) == [Path("l.csv")]


@pytest.mark.parametrize(
    "text",
    [
        LINKS,
        "trace,start_s,end_s\na,2,5\nb,0,0\n",
        "trace,time_s,speed\na,0,1\n",
        "device,device_class,batch_s\na,LE,2\nb,M,1\n",
    ],
)
def test_show_plots_every_kind(text):
    trace("show", save(Path("any.csv"), text), "--plot", "plot.svg")
    assert "at or below" in Path("plot.svg").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    "folder",
    [
        "links/flash",
        "links/mahimahi",
        "links/two-column",
        "availability/flash",
        "availability/fedscale",
    ],
)
def test_converted_public_traces_are_the_same_traces(folder):
    kind, form = folder.split("/")
    read = {"links": links, "availability": availability}[kind]
    trace("convert", shared(f"data/{folder}"), "ours.csv")
    assert_same(read("ours.csv"), read(shared(f"data/{folder}"), format=form))


def test_convert_maps_columns_and_keeps_odd_names():
    save(Path("l.csv"), 'id;t;rx\n"a,""b";0;1000\n"a,""b";0,5;500\n007;3;250\n')
    columns = {"trace": "id", "time_s": "t", "down_mbps": "rx"}
    sets = [f"columns.{ours}={theirs}" for ours, theirs in columns.items()]
    sets += ["rate_unit=kbps", "up_ratio=0.5"]
    trace("convert", "l.csv", "ours.csv.gz", *(f"--set={each}" for each in sets))
    assert_same(
        links("ours.csv.gz"), links("l.csv", columns=columns, rate_unit="kbps", up_ratio=0.5)
    )


def test_converted_devices_run_the_same():
    log = "device,device_class,samples,bits,download_s,compute_s,upload_s,outcome\n"
    save(Path("log.csv"), log + "a,M,10,32,1,3,2,ok\n")
    scenario = '[data]\nkind = "counts"\n[model]\nkind = "sized"\nparameters = 375_000\n'
    trace("convert", "log.csv", "ours.csv", "--scenario", save(Path("my.toml"), scenario))
    task = one_task(devices={"path": "ours.csv"})
    assert (task.download_s, task.compute_s, task.upload_s) == (1, 3, 2)


def test_generated_traces_have_the_figures_asked_for():
    trace("generate", "links", "l.csv", "--traces", 200, "--outage-share", 0.2)
    down, _ = links("l.csv").channels
    profiles = np.loadtxt(ROOT / "traces/mobile.csv", delimiter=",", skiprows=1)
    assert down.means.mean() == pytest.approx(0.8 * profiles[:, 1].mean(), rel=0.05)
    trace("generate", "compute", "c.csv", "--traces", 200, "--slow-share", 0.4)
    [speeds] = read_compute(ComputeFile(path="c.csv")).channels
    assert speeds.means.mean() == pytest.approx(0.6 + 0.4 * 0.55, rel=0.03)


def test_the_bundled_traces_are_what_their_commands_write():
    text = (ROOT / "scenarios/replay-traces.toml").read_text(encoding="utf-8")
    for command in re.findall(r"#\s+hetersim trace (generate .*)", text):
        trace(*shlex.split(command))
    made = {path.name: path.read_text() for path in Path().iterdir()}
    assert made == {path.name: path.read_text() for path in ROOT.glob("traces/example-*")}


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("show missing.csv", "missing.csv: there is no such file"),
        ("show notes.txt", "notes.txt: .* Give --kind"),
        ("show l.csv --format flsh", "Did you mean 'flash'"),
        ("show l.csv --set perod_s=3", "Did you mean 'period_s'"),
        ("show l.csv --plot l.csv", "end the name of the plot"),
        ("convert l.csv l.csv", "exists already"),
        ("generate links new.csv --traces 100000 --steps 100000", "over the limit"),
        ("generate availability new.csv --online-share 2", "online_share"),
    ],
)
def test_bad_input_exits_2_and_writes_nothing(command, message):
    save(Path("l.csv"), LINKS)
    save(Path("notes.txt"), "Some words")
    result = cli("trace", *command.split())
    assert result.exit_code == 2 and re.search(message, result.stderr), result.output
    assert len(list(Path().iterdir())) == 2 and Path("l.csv").read_text() == LINKS
