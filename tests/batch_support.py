"""Helpers for tests of batches and the command line."""

import os
import subprocess
import sys
import time

import tomli_w
from pandas.testing import assert_frame_equal
from typer.testing import CliRunner

from hetersim.cli import app
from hetersim.experiment import job

SMALL = {
    "rounds": 12,
    "seeds": [0, 1],
    "data": {"kind": "synthetic", "clients": 60},
    "model": {"kind": "logistic"},
    "round": {"select": 10, "deadline_s": 25, "update_fraction": 0.5},
    "variants": {"DH": {}, "8-bit": {"precision": {"bits": 8}}},
}

SLOW_SELECTOR = """
import os, time

def pick(candidates, count, view):
    if log := os.environ.get("ROUND_LOG"):
        with open(log, "a") as file:
            print(os.getpid(), file=file)
        time.sleep(float(os.environ["ROUND_S"]))
    return candidates.draw(count).ids
"""


def save(path, scenario):
    path.write_text(tomli_w.dumps(scenario))
    return path


def slow_scenario(folder, **changes):
    """A file whose rounds are slow, and logged, in processes that `launch` starts."""
    (folder / "slow.py").write_text(SLOW_SELECTOR)
    return save(folder / "slow.toml", SMALL | {"round.selector": "slow:pick"} | changes)


def assert_same(one, other):
    for name in ("rounds", "tasks", "evals", "clients", "summary"):
        assert_frame_equal(getattr(one, name), getattr(other, name), check_exact=True)


def count_runs(monkeypatch):
    """The seeds of the simulations that are started in this process from now on."""
    started, simulation = [], job.Simulation

    def counted(scenario, seed, *rest):
        started.append(seed)
        return simulation(scenario, seed, *rest)

    monkeypatch.setattr(job, "Simulation", counted)
    return started


def cli(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def launch(folder, *arguments, round_s=0.02, prelude=""):
    """The command line in its own process group, with a checkpoint every 0.1 s."""
    code = (
        # Tests that a shell started in the background would pass on its deafness to Ctrl-C.
        "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        "from hetersim.experiment import job; job.CHECKPOINT_S = 0.1\n"
        f"{prelude}\nfrom hetersim.cli import main; main()"
    )
    return subprocess.Popen(
        [sys.executable, "-c", code, *map(str, arguments)],
        cwd=folder,
        env=os.environ | {"ROUND_LOG": str(folder / "log"), "ROUND_S": str(round_s)},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
    )


def logged(folder):
    """The process of each round that has begun."""
    log = folder / "log"
    return list(map(int, log.read_text().split())) if log.exists() else []


def wait_for(condition, limit_s=90):
    deadline = time.monotonic() + limit_s
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)
