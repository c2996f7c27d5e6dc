"""Settings worth trying, and the shortest deadline at which each meets a goal."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from hetersim.experiment.inputs import prepare
from hetersim.experiment.pilot import RoundsSink, by_class, changed, pilot
from hetersim.fleet.classes import DeviceClass
from hetersim.scenario.schema import Scenario
from hetersim.scenario.values import Table

_OVER_SELECTIONS = (1.0, 1.03, 1.1, 1.3, 1.6, 2.0)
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

    def options(self, min_bits: int) -> Iterator[Option]:
        """Over-selection wastes updates, so only as much is tried as the goal leaves room for."""
        goal, inputs = self.goal, prepare(self.scenario, timing_only=True)
        precisions = list(_precisions(inputs.depot.population.classes, min_bits, goal))
        overs = [over for over in _OVER_SELECTIONS if over * goal.aggregated <= 1]
        longest_s = guess_s = self.ample_deadline(precisions[0])
        for precision in precisions:
            for over in overs if inputs.rules.select < inputs.data.clients else overs[:1]:
                option = self.shortest(precision, over, guess_s, longest_s)
                guess_s = option.deadline_s
                yield option
            if precision["policy"] == "deadline" and guess_s < goal.max_deadline_s < math.inf:
                yield self.measure(precision, 1.0, goal.max_deadline_s)  # spends the time on bits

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
        return replace(option, meets_goal=option.reaches(self.goal))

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


def _precisions(classes: Sequence[DeviceClass], min_bits: int, goal: Goal) -> Iterator[Table]:
    """From wide to narrow: one width for all, a ladder by class, and the `deadline` policy."""
    menus = {each.name: [bits for bits in each.widths if bits >= min_bits] for each in classes}
    levels = sorted({bits for menu in menus.values() for bits in menu})
    rise = (len(levels) - 1) / max(len(menus) - 1, 1)
    ladder = [levels[round(step * rise)] for step in range(len(menus))]
    wishes = [[level] * len(menus) for level in reversed(levels)]
    wishes.insert(-1, ladder)
    for widths in dict.fromkeys(tuple(map(_nearest, menus.values(), each)) for each in wishes):
        if len(set(widths)) == 1:
            yield {"policy": "fixed", "bits": widths[0]}
        else:
            yield {"policy": "by-class", "bits": dict(zip(menus, widths, strict=True))}
    if any(len(menu) > 1 for menu in menus.values()):
        # Half of the misses that the goal allows are left for tasks that no width can save.
        confidence = min(max(round((1 + goal.aggregated) / 2, 4), 0.95), 0.995)
        yield {"policy": "deadline", "min_bits": min_bits, "confidence": confidence}


def _nearest(menu: list[int], wish: int) -> int:
    return next((bits for bits in menu if bits >= wish), menu[-1])


def rounded(seconds: float) -> float:
    """To three figures, which is finer than the search's tolerance."""
    return float(f"{seconds:.3g}")
