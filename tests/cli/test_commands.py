"""`hetersim run`, `scenarios` and `init`."""

import subprocess
import sys
from pathlib import Path

import pytest
import typer
from batch_support import SMALL, cli, count_runs, save
from typer.testing import CliRunner

import hetersim
from hetersim.cli import app
from hetersim.experiment.progress import progress
from hetersim.scenario.bundled import bundled_files
from hetersim.scenario.load import load_study
from hetersim.scenario.values import leaves

from support import ROOT

QUICK = ("--jobs", 1, "--no-report")


@pytest.fixture(autouse=True)
def _beside_a_scenario(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save(tmp_path / "my.toml", SMALL)


def folders():
    return sorted(Path("results").iterdir())


def test_help_imports_nothing_heavy():
    code = "import sys, hetersim.cli; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    )
    assert not {"numpy", "pandas", "pydantic", "pyarrow", "rich"} & set(loaded.stdout.split())
    assert cli("--version").stdout == f"hetersim {hetersim.__version__}\n"


def test_the_reference_names_every_command_and_option():
    page = (ROOT / "docs/reference/commands.md").read_text(encoding="utf-8")
    waiting = [typer.main.get_command(app)]
    while waiting:
        command = waiting.pop()
        waiting += getattr(command, "commands", {}).values()
        options = [name for each in command.params for name in each.opts if name[0] == "-"]
        assert [name for name in [command.name or "", *options] if name not in page] == []


def test_run_prints_the_table_and_fills_a_default_folder():
    done = cli("run", "my.toml", "--jobs", 1, "--set", "precision.bits=16")
    (folder,) = folders()
    assert done.exit_code == 0 and folder.name.startswith("my-")
    assert "8-bit" in done.stdout and str(folder / "report.html") in done.stderr
    assert done.stderr.count("does not reach '8-bit'") == 1
    for name in ("manifest.json", "scenario.resolved.toml", "summary.csv", "report.html"):
        assert (folder / name).stat().st_size
    cli("run", "my.toml", *QUICK, "--set", "precision.bits=16", "--set", "seeds=[0]")
    assert not (folder / "report.html").exists() and not (folder / "figures").exists()


def test_the_default_folder_follows_the_settings_and_nothing_runs_twice(monkeypatch):
    started = count_runs(monkeypatch)

    def after(*assignments):
        done = cli("run", "my.toml", *QUICK, *(f"--set={each}" for each in assignments))
        assert done.exit_code == 0
        return len(folders()), len(started)

    assert after() == after() == (1, 4)
    assert after("seeds=[0, 1, 2]") == (1, 6)
    assert after("variants.new={rounds = 2}") == (1, 8)
    assert after("variants.8-bit.precision.bits=4") == (2, 10)
    assert after("rounds=3") == (3, 14)
    assert after() == after("variants.8-bit.precision.bits=4") == (3, 14)


@pytest.mark.parametrize(
    ("assignment", "named"),
    [
        ("round.dedline_s=1", "deadline_s"),
        ("rounds=many", "rounds"),
        ("fleet.classes={LE = 0.5, M = 0.4}", "sum to 0.9"),
        ("round.deadline_s=-1", "round.deadline_s"),
        ("training.learning_rate=nan", "training.learning_rate"),
        ("fleet.links.path=absent.csv", "fleet.links.path"),
        ("variants.8-bit.round.min_selected=61", "variant '8-bit'"),
        ("precision.bits=33", "2 to 32"),
        ("round.selector=absent:pick", "round.selector"),
    ],
)
def test_bad_input_exits_2_with_one_message_and_writes_nothing(assignment, named, monkeypatch):
    started = count_runs(monkeypatch)
    done = cli("run", "my.toml", *QUICK, "--set", assignment)
    assert (done.exit_code, done.stdout, started) == (2, "", [])
    (message,) = done.stderr.splitlines()
    assert message.startswith("Error: my.toml: ") and named in message
    assert [file.name for file in Path().iterdir()] == ["my.toml"]


@pytest.mark.parametrize("option", [("--jobs", 0), ("--out", "my.toml"), ("--out", "my.toml/a")])
def test_a_bad_option_exits_2(option):
    assert cli("run", "my.toml", *QUICK, *option).exit_code == 2


def test_a_name_that_the_terminal_cannot_show_is_no_error():
    arguments = ["run", "my.toml", "-j1", "--no-report", "--set", 'variants={"速" = {}}']
    done = CliRunner(charset="latin-1").invoke(app, arguments)
    assert done.exit_code == 0 and "\n?  " in done.stdout


def test_scenarios_lists_every_bundled_name():
    listed = [line.split()[0] for line in cli("scenarios").stdout.splitlines() if line[0] != " "]
    assert listed == list(bundled_files())


@pytest.mark.parametrize("name", bundled_files())
def test_init_gives_a_copy_that_stands_alone(name, tmp_path):
    assert cli("init", name).exit_code == 0
    for ours, bundled in zip(load_study(f"{name}.toml").cases, load_study(name).cases, strict=True):
        pairs = zip(leaves(ours.settings), leaves(bundled.settings), strict=True)
        for (key, value), (_, original) in pairs:
            if key[-1] == "path" and value is not None:
                assert Path(value).is_relative_to(tmp_path) and Path(value).exists()
            else:
                assert value == original


def test_init_never_overwrites():
    before = Path("my.toml").read_text()
    done = cli("init", "sweep-deadline", "my.toml")
    assert done.exit_code == 2 and Path("my.toml").read_text() == before
    assert "Did you mean 'sweep-deadline'" in cli("init", "sweep-dedline").stderr


@pytest.mark.parametrize("terminal", [True, False])
def test_progress_goes_to_standard_error(terminal, capsys, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: terminal)
    monkeypatch.setenv("TERM", "xterm")
    for interval in ("_REDRAW_S", "_LINE_S"):
        monkeypatch.setattr(f"hetersim.experiment.progress.{interval}", 0)
    with progress("[b]x", 4, quiet=False) as show:
        show(1.0, 1)
    shown = capsys.readouterr()
    assert not shown.out and "[b]x" in shown.err and "25%" in shown.err
