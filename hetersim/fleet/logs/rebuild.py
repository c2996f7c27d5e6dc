"""From logged stage times to each device's batch time, link rates and chance of dropping out.

A task that did not finish was cut in its last stage, whose time is then a lower bound. Leaving
such tasks out would keep only the fast ones, and flatter every longer deadline.
"""

from dataclasses import replace

import numpy as np
from threadpoolctl import threadpool_limits

from hetersim.arrays import Array, Bools, Floats, Ints
from hetersim.files.memo import remembered
from hetersim.fleet.classes import device_class, known_classes
from hetersim.fleet.devices import DeviceTable
from hetersim.fleet.logs.censored import Observations, fit_devices
from hetersim.fleet.logs.log import LATE, OFFLINE, ON_TIME, STAGES, TaskLog, read_log
from hetersim.fleet.names import coded
from hetersim.fleet.readers.sources import files_of
from hetersim.fleet.workload import Workload
from hetersim.scenario.schema import Scenario
from hetersim.scenario.schema.fleet import DeviceFile
from hetersim.widths import COMPUTE, DOWNLOAD, UPLOAD

_TICK_S = 1e-6
_ENOUGH_TASKS = 5
_FEWEST_BYTES = 50
"""A cut transfer that had moved this many bytes shows its rate."""


def rebuild_fleet(file: DeviceFile, scenario: Scenario, workload: Workload) -> DeviceTable:
    """Variants that differ in their deadline or their widths share one fit."""
    settings = file.model_dump() | {
        "files": files_of(file),
        "workload": workload,
        "speedups": (scenario.precision.speedup, scenario.fleet.profiles),
        "availability": scenario.fleet.availability,
    }
    return remembered(settings, lambda: _rebuilt(file, scenario, workload), TaskLog)


def _rebuilt(file: DeviceFile, scenario: Scenario, workload: Workload) -> DeviceTable:
    log = _with_blanks_bounded(read_log(file, known_classes(scenario)), file.deadline_s)
    class_names, class_of = coded(log.classes)
    speedups = np.array([device_class(name, scenario, workload).speedup for name in class_names])
    bits = np.where(workload.stages, log.bits[:, None], 32)
    batches = workload.batches(log.samples) / speedups[class_of[log.device], bits[:, COMPUTE]]
    stages = (
        _rates(log, DOWNLOAD, workload.payload_bytes[bits[:, DOWNLOAD]]),
        _batch_times(log, batches),
        _rates(log, UPLOAD, workload.payload_bytes[bits[:, UPLOAD]]),
    )
    # The products are small, and their last digits must not depend on the number of threads.
    with threadpool_limits(1):
        down, batch, up = (
            _by_class(seen, class_of, stage != COMPUTE) for stage, seen in enumerate(stages)
        )
    up = np.where(np.isnan(up), down, up)
    explained = scenario.fleet.availability != "always"
    return DeviceTable(
        log.names,
        log.classes,
        batch_s=batch[0],
        batch_sd_s=batch[1],
        down_mbps=None if np.isnan(down).any() else down[0],
        down_sd_mbps=down[1],
        up_mbps=up[0],
        up_sd_mbps=up[1],
        failure_rate=None if explained else _failure_rates(log, class_of),
        notes=_notes(log, stages, file, explained),
        samples=(np.bincount(log.device, log.samples) // np.bincount(log.device)).astype(np.int64),
    )


def _cut_stage(log: TaskLog) -> Ints:
    """The stage in which each task was stopped: 3 if it finished, and −1 if it never began."""
    begun = np.where(log.seconds > 0, np.arange(len(STAGES)), -1).max(axis=1)
    return np.where(log.outcome == ON_TIME, len(STAGES), begun)


def _with_blanks_bounded(log: TaskLog, deadline_s: float | None) -> TaskLog:
    """Charge the time up to the deadline that a late task's blanks hide to its longest stage.

    Real servers often log no more of a late task than that it was late.
    """
    finished = log.seconds[log.outcome == ON_TIME]
    if not len(finished) and deadline_s is None:
        return log
    usual_s = np.median(finished, axis=0) if len(finished) else np.eye(len(STAGES))[COMPUTE]
    deadline_s = deadline_s or finished.sum(axis=1).max()
    hidden = np.isnan(log.seconds) | (_cut_stage(log) < 0)[:, None]
    hidden &= np.arange(len(STAGES)) > _cut_stage(log)[:, None]
    longest = np.where(hidden, usual_s, -1).argmax(axis=1)
    left_s = deadline_s - np.nansum(log.seconds, axis=1) - hidden @ usual_s + usual_s[longest]
    rows = np.flatnonzero((log.outcome == LATE) & hidden.any(axis=1) & (left_s > 0.01 * deadline_s))
    seconds = log.seconds.copy()
    seconds[rows] = np.where(hidden[rows], np.nan, seconds[rows])
    seconds[rows, longest[rows]] = left_s[rows]
    return replace(log, seconds=seconds)


def _timed(log: TaskLog, stage: int) -> tuple[Floats, Bools, Bools]:
    """A stage's times, whether each is only a bound, and whether it says anything."""
    cut, seconds = _cut_stage(log), log.seconds[:, stage]
    return np.maximum(seconds, _TICK_S), cut == stage, (cut >= stage) & ~np.isnan(seconds)


def _batch_times(log: TaskLog, batches: Floats) -> Observations:
    seconds, bound, known = _timed(log, COMPUTE)
    return Observations(log.device, seconds / batches, bound, 1).where(known)


def _rates(log: TaskLog, stage: int, payload: Ints) -> Observations:
    """In Mbit/s, from the log's own bytes where it has them, and else from the model's."""
    seconds, bound, known = _timed(log, stage)
    sent = log.sent[:, int(stage == UPLOAD)]
    full = np.zeros(33)
    np.fmax.at(full, log.bits[~bound & known], sent[~bound & known])
    size = np.where(full[log.bits] > 0, full[log.bits], payload)
    measured = np.where(bound, (sent >= _FEWEST_BYTES) & (sent < size), sent > 0)
    mbps = 8e-6 * np.where(measured, sent, size) / seconds
    return Observations(log.device, mbps, bound & ~measured, -1).where(known)


def _by_class(seen: Observations, class_of: Ints, borrows: bool) -> Floats:
    """Each device's mean and standard deviation, NaN where the log says nothing of its class.

    Links hardly depend on the class, so one with no complete transfer `borrows` from all.
    """
    figures = np.full((2, len(class_of)), np.nan)
    for each in range(class_of.max() + 1):
        members = class_of == each
        pool = members
        if borrows and seen.bound[members[seen.device]].all():
            pool = np.ones_like(members)
        own = seen.where(pool[seen.device])
        if len(own.device):
            renumbered = own._replace(device=(pool.cumsum() - 1)[own.device])
            means, cvs = fit_devices(renumbered, int(pool.sum()))
            figures[:, members] = np.array([means, means * cvs])[:, members[pool]]
    return figures


def _failure_rates(log: TaskLog, class_of: Ints) -> Floats:
    """Drop-outs over tasks at risk, shrunk to the class's rate as far as chance explains the gaps.

    A drop-out may come at any point, so a task that was stopped early counts for less.
    """
    stopped = (log.outcome != ON_TIME) & (log.outcome != OFFLINE)
    risk = np.where(stopped, (_cut_stage(log).clip(min=0) + 0.75) / len(STAGES), 1)
    at_risk = np.bincount(log.device, risk)
    drops = np.bincount(log.device, log.outcome == OFFLINE)

    def by_class(values: Array) -> Floats:
        return np.bincount(class_of, values).astype(np.float64)[class_of]

    rate = by_class(drops) / by_class(at_risk)
    # Beta-binomial moments: Var(drops) = n·p(1 − p)·(1 + (n − 1)ρ).
    chance = at_risk * rate * (1 - rate)
    excess = by_class((drops - at_risk * rate) ** 2 - chance)
    rho = (excess / np.maximum(by_class(chance * (at_risk - 1).clip(min=0)), 1e-9)).clip(0, 1)
    trust = at_risk * rho / np.maximum(at_risk * rho + 1 - rho, 1e-9)
    return np.asarray(rate + trust * (drops / at_risk - rate))


def _notes(
    log: TaskLog, stages: tuple[Observations, ...], file: DeviceFile, explained: bool
) -> tuple[str, ...]:
    unfinished = int((log.outcome != ON_TIME).sum())
    notes = [
        f"{file.path}: {len(log.names):,} devices were rebuilt from {len(log.device):,} tasks, of "
        f"which {unfinished:,} did not finish and count as lower bounds."
    ]
    seen = stages[COMPUTE]
    if unseen := sorted(set(log.classes) - set(log.classes[np.unique(seen.device[~seen.bound])])):
        notes.append(
            f"{file.path}: no task of class {', '.join(unseen)} finished computing, so its speed "
            "is a guess: up to twice its longest lower bound. Do not trust longer deadlines."
        )
    finished = np.bincount(log.device, log.outcome == ON_TIME)
    if never := int(((finished == 0) & (np.bincount(log.device) >= _ENOUGH_TASKS)).sum()):
        notes.append(
            f"{file.path}: {never:,} devices finished none of {_ENOUGH_TASKS} or more tasks. How "
            "slow they are is extrapolated, so check longer deadlines against a longer log."
        )
    if explained and (log.outcome == OFFLINE).any():
        notes.append(f"{file.path}: its offline tasks are left to fleet.availability to explain.")
    return tuple(notes)
