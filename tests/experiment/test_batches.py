"""Batches in memory and on disk: sameness, resuming, stale results and failures."""

import dataclasses
import json
import os
import pickle
import shutil
import subprocess
import sys
import threading
from functools import partial
from pathlib import Path

import pytest
from batch_support import SMALL, assert_same, count_runs, slow_scenario

import hetersim
from hetersim.experiment import inputs, job, workers
from hetersim.experiment.cores import shared_out
from hetersim.experiment.objects import object_hash
from hetersim.experiment.stores import MemoryStore

from support import scenario

run = partial(hetersim.run, jobs=1, report=False)
LINKS = "trace,time_s,down_mbps,up_mbps\na,0,{0},{0}\na,10,5,5\n"


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def reference():
    return run(SMALL)


def test_with_no_out_nothing_is_written(tmp_path):
    results = run(SMALL)
    assert len(results.rounds) == 2 * 2 * 12
    assert not list(tmp_path.iterdir())


def test_a_folder_gives_back_the_tables_of_a_run_in_memory(reference):
    assert_same(run(SMALL, out="out"), reference)
    assert_same(hetersim.load("out"), reference)
    assert_same(run("out/scenario.resolved.toml"), reference)


def test_progress_is_towards_the_nearest_end(monkeypatch):
    keep, shares = MemoryStore.keep, []

    def noted(store, name, event):
        shares.extend([event.share] if isinstance(event, job.Progress) else [])
        keep(store, name, event)

    monkeypatch.setattr(MemoryStore, "keep", noted)
    monkeypatch.setattr(job, "_SLICE_S", 0)
    run(SMALL, {"seeds": [0], "variants": {}, "rounds": 1000, "stop.commits": 4})
    assert shares == [0.25, 0.5, 0.75]


def test_a_short_batch_starts_no_new_interpreter(monkeypatch):
    clock = iter([0, 1, 0, 1, 0, 100])
    monkeypatch.setattr(workers.time, "monotonic", lambda: next(clock))
    # (runs, runs done at the second look): 3 s left; 39 s left; two long runs, half-way through one
    cases = [(4, 1.0), (4, 0.1), (2, 0.5)]
    verdicts = []
    for runs, done in cases:
        pace = workers._Pace(runs)
        verdicts.append((pace.is_slow(0), pace.is_slow(done)))
    assert verdicts == [(False, False), (False, True), (False, False)]


def shared(runs, cores, mode="sync"):
    each = job.Job("", scenario(round={"mode": mode}), 0, False, "", {}, False, 0)
    return shared_out([each] * runs, cores)


def test_spare_cores_go_to_the_runs():
    assert [each.threads for each in shared(3, 8)] == [2, 3, 3]
    assert [each.threads for each in shared(4, 2)] == [1] * 4
    assert [each.threads for each in shared(3, 2, "buffered")] == [1, 1, 2]


@pytest.mark.parametrize(("runs", "cores"), [(7, 2), (4, 2), (5, 4), (15, 4), (6, 4), (20, 16)])
def test_equal_runs_keep_every_core_busy_to_the_end(runs, cores):
    free, waiting = [0.0] * cores, [each.pause_at or 1 for each in shared(runs, cores)]
    paused = []
    while waiting or paused:
        core = free.index(min(free))
        if waiting:
            length = waiting.pop(0)
            paused += [(free[core] + length, 1 - length)] if length < 1 else []
        else:
            paused.sort()
            ready, length = paused.pop(0)
            assert ready <= free[core]
        free[core] += length
    assert free == [runs / cores] * cores


def test_a_run_that_pauses_and_moves_gives_the_same_tables(monkeypatch):
    monkeypatch.setattr(workers._Pace, "is_slow", lambda self, done: True)
    monkeypatch.setattr(
        workers, "shared_out", lambda jobs, _: [dataclasses.replace(j, pause_at=0) for j in jobs]
    )
    keep, pauses = MemoryStore.keep, []

    def noted(store, name, event):
        pauses.extend([name] * isinstance(event, job.Pause))
        keep(store, name, event)

    monkeypatch.setattr(MemoryStore, "keep", noted)
    assert_same(run(SMALL, jobs=2), run(SMALL))
    assert len(pauses) == 4


SCRIPT = f"""
import os
import hetersim
from hetersim.experiment import workers

HERE = os.getpid()

def pick(candidates, count, view):
    assert os.getpid() != HERE or view.round == 1
    return candidates.draw(count).ids

workers._Pace.is_slow = lambda self, done: True
for out in ("forked", "spawned"):
    hetersim.run({SMALL!r}, {{"round.selector": pick}}, jobs=2, out=out, report=False)
    workers.can_fork = lambda: False
print("once")
"""


def test_two_jobs_give_the_tables_of_one_from_a_script_with_no_main_guard(reference):
    Path("script.py").write_text(SCRIPT)
    done = subprocess.run([sys.executable, "script.py"], capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("once\n", "")
    for out in ("forked", "spawned"):
        assert_same(hetersim.load(out), reference)


def test_adding_seeds_and_variants_runs_only_what_is_new(monkeypatch, reference):
    run(SMALL | {"seeds": [0], "variants": {}}, out="out")
    started = count_runs(monkeypatch)
    assert_same(run(SMALL, out="out"), reference)
    assert started == [0, 1, 1]
    assert run(SMALL | {"seeds": [1]}, out="out").seeds == hetersim.load("out").seeds == (1,)
    assert started == [0, 1, 1]


def test_cases_with_equal_settings_run_once(monkeypatch):
    started = count_runs(monkeypatch)
    results = run(SMALL, {"sweep.precision.bits": [4, 16], "seeds": [0]})
    assert (len(results.runs), len(started)) == (4, 3)
    assert any("does not reach '8-bit'" in note for note in results.runs[0].digest.notes)
    bits = results.tasks.groupby(["variant", "precision.bits"], observed=True).bits.max()
    assert bits.to_dict() == {("DH", 4): 4, ("DH", 16): 16, ("8-bit", 4): 8, ("8-bit", 16): 8}


def test_a_sweep_loads_each_data_set_once_to_check_it_and_at_most_once_to_run(monkeypatch):
    loaded, load = [], inputs.load_data

    def counted(scenario, timing_only):
        loaded.append(scenario.data.clients)
        return load(scenario, timing_only)

    monkeypatch.setattr(inputs, "load_data", counted)
    run(SMALL, {"sweep.rounds": [1, 2, 3], "data.clients": 70})
    run(SMALL, {"rounds": 1, "sweep.data.clients": [71, 72, 73]})
    assert loaded == [70, 71, 72, 73, 71, 72, 73]


def edit_setting(file):
    file.write_text(file.read_text().replace("bits = 8", "bits = 4"))


def edit_input(file):
    links = file.with_name("links.csv")
    before = links.stat()
    links.write_text(LINKS.format(2))
    os.utime(links, ns=(before.st_atime_ns, before.st_mtime_ns))


def edit_module(file):
    module = file.with_name("slow.py")
    module.write_text(module.read_text().replace("draw(count)", "draw(count - 1)"))


@pytest.mark.parametrize(
    ("edit", "named"),
    [(edit_setting, "precision.bits"), (edit_input, "links.csv"), (edit_module, "slow.py")],
)
def test_a_change_is_never_answered_from_old_results(tmp_path, edit, named):
    (tmp_path / "links.csv").write_text(LINKS.format(1))
    file = slow_scenario(tmp_path, fleet={"links": {"path": "links.csv", "assign": "in-order"}})
    old = run(file, out="out").tasks
    edit(file)
    with pytest.raises(hetersim.InputError, match=f"different experiment .*{named}.*--overwrite"):
        run(file, out="out")
    new = run(file, out="out", overwrite=True)
    assert not new.tasks.equals(old)
    assert_same(new, run(file))


def test_other_code_or_timing_only_is_another_experiment(monkeypatch):
    run(SMALL, out="out")
    with pytest.raises(hetersim.InputError, match="timing-only"):
        run(SMALL, out="out", timing_only=True)
    monkeypatch.setattr("hetersim.experiment.identity.code_hash", lambda: "0" * 16)
    with pytest.raises(hetersim.InputError, match="another version"):
        run(SMALL, out="out")


def test_a_moved_project_keeps_its_runs(tmp_path, monkeypatch):
    (project := tmp_path / "a").mkdir()
    (project / "links.csv").write_text(LINKS.format(1))
    slow_scenario(project, fleet={"links": {"path": "links.csv"}})
    run("a/slow.toml", out="a/out")
    project.rename("b")
    started = count_runs(monkeypatch)
    assert len(run("b/slow.toml", out="b/out").runs) == 4 and not started


def test_python_objects_are_known_by_their_code_and_data():
    def defined(text):
        names = {"__name__": "__main__"}
        exec(text, names)
        return object_hash(names["it"])

    texts = [
        "K = 1\ndef it(): return K",
        "K = 2\ndef it(): return K",
        "def g(): return {'a', 'b'}\ndef it(): return g(), it",
        "def g(): return {'a', 'c'}\ndef it(): return g(), it",
        "it = (lambda k: lambda: k)(1)",
        "it = (lambda k: lambda: k)(2)",
        "class A:\n    def f(self): return super().f(), 1\nit = A()",
        "class A:\n    def f(self): return super().f(), 2\nit = A()",
        "class A:\n    def f(self): return super().f(), 2\nit = A()\nit.x = 1",
    ]
    hashes = [defined(text) for text in texts]
    assert len(set(hashes)) == len(texts)
    assert hashes == [defined("\n\n" + text) for text in texts]
    lock = threading.Lock()
    assert object_hash(lambda: lock) != object_hash(lambda: lock)

    @dataclasses.dataclass
    class Part:
        size: int = 1

    assert object_hash(Part()) == object_hash(Part()) != object_hash(Part(2))


def test_overwrite_removes_only_our_own_files():
    run(SMALL, out="out")
    old_run = next(Path("out/runs").iterdir())
    theirs = [Path("out/notes.txt"), Path("out/figures/mine.png"), old_run / "mine.parquet"]
    theirs.append(Path("outside.txt"))
    for file in [*theirs, ours := Path("out/figures/ours.png")]:
        file.parent.mkdir(exist_ok=True)
        file.write_text("text")
    listed = ["figures/ours.png", "notes.txt", "figures/../../outside.txt", "figures/../notes.txt"]
    Path("out/.report-files").write_text("\n".join(listed))
    run(SMALL, {"rounds": 2}, out="out", overwrite=True)
    assert all(file.exists() for file in theirs) and not ours.exists()
    assert len(list(Path("out/runs").glob("*/run.json"))) == 4


@pytest.mark.parametrize("name", ["summary.csv", "manifest.json"])
def test_a_users_file_of_one_of_our_names_is_never_replaced(tmp_path, name):
    (tmp_path / name).write_text("{}")
    with pytest.raises(hetersim.InputError, match=name):
        run(SMALL, out=".", overwrite=True)
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [(name, "{}")]


def test_a_damaged_run_is_left_out_and_then_done_again(monkeypatch, reference):
    run(SMALL, out="out")
    next(Path("out").rglob("tasks*.parquet")).write_bytes(b"")
    damaged = hetersim.load("out")
    assert len(damaged.runs) == 3 and "1 of 4 runs" in damaged.runs[0].digest.notes[0]
    started = count_runs(monkeypatch)
    assert_same(run(SMALL, out="out"), reference)
    assert len(started) == 1


def test_a_part_with_one_letter_changed_is_refused():
    shutil.copytree(Path(__file__).with_name("format-1"), "out")
    part = next(Path("out").rglob("rounds*.parquet"))
    part.write_bytes(part.read_bytes().replace(b"late", b"lane"))
    with pytest.raises(hetersim.InputError, match=f"{part.name}: it is damaged"):
        hetersim.load("out").table("rounds")


def interrupt_at_a_checkpoint(monkeypatch, nth):
    """Leave `out` with one unfinished run, and return its checkpoint file."""
    with monkeypatch.context() as patch:
        patch.setattr(job, "CHECKPOINT_S", 0)
        state, calls = job._state_of, iter(range(nth, -1, -1))

        def counted(simulation):
            if not next(calls):
                raise KeyboardInterrupt
            return state(simulation)

        patch.setattr(job, "_state_of", counted)
        with pytest.raises(KeyboardInterrupt) as interrupt:
            run(SMALL, out="out")
    assert "To resume" in interrupt.value.__notes__[0]
    (checkpoint,) = Path("out").rglob("checkpoint.bin")
    return checkpoint


def test_a_run_carries_on_from_its_checkpoint(monkeypatch, reference):
    checkpoint = interrupt_at_a_checkpoint(monkeypatch, 5)
    restore, rounds = job.Simulation.restore, []

    def noted(simulation, state):
        restore(simulation, state)
        rounds.append(simulation.round)

    monkeypatch.setattr(job.Simulation, "restore", noted)
    assert_same(run(SMALL, out="out"), reference)
    assert rounds == [5] and not checkpoint.exists()


class Trap:
    def __reduce__(self):
        return os.mkdir, ("ran",)


def test_a_checkpoint_that_this_user_did_not_sign_is_never_unpickled(monkeypatch, reference):
    checkpoint = interrupt_at_a_checkpoint(monkeypatch, 2)
    checkpoint.write_bytes(checkpoint.read_bytes()[:32] + pickle.dumps(Trap()))
    assert_same(run(SMALL, out="out"), reference)
    assert not Path("ran").exists()


def crash(candidates, count, view):
    raise ZeroDivisionError("mine")


def test_a_failed_run_is_named_and_the_others_are_kept(reference):
    with pytest.raises(hetersim.BatchError) as failure:
        run(SMALL, {"variants.bad": {"round": {"selector": crash}}}, out="out")
    assert "variant 'bad', seed 1: " in str(failure.value) and "mine" in str(failure.value)
    assert_same(failure.value.results, reference)
    assert_same(hetersim.load("out"), reference)
    assert "in crash" in next(Path("out").rglob("error.txt")).read_text()


def test_an_input_that_changes_during_a_batch_fails_the_later_runs(tmp_path):
    links = tmp_path / "links.csv"
    links.write_text(LINKS.format(1))

    def meddle(candidates, count, view):
        links.write_text(LINKS.format(2))
        return candidates.draw(count).ids

    with pytest.raises(
        hetersim.BatchError, match=r"(?s)3 of 4 runs failed.*links\.csv is not what"
    ):
        run(SMALL, {"fleet.links.path": links, "round.selector": meddle})


def test_the_saved_folder_of_format_1_opens_whole():
    results = hetersim.load(Path(__file__).with_name("format-1"))
    assert (results.variants, results.seeds) == (("DH", "8-bit"), (0, 1))
    assert results.swept == ("round.deadline_s",)
    assert set(results.rounds["round.deadline_s"]) == {float("inf")}
    assert [len(results.table(name)) for name in ("rounds", "tasks")] == [4 * 2, 4 * 2 * 3]
    assert len(results.evals) == 4 * 3 and len(results.clients) == 4 * 2 * 5
    bits = results.summary[results.summary.metric == "mean_bits"]
    assert (bits["mean"].tolist(), bits["diff"].tolist()[1]) == ([32, 8], -24)


@pytest.mark.parametrize(
    ("change", "expected"),
    [({"format_version": 2}, "Upgrade"), ({"cases": [{"fingerprint": "../x"}]}, "damaged")],
)
def test_a_manifest_that_cannot_be_read_is_named(change, expected):
    shutil.copytree(Path(__file__).with_name("format-1"), "out")
    manifest = Path("out/manifest.json")
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | change))
    with pytest.raises(hetersim.InputError, match=rf"manifest\.json.*{expected}"):
        hetersim.load("out")
