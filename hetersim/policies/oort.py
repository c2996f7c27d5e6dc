"""Oort (Lai et al., OSDI 2021): select devices that have much to teach and are not slow."""

import math
from typing import ClassVar

import numpy as np

from hetersim.arrays import Floats, Ints
from hetersim.policies.candidates import Candidates
from hetersim.policies.ledger import Ledger
from hetersim.policies.reports import Reports
from hetersim.policies.view import ServerView

_CLIP = 0.98
_FIRST_EXPLORATION, _DECAY, _LEAST_EXPLORATION = 0.9, 0.95, 0.2
_FIRST_PERCENTILE, _PACER_STEP, _PACER_ROUNDS, _FLAT = 10, 5, 20, 0.1


class Oort:
    needs: ClassVar = {"losses"}

    def __init__(self, poll: float = 20) -> None:
        self.poll = poll
        self.met = Ledger(utility=math.nan, duration_s=0.0, last_round=0.0)
        self.percentile = _FIRST_PERCENTILE
        self._gained = self._gained_before = 0.0

    def select(self, candidates: Candidates, count: int, view: ServerView) -> Ints:
        polled = math.ceil(self.poll * count)
        offset, rounding = view.luck.uniform(np.arange(2))
        best = self._best_met(candidates, count, polled, offset, view.round)
        exploration = max(_FIRST_EXPLORATION * _DECAY ** (view.round - 1), _LEAST_EXPLORATION)
        wanted = max(int(exploration * count + rounding), count - len(best))
        new = self._unmet(candidates, wanted, polled)
        chosen = np.concatenate((best[: count - len(new)], new))
        if len(chosen) < count:  # too few of those polled are online
            others = np.setdiff1d(candidates.draw(count).ids, chosen, assume_unique=True)
            chosen = np.concatenate((chosen, others[: count - len(chosen)]))
        return chosen

    def scores(self, rows: Ints, number: int) -> Floats:
        """(U + √(0.1 ln R / last round)) × min(1, T / t)², with U clipped and scaled to [0, 1]."""
        utility, duration_s = self.met["utility"][rows], self.met["duration_s"][rows]
        low, high = float(utility.min()), _quantile(utility, _CLIP)
        scaled = (np.minimum(utility, high) - low) / ((high - low) or 1.0)
        overdue = np.sqrt(0.1 * math.log(number) / self.met["last_round"][rows])
        preferred_s = _quantile(duration_s, self.percentile / 100)
        scores: Floats = (scaled + overdue) * np.minimum(preferred_s / duration_s, 1.0) ** 2
        return scores

    def observe(self, reports: Reports) -> None:
        """U = samples × √(mean squared loss). A silent device keeps its U, or gets the mean."""
        rows, arrived, met = self.met.enter(reports.ids), reports.arrived, self.met
        utility = reports.samples * np.sqrt(reports.mean_square_loss)
        gained = float(utility[arrived].sum())
        known = met["utility"][rows]
        guess = np.where(np.isnan(known), gained / max(int(arrived.sum()), 1), known)
        met["utility"][rows] = np.where(arrived, utility, guess)
        at_least_s = np.where(arrived, 1e-6, np.maximum(met["duration_s"][rows], 1e-6))
        met["duration_s"][rows] = np.maximum(reports.elapsed_s, at_least_s)
        met["last_round"][rows] = reports.round
        self._pace(reports.round, gained)

    def _pace(self, number: int, gained: float) -> None:
        """Admit slower devices once the utility gained has gone flat."""
        self._gained += gained
        if number % _PACER_ROUNDS == 0:
            if abs(self._gained - self._gained_before) < _FLAT * self._gained_before:
                self.percentile = min(self.percentile + _PACER_STEP, 100)
            self._gained_before, self._gained = self._gained, 0.0

    def _best_met(
        self, candidates: Candidates, count: int, polled: int, offset: float, number: int
    ) -> Ints:
        """The best candidates among all the devices met, or among an even sample of `polled`."""
        stride = max(len(self.met) / polled, 1.0)
        rows: Ints = 1 + (np.arange(min(len(self.met), polled)) * stride + offset * stride).astype(
            int
        )
        rows = rows[candidates.include(self.met.ids[rows])]
        if len(rows) == 0:
            return rows
        scores = self.scores(rows, number)
        contenders = np.flatnonzero(
            scores >= _quantile(scores, max(1 - (count + 1) / len(rows), 0))
        )
        ranked = contenders[np.argsort(-scores[contenders], kind="stable")[:count]]
        best: Ints = self.met.ids[rows[ranked]]
        return best

    def _unmet(self, candidates: Candidates, wanted: int, polled: int) -> Ints:
        asked = 2 * wanted if len(self.met) < candidates.population else 0
        while True:
            pool = candidates.draw(min(asked, polled)).ids
            new: Ints = pool[self.met.find(pool) == 0][:wanted]
            if len(new) == wanted or len(pool) < asked or asked == 0:
                return new
            asked *= 4


def _quantile(values: Floats, share: float) -> float:
    rank = min(int(share * len(values)), len(values) - 1)
    return float(np.partition(values, rank)[rank])
