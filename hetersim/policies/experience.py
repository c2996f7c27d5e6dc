"""The kernels of the `learned` policy.

A task's time is predicted as Σ work × seconds for a unit of work, over its stages. The log of
those seconds is the class's running mean plus the device's own offset. A *stray* is
ln(real time / predicted time). The strays of each class and width are learned by Kaplan-Meier, to
which a silent task says only that it strayed at least so far.
"""

import math
from typing import NamedTuple

import numpy as np

from hetersim.arrays import Array, Bools, Floats, Ints
from hetersim.jit import kernel, leaf_kernel
from hetersim.widths import COMPUTE

BINS, LEAST_STRAY, BIN = 100, -1.5, 0.04
OWN_COLUMNS = 5
_REPORTS, _DOUBT = 3, 4
"""A device's row: its offset in each stage, its reports, and what silence has added to its log."""
_SILENT, _ARRIVED = 0, 1
_CLASS_MEMORY, _DEVICE_MEMORY, _STRAY_MEMORY = 200, 8, 2000
"""The tasks that a class's mean, a device's offset and a class's strays remember."""
_UPHEAVAL = 0.1
"""When a class's mean moves this much in a round, its old strays say little."""
_AMPLE = math.log(2.5)
_LATE_ANYWAY, _MOST_DROPS = 0.01, 0.5
"""Tasks with ample time are seldom late, so the rest of their silence is put down to drop-outs."""


class Experience(NamedTuple):
    """The first five are indexed by class first."""

    menu: Ints
    work: Floats
    """By width of the menu and stage, for one batch."""
    mean: Floats
    reports: Floats
    strays: Floats
    """Tasks by width, by whether they arrived, and by bin."""
    ample: Floats
    """Of the fleet's tasks that had ample time, those that fell silent and those that arrived."""
    prior_hazard: Floats
    overhead_s: float
    confidence: float


@leaf_kernel
def _column(menu: Ints, bits: int) -> int:
    column = 0
    while menu[column] < bits:
        column += 1
    return column


@leaf_kernel
def _bin(stray: float) -> int:
    return int(min(max((stray - LEAST_STRAY) / BIN, 0.0), BINS - 1.0))


@leaf_kernel
def _log_predicted(known: Experience, kind: int, own: Floats, column: int, batches: int) -> float:
    seconds = known.overhead_s
    for stage in range(3):
        work = known.work[kind, column, stage] * (batches if stage == COMPUTE else 1)
        seconds += work * math.exp(known.mean[kind, stage] + own[stage])
    stretch: float = own[_DOUBT]
    return math.log(seconds) + stretch


@leaf_kernel
def _drop_rate(known: Experience) -> float:
    silent: float = known.ample[_SILENT] / (known.ample[_SILENT] + known.ample[_ARRIVED] + 10)
    return min(max(silent - _LATE_ANYWAY, 0.0), _MOST_DROPS)


@kernel
def _ended_by(known: Experience) -> Floats:
    """By class and width, the chance of a stray below each bin: 1 − Π (1 − hazard).

    Each hazard leans on the one above it as on one more task: width, then class, then prior.
    """
    classes, widths = known.menu.shape
    ended, at_risk = np.empty((classes, widths, BINS)), np.empty(widths)
    for kind in range(classes):
        strays = known.strays[kind]
        for width in range(widths):
            at_risk[width] = 0
        for edge in range(BINS - 1, -1, -1):
            all_arrived, all_at_risk = known.prior_hazard[edge], 1.0
            for width in range(widths):
                at_risk[width] += strays[width, _ARRIVED, edge]
                all_arrived += strays[width, _ARRIVED, edge]
                all_at_risk += at_risk[width]
            for width in range(widths):
                arrived = strays[width, _ARRIVED, edge] + all_arrived / all_at_risk
                ended[kind, width, edge] = arrived / (at_risk[width] + 1)
                at_risk[width] += strays[width, _SILENT, edge]
        for width in range(widths):
            running = 1.0
            for edge in range(BINS):
                hazard, ended[kind, width, edge] = ended[kind, width, edge], 1 - running
                running *= 1 - hazard
    return ended


@kernel
def choose(
    known: Experience,
    devices: Floats,
    rows: Ints,
    classes: Array,
    batches: Ints,
    deadline_s: float,
) -> Ints:
    """The widest width that is likely to be on time, drop-outs aside, or else the narrowest."""
    ended, bits = _ended_by(known), np.empty(len(rows), np.int64)
    needed = max(known.confidence - _drop_rate(known), known.confidence / 2)
    for index in range(len(rows)):
        kind, own = classes[index], devices[rows[index]]
        bits[index] = known.menu[kind, 0]
        for width in known.menu[kind]:
            column = _column(known.menu[kind], width)
            slack = math.log(deadline_s) - _log_predicted(known, kind, own, column, batches[index])
            if ended[kind, column, _bin(slack)] >= needed and known.reports[kind] > 0:
                bits[index] = width
    return bits


@kernel
def count_strays(
    known: Experience,
    devices: Floats,
    rows: Ints,
    classes: Array,
    batches: Ints,
    bits: Ints,
    arrived: Bools,
    elapsed_s: Floats,
) -> None:
    """Silence also makes a device at least as slow as it has shown, until a report clears it."""
    lateness = (1 - known.confidence) / (1 - known.confidence + _drop_rate(known))
    waited = math.log(max(elapsed_s.max(), 1e-6))
    for index in range(len(rows)):
        kind, own = classes[index], devices[rows[index]]
        if known.reports[kind] > 0:
            column = _column(known.menu[kind], bits[index])
            predicted = _log_predicted(known, kind, own, column, batches[index])
            stray = math.log(max(elapsed_s[index], 1e-6)) - predicted
            heard = _ARRIVED if arrived[index] else _SILENT
            known.strays[kind, column, heard, _bin(stray)] += 1
            known.ample[heard] += waited - predicted >= _AMPLE
            if arrived[index]:
                own[_DOUBT] = max(own[_DOUBT] + min(stray, 0.0), 0.0) / 2
            else:
                own[_DOUBT] += lateness * max(stray, 0.0)


@kernel
def learn_speeds(
    known: Experience,
    devices: Floats,
    rows: Ints,
    classes: Array,
    batches: Ints,
    bits: Ints,
    arrived: Bools,
    stage_s: Floats,
) -> None:
    """Move each class's mean, and then each device's offset, towards what was reported."""
    before, tasks = known.mean.copy(), np.zeros(len(known.menu))
    for index in range(len(rows)):
        kind, own = classes[index], devices[rows[index]]
        tasks[kind] += 1
        if not arrived[index]:
            continue
        known.reports[kind] = min(known.reports[kind] + 1, _CLASS_MEMORY)
        own[_REPORTS] = min(own[_REPORTS] + 1, _DEVICE_MEMORY - 1)
        work = known.work[kind, _column(known.menu[kind], bits[index])]
        for stage in range(3):
            done = work[stage] * (batches[index] if stage == COMPUTE else 1)
            unexplained = math.log(max(stage_s[index, stage], 1e-6) / done) - own[stage]
            known.mean[kind, stage] += (unexplained - known.mean[kind, stage]) / known.reports[kind]
            # The class's mean counts as one report of the device's.
            own[stage] += (unexplained - known.mean[kind, stage]) / (own[_REPORTS] + 1)
    for kind in range(len(tasks)):
        age = tasks[kind] / _STRAY_MEMORY
        for stage in range(3):
            age += ((known.mean[kind, stage] - before[kind, stage]) / _UPHEAVAL) ** 4
        _forget(known.strays[kind].reshape(-1), age)
        _forget(known.ample, age * tasks[kind] / len(rows))


@leaf_kernel
def _forget(counts: Floats, age: float) -> None:
    kept = math.exp(-age)
    for place in range(len(counts)):
        counts[place] = counts[place] * kept if counts[place] > 1e-9 else 0.0
