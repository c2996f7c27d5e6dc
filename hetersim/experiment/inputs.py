"""Everything that a run reads, loaded and checked before anything runs."""

from dataclasses import dataclass

import numpy as np

from hetersim.arrays import Floats
from hetersim.data.dataset import Dataset
from hetersim.data.identity import data_identity
from hetersim.data.load import load_data
from hetersim.experiment.combinations import check_combination
from hetersim.files.memo import remembered
from hetersim.fleet.build import Depot, read_depot
from hetersim.fleet.workload import Workload
from hetersim.learning.learner import Blueprint
from hetersim.learning.models import describe
from hetersim.protocol.rules import Rules
from hetersim.scenario.schema import Scenario


@dataclass(frozen=True)
class Inputs:
    timing_only: bool
    data: Dataset
    blueprint: Blueprint
    depot: Depot
    rules: Rules
    traits: Floats | None
    """What sets each client's data apart, where device class goes with it."""
    notes: tuple[str, ...]


def prepare(scenario: Scenario, timing_only: bool) -> Inputs:
    """Load a scenario's inputs, or raise `InputError`. Files are read once in each process."""
    timing_only = timing_only or scenario.model.kind == "sized"
    data = _data(scenario, timing_only)
    blueprint = describe(scenario, data, timing_only)
    rules = Rules.of(scenario.round, data.clients, int(np.count_nonzero(data.sizes)))
    depot = read_depot(scenario, _workload(scenario, blueprint), data.sizes, data.names)
    notes = data.notes + blueprint.notes + depot.notes
    notes += check_combination(scenario, data, depot.population.classes, timing_only)
    return Inputs(timing_only, data, blueprint, depot, rules, _traits(scenario, data), notes)


def _data(scenario: Scenario, timing_only: bool) -> Dataset:
    kind = scenario.model.kind
    settings = {
        "data": scenario.data.model_dump(),
        "content": data_identity(scenario),
        "model": kind if isinstance(kind, str) else None,
        "timing_only": timing_only,
    }
    return remembered(settings, lambda: load_data(scenario, timing_only), Dataset)


def _traits(scenario: Scenario, data: Dataset) -> Floats | None:
    if scenario.fleet.skew == 0:
        return None
    from hetersim.data.traits import client_traits

    # A timing-only run must meet the same fleet, so it reads the examples too, if there are any.
    has_examples = data.shape is not None
    return client_traits(_data(scenario, timing_only=False) if has_examples else data)


def _workload(scenario: Scenario, blueprint: Blueprint) -> Workload:
    training, stages = scenario.training, scenario.precision.stages
    return Workload(
        payload_bytes=np.array([blueprint.layout.payload_bytes(bits) for bits in range(33)]),
        batch_size=blueprint.task_samples or training.batch_size,
        epochs=training.epochs,
        stages=("download" in stages, "compute" in stages, "upload" in stages),
        max_samples=blueprint.task_samples or training.max_samples,
        measured_as=blueprint.measured_as,
        multiply_adds=blueprint.multiply_adds,
        conversions=blueprint.conversions,
    )
