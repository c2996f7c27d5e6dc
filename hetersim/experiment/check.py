"""`hetersim.check`: what a scenario will do and cost, found in seconds and before a long run."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from threadpoolctl import threadpool_limits

from hetersim.errors import InputError
from hetersim.experiment.batch import prepare_study
from hetersim.experiment.cores import usable_cores
from hetersim.experiment.pace import peak_bytes
from hetersim.experiment.prediction import Prediction, predict
from hetersim.scenario.load import Source, load_study
from hetersim.scenario.study import Study

_SEEDS, _CASES = 2, 24
"""The most that are simulated."""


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
        predictions = tuple(
            predict(case, study.seeds[:_SEEDS], timing_only, notes) for case in cases
        )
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
