"""The shortest deadline at which a setting meets a goal, found in timing-only runs."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from hetersim.experiment.pilot import RoundsSink, by_class, changed, pilot
from hetersim.scenario.schema import Scenario

_TOLERANCE = 1.02
_MARGIN = 0.1
"""The search leaves this share of the allowed misses unused, so that other seeds meet the goal."""


@dataclass(frozen=True)
class Goal:
    aggregated: float
    """The least share of each class's tasks whose updates are aggregated."""
    commit_rate: float
    max_deadline_s: float


@dataclass(frozen=True)
class Option:
    """A setting, and what timing-only runs of it gave."""

    precision: dict[str, Any]
    over_selection: float
    deadline_s: float
    meets_goal: bool
    metrics: dict[str, float] = field(repr=False)

    @property
    def aggregated(self) -> dict[str, float]:
        """By class."""
        return by_class(self.metrics, "aggregated_rate")

    @property
    def worst_aggregated(self) -> float:
        return min(self.aggregated.values(), default=0.0)

    @property
    def commit_rate(self) -> float:
        return self.metrics["commit_rate"]

    @property
    def mean_bits(self) -> float:
        return self.metrics.get("mean_bits", math.nan)

    @property
    def round_s(self) -> float:
        """A round's mean length, with its selection window."""
        return self.metrics["time_s"] / self.metrics["rounds"]

    @property
    def round_energy_j(self) -> float:
        return self.metrics["energy_j"] / self.metrics["rounds"]

    def reaches(self, goal: Goal, margin: float = 0.0) -> bool:
        wanted = (goal.aggregated, goal.commit_rate)
        pairs = zip((self.worst_aggregated, self.commit_rate), wanted, strict=True)
        return all(got >= least + margin * (1 - least) * (least > 0) for got, least in pairs)


@dataclass(frozen=True)
class Search:
    scenario: Scenario
    goal: Goal
    rounds: int
    seeds: Sequence[int]

    def measure(
        self,
        precision: Mapping[str, Any],
        over_selection: float,
        deadline_s: float,
        sink: RoundsSink | None = None,
    ) -> Option:
        timing = {"deadline_s": deadline_s, "over_selection": over_selection}
        scenario = changed(self.scenario, round=timing, precision=precision)
        metrics = pilot(scenario, self.rounds, self.seeds, sink)
        option = Option(dict(precision), over_selection, deadline_s, False, metrics)
        return Option(
            dict(precision), over_selection, deadline_s, option.reaches(self.goal), metrics
        )

    def ample_deadline(self, precision: Mapping[str, Any]) -> float:
        """A deadline beyond which waiting gains nothing: twice the longest round with none."""
        self.measure(precision, 1.0, math.inf, sink := RoundsSink())
        longest_s = float((sink.column("end_s") - sink.column("start_s")).max())
        ample_s = rounded(2 * max(longest_s - self.scenario.round.selection_window_s, 1e-3))
        return min(ample_s, self.goal.max_deadline_s)

    def shortest(
        self, precision: Mapping[str, Any], over_selection: float, guess_s: float, longest_s: float
    ) -> Option:
        """Stride from the guess until the answer is bracketed, then halve the bracket.

        If no deadline up to `longest_s` will do, the option for that one is given.
        """
        met: Option | None = None
        missed_s, deadline_s, stride = 0.0, min(guess_s, longest_s), 1.15
        while met is None or met.deadline_s > max(_TOLERANCE * missed_s, 1e-6):
            option = self.measure(precision, over_selection, deadline_s)
            if option.reaches(self.goal, _MARGIN):
                met = option
            elif deadline_s >= longest_s:
                return option
            else:
                missed_s = deadline_s
            if met is None:
                deadline_s = min(rounded(deadline_s * stride), longest_s)
            else:
                between_s = math.sqrt(missed_s * met.deadline_s)
                deadline_s = rounded(between_s or met.deadline_s / stride)
            stride = min(stride * stride, 16)
        return met


def rounded(seconds: float) -> float:
    """To three figures, which is finer than the search's tolerance."""
    return float(f"{seconds:.3g}")
