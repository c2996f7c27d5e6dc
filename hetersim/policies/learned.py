"""The `learned` precision policy, which knows nothing of a device but its past tasks.

A task's time is predicted as Σ work × seconds for a unit of work, over its stages. The log of
those seconds is the class's running mean plus the device's own offset. How far real times stray
from the prediction is learned for each class and width by Kaplan-Meier, to which a silent task
says only that it strayed at least so far.
"""

from statistics import NormalDist
from typing import ClassVar

import numpy as np

from hetersim.arrays import Array, Floats, Ints
from hetersim.fleet.costs import FLOAT_BITS
from hetersim.policies.ledger import Ledger
from hetersim.policies.precision import widest
from hetersim.policies.reports import Reports
from hetersim.policies.view import Devices, ServerView

_CLASS_MEMORY, _DEVICE_MEMORY, _STRAY_MEMORY = 200, 8, 2000
"""The tasks that a class's mean, a device's offset and a class's strays remember."""
_BINS, _LEAST_STRAY, _BIN = 100, -1.5, 0.04
"""A stray is ln(real time / predicted time)."""
_PRIOR = NormalDist(0, 0.3)
"""The strays that are expected where none have been seen."""
_BEYOND = np.array([1 - _PRIOR.cdf(_LEAST_STRAY + _BIN * edge) for edge in range(_BINS + 1)])
_PRIOR_HAZARD = 1 - _BEYOND[1:] / np.maximum(_BEYOND[:-1], 1e-15)


class Learned:
    needs: ClassVar = {"deadline"}

    def __init__(self, confidence: float, menu: Ints, work: Floats, overhead_s: float) -> None:
        """`menu` has each class's widths, and `work` each one's work by stage, for one batch."""
        self._confidence, self._work, self._overhead_s = confidence, work, overhead_s
        self._column = np.zeros((len(menu), FLOAT_BITS + 1), np.int64)
        np.put_along_axis(self._column, menu, np.arange(menu.shape[1]), axis=1)
        self._class_mean, self._class_count = np.zeros((len(menu), 3)), np.zeros(len(menu))
        self._devices = Ledger(offset=(0.0, 0.0, 0.0), reports=0.0, doubt=0.0)
        self._strays = np.zeros((2, *menu.shape, _BINS))
        """The tasks that fell silent, and those that arrived, by class, width and bin."""

    def bits(self, devices: Devices, view: ServerView) -> Ints:
        classes, widths = devices.classes, view.widths(devices)
        work = view.work(classes, widths, devices.batches)
        unit_s = self._unit_s(classes, self._devices.find(devices.ids))
        predicted_s = self._overhead_s + np.einsum("dws,ds->dw", work, unit_s)
        columns = self._column[classes[:, None], widths]
        chance = self._ended_by()[classes[:, None], columns, _bins(view.deadline_s / predicted_s)]
        # No width helps a device that drops out, so each is judged against the narrowest.
        needed = np.maximum(self._confidence * chance[:, :1], min(self._confidence, 0.5))
        return widest(widths, (chance >= needed) & (self._class_count[classes, None] > 0))

    def observe(self, reports: Reports) -> None:
        rows, classes = self._devices.enter(reports.ids), reports.classes
        columns = self._column[classes, reports.bits]
        work = self._work[classes, columns]
        work[:, 1] *= reports.batches
        predicted_s = self._overhead_s + np.einsum("ds,ds->d", work, self._unit_s(classes, rows))
        ratios = np.maximum(reports.elapsed_s, 1e-6) / predicted_s
        predictable, arrived = self._class_count[classes] > 0, reports.arrived
        self._count_strays(classes, columns, arrived, ratios, predictable)
        # Silence makes a device at least as slow as it has shown, until its reports say more.
        doubt = self._devices["doubt"]
        shown = np.log(np.maximum(ratios, 1)) * predictable
        doubt[rows] = np.where(arrived, doubt[rows] / 2, doubt[rows] + shown)
        unit_s = np.maximum(reports.stage_s[arrived], 1e-6) / work[arrived]
        self._learn_speeds(classes[arrived], rows[arrived], np.log(unit_s))

    def _unit_s(self, classes: Array, rows: Ints) -> Floats:
        own = self._devices["offset"][rows] + self._devices["doubt"][rows, None]
        unit_s: Floats = np.exp(self._class_mean[classes] + own)
        return unit_s

    def _ended_by(self) -> Floats:
        """By class and width, the chance of a stray below each bin: 1 − Π (1 − hazard)."""
        silent, arrived = self._strays
        at_risk = (silent + arrived)[..., ::-1].cumsum(axis=2)[..., ::-1] - silent
        # Each level leans on the one above it as on one more task: width, class, prior.
        of_class = (arrived.sum(axis=1) + _PRIOR_HAZARD) / (at_risk.sum(axis=1) + 1)
        hazard = (arrived + of_class[:, None]) / (at_risk + 1)
        ended = np.zeros(hazard.shape)
        ended[..., 1:] = 1 - np.cumprod(1 - hazard[..., :-1], axis=2)
        return ended

    def _count_strays(
        self, classes: Array, columns: Ints, arrived: Array, ratios: Floats, weights: Array
    ) -> None:
        tasks = np.bincount(classes, minlength=len(self._class_count))
        self._strays *= np.exp(-tasks / _STRAY_MEMORY)[:, None, None]
        np.add.at(
            self._strays, (arrived.astype(int), classes, columns, _bins(ratios)), 1.0 * weights
        )

    def _learn_speeds(self, classes: Array, rows: Ints, logs: Floats) -> None:
        offset, reports = self._devices["offset"], self._devices["reports"]
        members = classes == np.arange(len(self._class_count))[:, None]
        count = members.sum(axis=1)
        self._class_count = np.minimum(self._class_count, _CLASS_MEMORY) + count
        surprise = logs - offset[rows] - self._class_mean[classes]
        shift = (
            np.einsum("cd,ds->cs", members, surprise) / np.maximum(self._class_count, 1)[:, None]
        )
        self._class_mean += shift
        reports[rows] += 1
        gain = 1 / np.minimum(reports[rows] + 1, _DEVICE_MEMORY)  # the class counts as one report
        offset[rows] += gain[:, None] * (surprise - shift[classes])


def _bins(ratios: Floats) -> Ints:
    bins = (np.log(ratios) - _LEAST_STRAY) / _BIN
    return np.minimum(np.maximum(bins, 0), _BINS - 1).astype(np.int64)
