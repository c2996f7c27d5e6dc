"""How long a round's tasks are allowed."""

from dataclasses import dataclass

import numpy as np

from hetersim.fleet.traces import SECOND_US
from hetersim.policies.reports import Reports

_ROUNDS, _FEWEST_TASKS = 10, 200
"""What "recent" means."""
_GROWTH = 1.25


@dataclass
class FixedDeadline:
    allowed_us: int


class QuantileDeadline:
    """Follows a quantile of recent times, by Kaplan-Meier.

    Arrivals all lie within the deadline, so their own quantile would shrink it for ever. A silent
    task therefore counts as longer than it ran, and one cut short as longer than the deadline.
    While such tasks hide the quantile, the deadline grows.
    """

    def __init__(self, quantile: float, longest_us: int, cohort: int) -> None:
        self.allowed_us = self._longest_us = longest_us
        self._quantile, self._kept = quantile, max(_ROUNDS * cohort, _FEWEST_TASKS)
        self._recent = np.zeros(0, np.int64)
        """Twice each task's microseconds, plus one if it was unfinished by then."""

    def observe(self, reports: Reports) -> None:
        if len(reports) == 0:
            return
        times = np.rint(reports.elapsed_s * SECOND_US).astype(np.int64)
        times[reports.arrived & ~reports.whole] = self.allowed_us
        times = 2 * times + ~reports.whole
        self._recent = np.concatenate((self._recent, times))[-self._kept :]
        ordered = np.sort(self._recent)
        hazard = (1 - (ordered & 1)) / np.arange(len(ordered), 0, -1)
        reached = 1 - np.cumprod(1 - hazard) >= self._quantile - 1e-9
        grown_us = int(_GROWTH * self.allowed_us) + 1
        wanted_us = int(ordered[reached.argmax()] >> 1) if reached[-1] else grown_us
        self.allowed_us = min(max(wanted_us, 1), self._longest_us)
