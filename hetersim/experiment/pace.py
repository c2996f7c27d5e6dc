"""How long this machine takes to train and to evaluate, measured on a small part of the work."""

import math
import sys
import time
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from hetersim.arrays import Array
from hetersim.experiment.learning import Learning
from hetersim.scenario.schema import Scenario
from hetersim.widths import FLOAT_BITS

_ENOUGH_S = 0.25
"""Work is timed in growing parts until one takes this long."""
_BRIEF_S = 0.03
"""Work that is quicker than this is repeated."""


class Pace(NamedTuple):
    update_s: float
    """Training one task."""
    loss_s: float
    """The forward pass that gives a task's loss."""
    evaluation_s: float
    last_evaluation_s: float


def measure_pace(scenario: Scenario, learning: Learning, arrived: Array, cohort: int) -> Pace:
    """`arrived` holds the records of typical updates, which are trained `cohort` at a time."""
    learner, params = learning.trainer.learner, learning.trainer.params
    jobs, clients = learning.jobs(arrived), learner.setting.data.clients
    evaluated = min(scenario.evaluation.max_clients, clients)

    def in_cohorts(work: Callable[[slice], object]) -> float:
        def some(count: int) -> None:
            for first in range(0, count, cohort):
                work(slice(first, min(first + cohort, count)))

        batches = np.cumsum(jobs.steps)
        return _time_of(some, batches) / len(batches) if len(batches) else 0.0

    def train(part: slice) -> None:
        learner.train(params, jobs.take(part), np.ones(part.stop - part.start))

    def evaluating(split: str) -> float:
        sample = np.random.default_rng(0).choice(clients, evaluated, replace=False)

        def some(count: int) -> None:
            learner.evaluate(params, split, np.sort(sample[:count]), np.full(count, FLOAT_BITS))

        return _time_of(some, np.cumsum(learner.setting.data.sizes[sample] + 1))

    split_s = {split: evaluating(split) for split in learner.splits}
    skipped_s = split_s.get("train", 0) if scenario.evaluation.train == "last" else 0
    loss_s = (
        in_cohorts(lambda part: learner.losses(params, jobs.take(part)))
        if learning.reads_losses
        else 0.0
    )
    return Pace(in_cohorts(train), loss_s, sum(split_s.values()) - skipped_s, sum(split_s.values()))


def _time_of(some: Callable[[int], None], sizes: Array) -> float:
    """The time of all the items, given the running total of their sizes."""
    some(1)  # loads or compiles whatever it needs
    count, seconds = 1, 0.0
    while seconds < _ENOUGH_S and (count < len(sizes) or not seconds):
        count = min(4 * count, len(sizes))
        seconds = _seconds(some, count)
    if seconds < _BRIEF_S:
        seconds = min(_seconds(some, count) for _ in range(3))
    return seconds * float(sizes[-1] / sizes[count - 1])


def _seconds(some: Callable[[int], None], count: int) -> float:
    start = time.perf_counter()
    some(count)
    return max(time.perf_counter() - start, 1e-9)


def peak_bytes() -> float:
    """The most memory that this process has held, where the system tells."""
    if sys.platform == "win32":
        return math.nan
    import resource

    unit = 1 if sys.platform == "darwin" else 1024
    return unit * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
