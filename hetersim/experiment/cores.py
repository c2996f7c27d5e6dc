"""The budget of cores, and how runs share it."""

import math
import os
from dataclasses import replace
from itertools import zip_longest
from pathlib import Path

from hetersim.errors import InputError
from hetersim.experiment.job import Job
from hetersim.scenario.shapes import plugins_of


def core_budget(jobs: int | None) -> int:
    if jobs is None:
        return usable_cores()
    if not hasattr(jobs, "__index__") or jobs < 1:
        raise InputError(f"jobs cannot be {jobs!r}. Give 1 or more, or leave it out for all cores.")
    return int(jobs)


def usable_cores() -> int:
    """The cores that this process may run on, within its container's quota."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    try:
        quota, period = map(int, Path("/sys/fs/cgroup/cpu.max").read_text().split())
    except (OSError, ValueError):
        return cores or 1
    return min(cores or 1, math.ceil(quota / period))


def shared_out(jobs: list[Job], cores: int) -> list[Job]:
    """A core for each run, and no core idle while a last, partial wave of runs ends."""
    extra = len(jobs) % cores
    before, last = jobs[: -extra - cores], jobs[-extra - cores :]
    if len(last) > cores and all(map(_can_move, last)):
        # McNaughton's rule: some runs pause part of the way, and go to the back of the queue.
        # Seven equal runs on two cores then take as long as three and a half, not four.
        pauses = [(place * extra % cores) / cores or None for place in range(cores)]
        return before + [replace(job, pause_at=at) for job, at in zip_longest(last, pauses)]
    threads = [1] * (len(jobs) - extra) + [(cores + place) // extra for place in range(extra)]
    return [replace(job, threads=share) for job, share in zip(jobs, threads, strict=True)]


def _can_move(job: Job) -> bool:
    """A user's part may keep state in its module, which would stay behind."""
    return job.scenario.round.mode == "sync" and not plugins_of(job.scenario)
