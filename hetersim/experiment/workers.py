"""Runs on this machine's cores."""

import gc
import multiprocessing
import pickle
import time
from collections import deque
from collections.abc import Callable, Generator
from contextlib import suppress
from dataclasses import replace
from multiprocessing.connection import Connection, wait
from typing import TypeAlias

from threadpoolctl import threadpool_limits

from hetersim.experiment.children import can_fork, start_child
from hetersim.experiment.cores import shared_out
from hetersim.experiment.job import Checkpoint, Event, Failure, Job, Pause, Progress, events_of
from hetersim.results.manifest import Receipt

Events: TypeAlias = Generator[tuple[str, Event], None, None]
"""Events of many runs, each with its run's name. Closing it stops the runs."""
Checkpoints: TypeAlias = Callable[[str], Checkpoint | None]

_WORTH_STARTING_S = 10.0
"""With less work left than this, new interpreters would cost more than they save."""


def run_locally(jobs: list[Job], cores: int, latest: Checkpoints) -> Events:
    """Do the jobs with at most `cores` busy at once, each from its `latest` checkpoint."""
    with threadpool_limits(1, user_api="blas"):
        waiting = deque(jobs)
        # A daemon, such as a worker of someone else's pool, may not start processes.
        if cores == 1 or len(jobs) <= 1 or multiprocessing.current_process().daemon:
            yield from _here(waiting, cores, latest, lambda share: False)
        elif can_fork():
            _warm_up(jobs[0])
        else:
            yield from _here(waiting, cores, latest, _Pace(len(jobs)).is_slow)
        if waiting:
            yield from _in_workers(shared_out(list(waiting), cores), cores, latest)


def _warm_up(job: Job) -> None:
    """A run of one round, thrown away, loads or compiles the kernels once for all the workers."""
    for _ in events_of(replace(job, scenario=job.scenario.model_copy(update={"rounds": 1}))):
        pass


def _here(
    waiting: deque[Job], threads: int, latest: Checkpoints, enough: Callable[[float], bool]
) -> Events:
    """Work in this process until it has had `enough`, given the runs done. The rest wait."""
    total = len(waiting)
    while waiting:
        job = replace(waiting[0], threads=threads, checkpoint=latest(waiting[0].name))
        for event in events_of(job):
            yield job.name, event
            if isinstance(event, Progress) and enough(total - len(waiting) + event.share):
                return
        waiting.popleft()
        if enough(total - len(waiting)):
            return


class _Pace:
    """Judges from the first rounds whether a batch is long enough for new interpreters."""

    def __init__(self, runs: int) -> None:
        self._runs = runs
        self._first: tuple[float, float] | None = None

    def is_slow(self, done: float) -> bool:
        # Timing starts at the first call, which leaves out loading and compiling.
        began, first = self._first = self._first or (time.monotonic(), done)
        if done <= first or self._runs - done <= 1:
            return False
        run_s = (time.monotonic() - began) / (done - first)
        lost_s = done % 1 * run_s
        return (self._runs - done) * run_s > max(_WORTH_STARTING_S, 10 * lost_s)


def _in_workers(jobs: list[Job], cores: int, latest: Checkpoints) -> Events:
    waiting, retried = deque(range(len(jobs))), set[int]()
    busy: dict[object, _Worker] = {}
    started: list[_Worker] = []

    def feed(worker: _Worker) -> None:
        if waiting:
            busy[worker.pipe] = worker
            worker.give(index := waiting.popleft(), latest(jobs[index].name))
        else:
            busy.pop(worker.pipe).process.terminate()

    try:
        while waiting or busy:
            while waiting and len(busy) < cores:
                started.append(_Worker(jobs))
                feed(started[-1])
            for pipe in wait([worker.pipe for worker in busy.values()]):
                worker = busy[pipe]
                index, event = worker.index, worker.receive()
                if isinstance(event, Pause):
                    waiting.append(index)
                if isinstance(event, Pause | Receipt | Failure):
                    feed(worker)
                if event is None:
                    event = busy.pop(pipe).obituary()
                    if index not in retried:
                        retried.add(index)
                        waiting.appendleft(index)
                        continue
                yield jobs[index].name, event
    finally:
        for worker in started:
            worker.stop()


class _Worker:
    """A process that does one job at a time. It writes no results, so it is safe to kill."""

    def __init__(self, jobs: list[Job]) -> None:
        self.index, self._jobs, self._forked = -1, jobs, can_fork()
        inherited = jobs if self._forked else []
        self.process, self.pipe = start_child(_serve, inherited, forked=self._forked)

    def give(self, index: int, checkpoint: Checkpoint | None) -> None:
        self.index = index
        order = index if self._forked else self._jobs[index].packed()
        with suppress(OSError):  # if it has died, `receive` tells
            self.pipe.send((order, checkpoint))

    def receive(self) -> Event | None:
        """The next event, or None if the process has died."""
        try:
            event: Event = self.pipe.recv()
        except (EOFError, OSError):
            return None
        return event

    def obituary(self) -> Failure:
        self.stop()
        return Failure(
            f"its process died twice (status {self.process.exitcode}). "
            "If memory ran out, use fewer --jobs."
        )

    def stop(self) -> None:
        if self.process.is_alive():
            self.process.terminate()
        self.process.join()
        self.pipe.close()


def _serve(pipe: Connection, jobs: list[Job]) -> None:
    gc.freeze()  # collecting what was inherited would copy its pages
    threadpool_limits(1, user_api="blas")
    with suppress(EOFError, OSError):
        while True:
            order, checkpoint = pipe.recv()
            job = jobs[order] if jobs else pickle.loads(order)
            for event in events_of(replace(job, checkpoint=checkpoint)):
                print(end="", flush=True)  # what a user's part printed must not be lost
                pipe.send(event)
