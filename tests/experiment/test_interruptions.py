"""Real processes that are killed, interrupted, run side by side or out of disk."""

import os
import random
import signal
import sys

import psutil
import pytest
from batch_support import assert_same, launch, logged, slow_scenario, wait_for

import hetersim

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="these use POSIX signals")
RUN = ("run", "slow.toml", "--out", "out", "--no-report", "--jobs", 2)


def finish(process, status=0):
    output, errors = process.communicate(timeout=200)
    assert process.returncode == status, errors
    assert "Traceback" not in errors
    return output, errors


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def resume(folder, monkeypatch):
    """Carry on in this process, and check the tables against a run that was never stopped."""
    expected = hetersim.run(folder / "slow.toml", jobs=1)
    monkeypatch.setenv("ROUND_LOG", str(folder / "log"))
    monkeypatch.setenv("ROUND_S", "0")
    assert_same(
        hetersim.run(folder / "slow.toml", out=folder / "out", jobs=1, report=False), expected
    )
    assert {file.suffix for file in (folder / "out/runs").glob("*/*")} == {".parquet", ".json"}


def test_a_batch_that_is_killed_again_and_again_gives_the_same_tables(tmp_path, monkeypatch):
    slow_scenario(tmp_path, rounds=60)
    luck = random.Random(0)
    for kill in (os.kill, os.killpg, os.kill):
        moment = len(logged(tmp_path)) + luck.randint(40, 70)
        process = launch(tmp_path, *RUN)
        wait_for(lambda moment=moment: len(logged(tmp_path)) >= moment)
        children = psutil.Process(process.pid).children(recursive=True)
        kill(process.pid, signal.SIGKILL)
        finish(process, -signal.SIGKILL)
        wait_for(lambda children=children: all(map(has_ended, children)))
    resume(tmp_path, monkeypatch)
    # With no checkpoints, the kills would waste over 100 rounds.
    assert len(logged(tmp_path)) < 4 * 60 + 60


@pytest.mark.parametrize("how", [("--jobs", 1), ("--jobs", 2), ("--cluster", "local")])
def test_ctrl_c_leaves_no_process_and_says_how_to_resume(tmp_path, how):
    slow_scenario(tmp_path, rounds=1_000_000)
    process = launch(tmp_path, *RUN, *how)
    wait_for(lambda: len(logged(tmp_path)) > 10)
    family = [psutil.Process(process.pid), *psutil.Process(process.pid).children(recursive=True)]
    listening = [c for p in family for c in p.net_connections() if c.status == psutil.CONN_LISTEN]
    os.killpg(process.pid, signal.SIGINT)
    _, errors = finish(process, 130)
    said = [line for line in errors.splitlines() if not line.endswith("runs ended")]
    assert said == [
        "Interrupted. Finished runs are kept in out. To resume, run the same command again."
    ]
    wait_for(lambda: all(map(has_ended, family)), limit_s=10)
    assert {c.laddr.ip for c in listening} == ({"127.0.0.1"} if "local" in how else set())


def test_a_lost_worker_is_replaced_and_a_run_that_kills_each_one_fails_alone(tmp_path):
    (tmp_path / "fatal.py").write_text("import os\ndef pick(*_): os._exit(9)")
    file = slow_scenario(tmp_path, rounds=30)
    fatal = 'variants.bad={round.selector = "fatal:pick"}'
    process = launch(tmp_path, "run", file, "--out", "out", "--jobs", 2, "--set", fatal)
    wait_for(lambda: len(logged(tmp_path)) > 20)
    os.kill(logged(tmp_path)[-1], signal.SIGKILL)
    output, errors = finish(process, 1)
    assert "2 of 6 runs failed" in errors and "variant 'bad', seed 0: its process died" in errors
    assert "8-bit" in output and "8-bit" in (tmp_path / "out/report.html").read_text("utf-8")
    assert_same(hetersim.load(tmp_path / "out"), hetersim.run(file, jobs=1))


def test_two_processes_share_a_folder_and_do_each_run_once(tmp_path, monkeypatch):
    slow_scenario(tmp_path)
    first = launch(tmp_path, *RUN, "--jobs", 1, round_s=0.04)
    wait_for(lambda: logged(tmp_path))
    resume(tmp_path, monkeypatch)
    finish(first)
    assert logged(tmp_path) == [first.pid] * 4 * 12


def test_a_disk_that_takes_no_more_is_named_and_spoils_no_finished_run(tmp_path, monkeypatch):
    slow_scenario(tmp_path, **{"variants.large": {"data": {"clients": 3000}}})
    hetersim.run(tmp_path / "slow.toml", jobs=1)  # caches are written while there is room
    limit = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))"
    _, errors = finish(launch(tmp_path, *RUN, "--jobs", 1, round_s=0, prelude=limit), 1)
    assert "The disk is full" in errors and "To resume" in errors
    assert hetersim.load(tmp_path / "out").variants == ("DH", "8-bit")
    resume(tmp_path, monkeypatch)
