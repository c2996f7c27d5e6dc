"""Runs on a Dask cluster. Workers send their events to the client, which alone writes results."""

import logging
import pickle
import secrets
import time
from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import replace
from typing import Any

from threadpoolctl import threadpool_limits

from hetersim.errors import InputError
from hetersim.experiment.children import deaf_children, without_main
from hetersim.experiment.job import Checkpoint, Event, Failure, Job, Rows, events_of
from hetersim.experiment.workers import Checkpoints, Events
from hetersim.results.manifest import Receipt

_SUBMITTED = 1000
"""The most tasks that the scheduler holds at once."""
_QUEUED = 32
"""The most events that wait for the client. Workers pause beyond that, so memory stays flat."""
_POLL_S = 0.02
"""Both sides poll, since the scheduler logs every wait that times out as an error."""
_CONNECT_S = 10


@contextmanager
def connect(address: str, runs: int, cores: int) -> Iterator[Any]:
    """A client of the scheduler at `address`, or for "local" of a new cluster on this machine."""
    try:
        from distributed import Client
    except ImportError:
        raise InputError(
            "--cluster needs Dask. Install it with: pip install 'hetersim[dask]'"
        ) from None
    with ExitStack() as stack:
        if address == "local":
            address = _start_cluster(min(runs, cores), stack)
        try:
            client = Client(address, timeout=_CONNECT_S, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(
                f"--cluster {address}: no Dask scheduler answers there ({error}). "
                'Give an address such as tcp://HOST:8786, or "local".'
            ) from None
        with closing(client):
            yield client


def _start_cluster(workers: int, stack: ExitStack) -> str:
    """Start processes that listen on this machine only, and give the scheduler's address."""
    from distributed import LocalCluster

    stack.enter_context(without_main())  # for as long as a lost worker may be replaced
    with deaf_children():
        cluster = LocalCluster(
            n_workers=workers,
            threads_per_worker=1,
            processes=True,
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            worker_dashboard_address="127.0.0.1:0",
            scheduler_kwargs={"dashboard": False},
            memory_limit=0,
            silence_logs=logging.CRITICAL,
        )
        return str(stack.enter_context(cluster).scheduler_address)


def run_on_cluster(client: Any, jobs: list[Job], latest: Checkpoints) -> Events:
    """Do the jobs. A task ends at each checkpoint, so a lost worker costs no more than that."""
    from distributed import Queue

    waiting = deque(jobs)
    running: dict[str, tuple[Job, Any]] = {}
    queue = Queue(f"hetersim-{secrets.token_hex(8)}", client)
    try:
        while waiting or running:
            while waiting and len(running) < _SUBMITTED:
                job = waiting.popleft()
                task = f"hetersim-{secrets.token_hex(8)}"
                order = replace(job, checkpoint=latest(job.name)).packed()
                running[task] = job, client.submit(_serve, order, queue.name, task, key=task)
            for task, event in _arrivals(queue, running):
                if task not in running:
                    continue  # an echo from a worker that was taken for lost
                job = running[task][0]
                if isinstance(event, Checkpoint | Receipt | Failure):
                    del running[task]
                if isinstance(event, Checkpoint):
                    waiting.appendleft(job)
                yield job.name, event
    finally:
        with suppress(Exception):  # the scheduler may be gone
            client.cancel([future for _, future in running.values()])
            queue.close()


def _arrivals(queue: Any, running: dict[str, tuple[Job, Any]]) -> list[tuple[str, Event]]:
    try:
        messages = queue.get(batch=True)
    except (OSError, KeyError) as error:
        lost = Failure(f"the connection to the Dask scheduler was lost ({error}).")
        return [(task, lost) for task in running]
    if messages:
        return [pickle.loads(message) for message in messages]
    time.sleep(_POLL_S)
    dead = [(task, f) for task, (_, f) in running.items() if f.status in ("error", "cancelled")]
    return [(task, _failure(future)) for task, future in dead]


def _failure(future: Any) -> Failure:
    cause = repr(future.exception()) if future.status == "error" else "it was cancelled"
    return Failure(
        f"the cluster could not run it: {cause}. Check that every worker has enough memory, and "
        "this version of hetersim."
    )


def _serve(order: bytes, queue_name: str, task: str) -> None:
    """Do a job on a worker, as far as its next checkpoint or until nobody waits for it."""
    from distributed import Queue, get_client, get_worker

    def wanted() -> bool:
        state = get_worker().state.tasks.get(task)
        return state is not None and state.state != "cancelled"

    queue = Queue(queue_name, get_client())
    with closing(queue), threadpool_limits(1, user_api="blas"):
        for event in events_of(pickle.loads(order)):
            while isinstance(event, Rows) and wanted() and queue.qsize() >= _QUEUED:
                time.sleep(_POLL_S)
            queue.put(pickle.dumps((task, event)))
            if isinstance(event, Checkpoint) or not wanted():
                return
