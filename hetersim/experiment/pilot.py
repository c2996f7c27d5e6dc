"""Short timing-only runs, from which `check` and `plan` learn what a long run would do."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from hetersim.arrays import Array
from hetersim.experiment.inputs import prepare
from hetersim.experiment.simulation import Simulation
from hetersim.files.cells import to_numpy
from hetersim.scenario.schema import Scenario
from hetersim.scenario.schema.rounds import Stop

_FEWEST_ROUNDS = 10
_SMALL_COHORT = 60
"""A round with fewer tasks takes about as long to simulate as one with this many."""


class RoundsSink:
    """Keeps the `rounds` table, and lets the others go."""

    def __init__(self) -> None:
        self._parts: list[pa.Table] = []

    def write(self, table: str, rows: pa.Table) -> None:
        if table == "rounds":
            self._parts.append(rows)

    def column(self, name: str) -> Array:
        return np.concatenate([to_numpy(part[name].chunk(0)) for part in self._parts])


def changed(scenario: Scenario, **sections: Mapping[str, Any]) -> Scenario:
    """A copy with new values, which are not checked, for some keys of some sections."""
    new = {name: getattr(scenario, name).model_copy(update=keys) for name, keys in sections.items()}
    return scenario.model_copy(update=new)


def rounds_for(scenario: Scenario, tasks: int) -> int:
    """The rounds that hold about so many tasks."""
    rules = prepare(scenario, timing_only=True).rules
    cohort = rules.buffer if scenario.round.mode == "buffered" else rules.invited
    return max(tasks // max(cohort, _SMALL_COHORT), _FEWEST_ROUNDS)


def pilot(
    scenario: Scenario, rounds: int, seeds: Sequence[int], sink: RoundsSink | None = None
) -> dict[str, float]:
    """The mean metrics of runs of exactly so many rounds."""
    runs = []
    for seed in seeds:
        short = scenario.model_copy(update={"rounds": rounds, "stop": Stop()})
        simulation = Simulation(short, seed, sink or RoundsSink(), timing_only=True)
        simulation.advance()
        runs.append(simulation.finish().metrics)
    return mean_metrics(runs)


def mean_metrics(runs: Sequence[Mapping[str, float]]) -> dict[str, float]:
    """Each metric's mean over the runs in which it is defined."""
    names = dict.fromkeys(name for run in runs for name in run)
    values = {name: [run[name] for run in runs if name in run] for name in names}
    return {name: sum(each) / len(each) for name, each in values.items()}


def by_class(metrics: Mapping[str, float], metric: str) -> dict[str, float]:
    """A metric's value for each class that had tasks, from the slowest class to the fastest."""
    prefix = f"{metric}/"
    return {name.removeprefix(prefix): metrics[name] for name in metrics if name.startswith(prefix)}
