"""Runs on a Dask cluster. Workers send their events to the client, which alone writes results."""

import logging
import pickle
import secrets
import time
import traceback
import warnings
from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import replace
from typing import Any

from threadpoolctl import threadpool_limits

from hetersim.errors import InputError, how_to_install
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
        hint = how_to_install("dask", "distributed")
        raise InputError(f"--cluster needs Dask. {hint}") from None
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
    """Do the jobs. If the scheduler is lost, all that have not ended fail."""
    unfinished = dict.fromkeys(job.name for job in jobs)
    try:
        with closing(_Tasks(client, jobs, latest)) as tasks:
            for name, event in tasks.events():
                if isinstance(event, Receipt | Failure):
                    del unfinished[name]
                yield name, event
    except Exception as error:
        if client.status == "running" and not isinstance(error, OSError):
            raise
        lost = Failure("the connection to the Dask scheduler was lost.", traceback.format_exc())
        yield from ((name, lost) for name in unfinished)


class _Tasks:
    """Jobs as Dask tasks. A task ends at each checkpoint, so a lost worker costs no more."""

    def __init__(self, client: Any, jobs: list[Job], latest: Checkpoints) -> None:
        from distributed import Queue

        self._client, self._latest = client, latest
        self._queue = Queue(f"hetersim-{secrets.token_hex(8)}", client)
        self._waiting = deque(jobs)
        self._running: dict[str, tuple[Job, Any]] = {}
        self._begun: set[str] = set()

    def events(self) -> Events:
        while self._waiting or self._running:
            while self._waiting and len(self._running) < _SUBMITTED:
                self._submit(self._waiting.popleft())
            # A task ends after its last event is queued, so look for ends before reading events.
            ended = [task for task, (_, future) in self._running.items() if future.done()]
            messages = self._queue.get(batch=True)
            for message in messages:
                yield from self._heard(*pickle.loads(message))
            for task in filter(self._running.__contains__, ended):
                yield from self._cut_short(task)
            if not messages:
                time.sleep(_POLL_S)

    def close(self) -> None:
        with suppress(Exception):  # the scheduler may be gone
            self._client.cancel([future for _, future in self._running.values()])
            self._queue.close()

    def _submit(self, job: Job) -> None:
        """A run that has begun goes before those that have not, so that few are part done."""
        task, checkpoint = f"hetersim-{secrets.token_hex(8)}", self._latest(job.name)
        order = replace(job, checkpoint=checkpoint).packed()
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")  # it holds the model
            future = self._client.submit(
                _serve, order, self._queue.name, task, key=task, priority=int(bool(checkpoint))
            )
        self._running[task] = job, future

    def _heard(self, task: str, event: Event | None) -> Events:
        if event is None:
            self._begun.add(task)
        elif task in self._running:  # else it is an echo from a worker that was taken for lost
            job = self._running[task][0]
            if isinstance(event, Checkpoint | Receipt | Failure):
                del self._running[task]
            if isinstance(event, Checkpoint):
                self._waiting.appendleft(job)
            yield job.name, event

    def _cut_short(self, task: str) -> Events:
        from distributed import KilledWorker

        job, future = self._running.pop(task)
        error = future.exception() if future.status == "error" else None
        if not isinstance(error, KilledWorker):
            cause = repr(error) if error else "it was cancelled"
            advice = "Check that the scheduler and every worker have this version of hetersim."
            yield job.name, Failure(f"the cluster could not run it: {cause}. {advice}")
        elif self._begun and task not in self._begun:
            # Dask blames a worker's death on all its tasks, even those that were only waiting.
            self._waiting.append(job)
        else:
            yield job.name, Failure("each worker that tried it died. Check that they have memory.")


def _serve(order: bytes, queue_name: str, task: str) -> None:
    """Do a job on a worker, as far as its next checkpoint or until nobody waits for it."""
    from distributed import Queue, get_client, get_worker

    def wanted() -> bool:
        state = get_worker().state.tasks.get(task)
        return state is not None and state.state != "cancelled"

    queue = Queue(queue_name, get_client())
    with closing(queue), threadpool_limits(1, user_api="blas"):
        queue.put(pickle.dumps((task, None)))  # it has begun
        for event in events_of(pickle.loads(order)):
            while isinstance(event, Rows) and wanted() and queue.qsize() >= _QUEUED:
                time.sleep(_POLL_S)
            queue.put(pickle.dumps((task, event)))
            if isinstance(event, Checkpoint) or not wanted():
                return
