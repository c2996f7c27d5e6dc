"""`hetersim.check`: what a scenario will do and cost, found in seconds and before a long run."""

import math
import time
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from threadpoolctl import threadpool_limits

from hetersim.arrays import Array
from hetersim.errors import InputError
from hetersim.experiment.batch import prepare_study
from hetersim.experiment.cores import usable_cores
from hetersim.experiment.inputs import prepare
from hetersim.experiment.pace import measure_pace, peak_bytes
from hetersim.experiment.pilot import RoundsSink, by_class, changed, mean_metrics, rounds_for
from hetersim.experiment.simulation import Simulation
from hetersim.policies.choose import needs_of, precision_needs, selector_of
from hetersim.protocol.records import RECORD
from hetersim.protocol.server import on_time
from hetersim.results.parts import as_parquet
from hetersim.scenario.load import Source, load_study
from hetersim.scenario.schema import Scenario
from hetersim.scenario.study import Case, Study

_TASKS, _SEEDS, _CASES = 100_000, 2, 24
"""The most that is simulated: tasks in a run, seeds of a case, and cases of a study."""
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


@dataclass(frozen=True)
class Forecast:
    name: str
    predictions: tuple[Prediction, ...]
    runs: int
    cores: int
    run_s: float
    """Of all the runs together on those cores, without start-up and the report."""
    memory_bytes: float
    """For each core in use."""
    disk_bytes: float
    notes: tuple[str, ...]


def check(
    scenario: Source, overrides: Mapping[str, Any] | None = None, *, timing_only: bool = False
) -> Forecast:
    """Validate a scenario and its inputs, and predict its success rates, run time and memory.

    The arguments are those of `hetersim.run`. Nothing is written.

    Raises:
        InputError: for bad input.
    """
    study = load_study(scenario, overrides)
    timing_only, notes = _validated(study, timing_only)
    cases = study.cases[:: math.ceil(len(study.cases) / _CASES)]
    if len(cases) < len(study.cases):
        notes.append(f"All {len(study.cases):,} settings are valid; {len(cases)} were simulated.")
    with threadpool_limits(1, user_api="blas"):
        predictions = tuple(_predict(case, study.seeds, timing_only, notes) for case in cases)
    runs = len(study.cases) * len(study.seeds)
    cores, each = min(usable_cores(), runs), runs / len(predictions)
    seconds = [prediction.run_s for prediction in predictions]
    return Forecast(
        study.name,
        predictions,
        runs,
        cores,
        run_s=max(each * sum(seconds) / cores, *seconds),
        memory_bytes=peak_bytes() + max(one.versions_bytes for one in predictions),
        disk_bytes=each * sum(one.disk_bytes for one in predictions),
        notes=tuple(dict.fromkeys(notes)),
    )


def _validated(study: Study, timing_only: bool) -> tuple[bool, list[str]]:
    """A scenario that gives sizes in place of data is checked as the timing-only run it can be."""
    notes, sections = [], [case.scenario.data for case in study.cases]
    sizes_only = any(
        data.kind in ("counts", "leaf") and not getattr(data, "path", None) for data in sections
    )
    if sizes_only and not timing_only and study.cases[0].scenario.model.kind != "sized":
        notes.append("There is no data to train on, so this holds for run --timing-only.")
        try:
            return True, [*prepare_study(study, timing_only=True), *notes]
        except InputError:
            prepare_study(study, timing_only=False)  # says how to get the data
            raise
    return timing_only, list(prepare_study(study, timing_only))


class _SavingSink(RoundsSink):
    """Encodes rows as a real run would, to learn their size and to take as long."""

    size = 0

    def write(self, table: str, rows: pa.Table) -> None:
        super().write(table, rows)
        self.size += len(as_parquet(rows))


def _predict(case: Case, seeds: tuple[int, ...], timing_only: bool, notes: list[str]) -> Prediction:
    scenario, seeds = case.scenario, seeds[:_SEEDS]
    stand_in = _without_learning(scenario, notes)
    stand_in = stand_in.model_copy(
        update={"rounds": min(scenario.rounds, rounds_for(stand_in, _TASKS))}
    )
    arrived = _sample_of_updates(stand_in, seeds[0])
    sink, runs, spent_s = _SavingSink(), [], 0.0
    for seed in seeds:
        start = time.perf_counter()
        simulation = Simulation(stand_in, seed, sink, timing_only=True)
        simulation.advance()
        runs.append(simulation.finish().metrics)
        spent_s += time.perf_counter() - start
    metrics = mean_metrics(runs)
    rounds = _expected_rounds(scenario, metrics)
    scale = rounds / metrics["rounds"]
    if scale > 1.05:
        notes.append("Long runs are predicted from their first rounds.")
    run_s, versions_bytes = scale * spent_s / len(seeds), 0.0
    if not prepare(scenario, timing_only).timing_only:
        learning_s, versions_bytes = _learning(scenario, seeds[0], arrived, sink, metrics, rounds)
        run_s += learning_s
    return Prediction(
        case.variant,
        case.cell,
        success_rate=metrics.get("success_rate", math.nan),
        success_by_class=by_class(metrics, "success_rate"),
        commit_rate=metrics["commit_rate"],
        too_few_rate=metrics["too_few_rate"],
        mean_bits=metrics.get("mean_bits", math.nan),
        rounds=rounds,
        time_s=scale * metrics["time_s"],
        run_s=run_s,
        disk_bytes=scale * sink.size / len(seeds),
        versions_bytes=versions_bytes,
    )


def _without_learning(scenario: Scenario, notes: list[str]) -> Scenario:
    """The nearest scenario that a timing-only run can simulate."""
    if "losses" in needs_of(selector_of(scenario)):
        notes.append("Where the selector reads losses, the rates are those of random selection.")
        scenario = changed(scenario, round={"selector": "random"})
    if "losses" in precision_needs(scenario):
        notes.append("Where the precision policy reads losses, the rates are those at 32 bits.")
        scenario = changed(scenario, precision={"policy": "fixed", "bits": 32})
    if scenario.stop.accuracy is not None:
        notes.append("stop.accuracy may end a run sooner than predicted.")
    return changed(scenario, stop={"accuracy": None})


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


def _learning(
    scenario: Scenario,
    seed: int,
    arrived: Array,
    sink: RoundsSink,
    metrics: dict[str, float],
    rounds: int,
) -> tuple[float, float]:
    """The real seconds that training and evaluating add to a run, and the older models' bytes."""
    rules, simulation = prepare(scenario, False).rules, Simulation(scenario, seed, RoundsSink())
    assert simulation.learning is not None
    cohort, versions = rules.select, 0.0
    if scenario.round.mode == "buffered":
        # Tasks in flight started from about twice as many versions as steps that a task spans.
        versions = min(2 * rules.concurrency / rules.buffer, rules.concurrency)
        cohort = math.ceil(rules.buffer / versions)
    pace = measure_pace(scenario, simulation.learning, arrived, cohort)
    arrivals = rounds * float(sink.column("reported").mean())
    updates = rounds * float(sink.column("selected").mean()) * metrics.get("aggregated_rate", 0)
    due = rounds // (scenario.evaluation.every or max(scenario.rounds // 100, 1))
    evaluations = min(
        due, rounds * metrics["commit_rate"]
    )  # an unchanged model is not scored again
    seconds = updates * pace.update_s + arrivals * pace.loss_s + pace.last_evaluation_s
    seconds += evaluations * pace.evaluation_s
    return seconds, versions * simulation.learning.trainer.params.nbytes
