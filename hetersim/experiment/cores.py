"""The budget of cores, and how runs share it."""

import math
import os
from dataclasses import replace
from pathlib import Path

from hetersim.errors import InputError
from hetersim.experiment.job import Job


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


def with_threads(jobs: list[Job], cores: int) -> list[Job]:
    """A core for each run. The runs of a last, partial wave share the cores that would be idle."""
    last = len(jobs) % cores
    shares = [1] * (len(jobs) - last) + [(cores + place) // last for place in range(last)]
    return [replace(job, threads=share) for job, share in zip(jobs, shares, strict=True)]
