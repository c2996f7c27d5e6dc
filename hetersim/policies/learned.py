"""The `learned` precision policy, which knows nothing of a device but its past tasks."""

from statistics import NormalDist
from typing import ClassVar

import numpy as np

from hetersim.arrays import Floats, Ints
from hetersim.policies import experience
from hetersim.policies.experience import BIN, BINS, LEAST_STRAY, OWN_COLUMNS, Experience
from hetersim.policies.ledger import Ledger
from hetersim.policies.reports import Reports
from hetersim.policies.tariff import Tariff
from hetersim.policies.view import Devices, ServerView

_PRIOR = NormalDist(0, 0.3)
"""The strays that are expected where none have been seen."""


class Learned:
    needs: ClassVar = {"deadline"}

    def __init__(self, confidence: float, tariff: Tariff, overhead_s: float) -> None:
        classes = np.arange(len(tariff.menu))
        self._met = Ledger(own=(0.0,) * OWN_COLUMNS)
        self._known = Experience(
            menu=tariff.menu,
            work=tariff.work(classes, tariff.menu, batches=np.ones_like(classes)),
            mean=np.zeros((len(classes), 3)),
            reports=np.zeros(len(classes)),
            strays=np.zeros((*tariff.menu.shape, 2, BINS)),
            ample=np.zeros(2),
            prior_hazard=_prior_hazard(),
            overhead_s=float(overhead_s),
            confidence=float(confidence),
        )

    def bits(self, devices: Devices, view: ServerView) -> Ints:
        tasks = self._met.find(devices.ids), devices.classes, devices.batches
        return experience.choose(self._known, self._met["own"], *tasks, view.deadline_s)

    def observe(self, reports: Reports) -> None:
        if len(reports) == 0:
            return
        rows = self._met.enter(reports.ids)
        tasks = self._met["own"], rows, reports.classes, reports.batches, reports.bits
        experience.count_strays(self._known, *tasks, reports.arrived, reports.elapsed_s)
        experience.learn_speeds(self._known, *tasks, reports.arrived, reports.stage_s)


def _prior_hazard() -> Floats:
    beyond = np.array([1 - _PRIOR.cdf(LEAST_STRAY + BIN * edge) for edge in range(BINS + 1)])
    hazard: Floats = 1 - beyond[1:] / np.maximum(beyond[:-1], 1e-15)
    return hazard
