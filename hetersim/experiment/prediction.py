"""What one case's runs will do and cost, scaled up from a trial of their first rounds."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from hetersim.arrays import Array
from hetersim.experiment.inputs import prepare
from hetersim.experiment.pace import measure_pace
from hetersim.experiment.pilot import RoundsSink, by_class, changed, mean_metrics, rounds_for
from hetersim.experiment.simulation import Simulation
from hetersim.policies.choose import needs_of, precision_needs, selector_of
from hetersim.protocol.records import RECORD
from hetersim.protocol.server import on_time
from hetersim.results.parts import as_parquet
from hetersim.scenario.schema import Scenario
from hetersim.scenario.study import Case

_TIMED_TASKS, _TRAINED_TASKS = 100_000, 20_000
"""The most in a trial that is timing-only, and in one that trains."""
_AFFORDABLE_S = 5.0
_SAMPLED_ROUNDS = 10


@dataclass(frozen=True)
class Prediction:
    """Of one run of one variant, in one cell of the sweep."""

    variant: str
    cell: dict[str, Any]
    success_rate: float
    success_by_class: dict[str, float]
    commit_rate: float
    too_few_rate: float
    mean_bits: float
    rounds: int
    time_s: float
    """Simulated."""
    run_s: float
    """Real, on one core of this machine."""
    disk_bytes: float
    versions_bytes: float
    """The memory for older models, which buffered mode keeps."""


class _Trial(RoundsSink):
    """Runs of a scenario's first rounds. Rows are encoded, to learn their size and their cost."""

    def __init__(self, scenario: Scenario, seeds: Sequence[int], timing_only: bool) -> None:
        super().__init__()
        self._bytes = 0
        runs, start = [], time.perf_counter()
        for seed in seeds:
            simulation = Simulation(scenario, seed, self, timing_only)
            simulation.advance()
            runs.append(simulation.finish().metrics)
        self.metrics = mean_metrics(runs)
        rounds = len(seeds) * self.metrics["rounds"]
        self.round_s = (time.perf_counter() - start) / rounds
        self.round_bytes = self._bytes / rounds

    def write(self, table: str, rows: pa.Table) -> None:
        super().write(table, rows)
        self._bytes += len(as_parquet(rows))


@dataclass(frozen=True)
class _Learning:
    """What learning adds to a timing-only run."""

    round_s: float = 0.0
    evaluation_s: float = 0.0
    last_evaluation_s: float = 0.0
    versions_bytes: float = 0.0


def predict(case: Case, seeds: Sequence[int], timing_only: bool, notes: list[str]) -> Prediction:
    """Whatever limits the prediction is added to `notes`."""
    scenario = changed(case.scenario, stop={"accuracy": None})
    if case.scenario.stop.accuracy is not None:
        notes.append("stop.accuracy may end a run sooner than predicted.")
    stand_in, caveats = _without_losses(scenario)
    arrived = _sample_of_updates(stand_in, seeds[0])
    trial = _Trial(_first(stand_in, _TIMED_TASKS), seeds, timing_only=True)
    trains = not prepare(scenario, timing_only).timing_only
    learning = _learning(scenario, seeds[0], arrived, trial) if trains else _Learning()
    round_s = trial.round_s + learning.round_s
    if caveats and round_s * (short := _first(scenario, _TRAINED_TASKS)).rounds < _AFFORDABLE_S:
        unscored = changed(short, evaluation={"every": short.rounds, "max_clients": 1})
        trial = _Trial(unscored, seeds[:1], timing_only=False)
        round_s, caveats = trial.round_s, []

    metrics, rounds = trial.metrics, _expected_rounds(scenario, trial.metrics)
    notes += caveats
    if rounds > 1.05 * metrics["rounds"]:
        notes.append("Long runs are predicted from their first rounds.")
    due = rounds // (scenario.evaluation.every or max(scenario.rounds // 100, 1))
    scored = min(due, rounds * metrics["commit_rate"])  # an unchanged model is not scored again
    return Prediction(
        case.variant,
        case.cell,
        success_rate=metrics.get("success_rate", math.nan),
        success_by_class=by_class(metrics, "success_rate"),
        commit_rate=metrics["commit_rate"],
        too_few_rate=metrics["too_few_rate"],
        mean_bits=metrics.get("mean_bits", math.nan),
        rounds=rounds,
        time_s=rounds * metrics["time_s"] / metrics["rounds"],
        run_s=rounds * round_s + scored * learning.evaluation_s + learning.last_evaluation_s,
        disk_bytes=rounds * trial.round_bytes,
        versions_bytes=learning.versions_bytes,
    )


def _without_losses(scenario: Scenario) -> tuple[Scenario, list[str]]:
    """The nearest scenario that a timing-only run can simulate, and how it differs."""
    caveats = []
    if "losses" in needs_of(selector_of(scenario)):
        caveats.append("Where the selector reads losses, the figures are for random selection.")
        scenario = changed(scenario, round={"selector": "random"})
    if "losses" in precision_needs(scenario):
        caveats.append("Where the precision policy reads losses, the figures are for 32 bits.")
        scenario = changed(scenario, precision={"policy": "fixed", "bits": 32})
    return scenario, caveats


def _first(scenario: Scenario, tasks: int) -> Scenario:
    rounds = rounds_for(_without_losses(scenario)[0], tasks)
    return scenario.model_copy(update={"rounds": min(scenario.rounds, rounds)})


def _sample_of_updates(scenario: Scenario, seed: int) -> Array:
    """The records of the first rounds' arrivals. Running those also loads the kernels."""
    simulation, records = Simulation(scenario, seed, RoundsSink(), True), [np.zeros(0, RECORD)]
    while not simulation.done and simulation.round < _SAMPLED_ROUNDS:
        simulation.advance(0)
        records.append(simulation.latest_tasks[on_time(simulation.latest_tasks)])
    return np.concatenate(records)


def _expected_rounds(scenario: Scenario, metrics: dict[str, float]) -> int:
    stop, limits = scenario.stop, [float(scenario.rounds)]
    if stop.commits and metrics["commit_rate"]:
        limits.append(stop.commits / metrics["commit_rate"])
    if stop.time_s and metrics["time_s"]:
        limits.append(stop.time_s / metrics["time_s"] * metrics["rounds"])
    return max(round(min(limits)), 1)


def _learning(scenario: Scenario, seed: int, arrived: Array, trial: _Trial) -> _Learning:
    rules, learning = (
        prepare(scenario, False).rules,
        Simulation(scenario, seed, RoundsSink()).learning,
    )
    assert learning is not None
    cohort, versions = rules.select, 0.0
    if scenario.round.mode == "buffered":
        # Tasks in flight started from about twice as many versions as steps that a task spans.
        versions = min(2 * rules.concurrency / rules.buffer, rules.concurrency)
        cohort = math.ceil(rules.buffer / max(versions, 1))
    pace = measure_pace(scenario, learning, arrived, cohort)
    updates = trial.column("selected").mean() * trial.metrics.get("aggregated_rate", 0)
    return _Learning(
        float(updates * pace.update_s + trial.column("reported").mean() * pace.loss_s),
        pace.evaluation_s,
        pace.last_evaluation_s,
        versions * learning.trainer.params.nbytes,
    )
