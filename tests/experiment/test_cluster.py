"""A Dask cluster that was started by someone else."""

import os
import threading

import pytest
from batch_support import SMALL, assert_same

import hetersim
from hetersim.experiment import cluster, job

distributed = pytest.importorskip("distributed")


@pytest.fixture(scope="module")
def client():
    with cluster.connect("local", runs=2, cores=2) as client:
        yield client


def test_a_cluster_gives_the_tables_of_one_job(client, tmp_path):
    here = os.getpid()

    def pick(candidates, count, view):
        assert os.getpid() != here
        return candidates.draw(count).ids

    expected = hetersim.run(SMALL, jobs=1)
    remote = {"overrides": {"round.selector": pick}, "cluster": client.scheduler.address}
    assert_same(hetersim.run(SMALL, **remote), expected)
    assert_same(hetersim.run(SMALL, **remote, out=tmp_path, report=False), expected)


def test_losing_a_worker_changes_nothing(client, tmp_path, monkeypatch):
    log = str(tmp_path / "log")

    def pick(candidates, count, view):
        with open(log, "a+") as file:  # noqa: PTH123
            print(view.round, file=file, flush=True)
            file.seek(0)
            if view.round == 6 and file.read().split().count("6") == 1:
                os._exit(1)
        return candidates.draw(count).ids

    one = SMALL | {"seeds": [0], "variants": {}}
    monkeypatch.setattr(job, "CHECKPOINT_S", 0)
    results = hetersim.run(one, {"round.selector": pick}, cluster=client.scheduler.address)
    assert_same(results, hetersim.run(one, jobs=1))
    rounds = list(map(int, (tmp_path / "log").read_text().split()))
    assert rounds == [*range(1, 7), *range(6, 13)]


def test_a_run_that_kills_its_worker_fails_alone(client):
    def allow(failures, dask_scheduler):
        dask_scheduler.allowed_failures = failures

    # Each worker holds a fatal run and, waiting behind it, a sound one.
    fatal = {"round": {"selector": lambda *_: os._exit(1)}}
    variants = {"a": fatal, "b": fatal | {"rounds": 1}, "c": {}, "d": {"rounds": 1}}
    client.wait_for_workers(2)
    client.run_on_scheduler(allow, 0)
    with pytest.raises(hetersim.BatchError, match=r"(?s)2 of 4 .*worker that tried it") as failure:
        hetersim.run(SMALL, {"seeds": [0], "variants": variants}, cluster=client.scheduler.address)
    client.run_on_scheduler(allow, 3)
    assert failure.value.results.variants == ("c", "d")


def test_an_interrupted_batch_frees_the_workers(client, monkeypatch):
    def interrupt(self, run, event):
        raise KeyboardInterrupt

    endless = SMALL | {"rounds": 100_000_000}
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(job, "CHECKPOINT_S", 1e9)
        patch.setattr("hetersim.experiment.stores.MemoryStore.keep", interrupt)
        hetersim.run(endless, cluster=client.scheduler.address)
    for worker in client.nthreads():
        assert client.submit(int, 1, workers=[worker], pure=False).result(timeout=60) == 1


def test_a_worker_with_other_code_is_refused(client, monkeypatch):
    monkeypatch.setattr("hetersim.experiment.identity.code_hash", lambda: "0" * 16)
    with pytest.raises(hetersim.BatchError, match="another version of hetersim"):
        hetersim.run(SMALL, cluster=client.scheduler.address)


def test_a_cluster_that_is_empty_then_lost_then_absent_is_named_each_time(
    tmp_path, monkeypatch, capsys
):
    monkeypatch.setattr(cluster, "_SUBMITTED", 1)
    submit = cluster._Tasks._submit
    with distributed.LocalCluster(
        n_workers=0, host="127.0.0.1", dashboard_address="127.0.0.1:0"
    ) as empty:
        address, closer = empty.scheduler_address, threading.Thread(target=empty.close)

        def submit_and_close(tasks, order):
            submit(tasks, order)
            closer.start()

        monkeypatch.setattr(cluster._Tasks, "_submit", submit_and_close)
        with pytest.raises(hetersim.BatchError, match=r"(?s)4 of 4 .*scheduler was lost"):
            hetersim.run(SMALL, cluster=address)
        closer.join()
    assert "has no workers yet" in capsys.readouterr().err
    monkeypatch.setattr(cluster, "_CONNECT_S", 0.2)
    with pytest.raises(hetersim.InputError, match="no Dask scheduler answers"):
        hetersim.run(SMALL, cluster=address, out=tmp_path / "out")
    assert not list(tmp_path.iterdir())
