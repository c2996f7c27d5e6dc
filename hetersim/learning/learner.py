"""What every learner is given, and what it must give back."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias

from hetersim.arrays import Array, Floats, Ints
from hetersim.data.dataset import Dataset
from hetersim.learning.jobs import Jobs
from hetersim.learning.layout import Layout
from hetersim.scenario.schema import Scenario

Params: TypeAlias = Array
"""A whole model as one flat real array. LMS has a leading axis for its trials."""


class DivergedError(ArithmeticError):
    """The model has blown up. The run ends, and is reported as diverged."""


@dataclass(frozen=True)
class Blueprint:
    """What is known of a model without training it, which is all that timing needs."""

    layout: Layout
    measured_as: str | None = None
    """The row of the class table that holds this model's batch times, if there is one."""
    multiply_adds: float | None = None
    """Of one sample's forward pass. Batch times are estimated from it where none is measured."""
    task_samples: int | None = None
    """Samples a task, where the algorithm fixes it."""
    conversions: int = 0
    """ADC conversions a sample."""
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Setting:
    """The run that a learner is built for."""

    scenario: Scenario
    data: Dataset
    blueprint: Blueprint
    seed: int
    class_names: tuple[str, ...]
    class_of: Array
    """Each device's index into `class_names`."""
    threads: int = 1
    """Cores that the learner may use. Results must not depend on it."""


class Sums(NamedTuple):
    change: Params
    """Σ weight × the change that the server decodes from each upload."""
    squared_norms: Floats | None = None
    """‖change‖² of each job, without buffers, where it was asked for."""


class Losses(NamedTuple):
    """Of each job, over its samples, on the model that it was sent."""

    mean: Floats
    mean_square: Floats


@dataclass(frozen=True)
class Scores:
    """One evaluation of one split."""

    clients: Ints
    """The clients that could be scored: those asked for that have samples in the split."""
    columns: dict[str, Array]
    """Columns of the `clients` table: `samples`, and `accuracy` and `loss` or the like."""
    overall: dict[str, float] = field(default_factory=dict)
    """Columns of the `evals` table that do not follow from `accuracy` and `loss`."""


class Learner(ABC):
    """Trains a cohort and scores a model. It knows no clock and no aggregation rule.

    No method changes the `params` that it is given.
    """

    def __init__(self, setting: Setting) -> None:
        self.setting = setting

    @property
    def splits(self) -> tuple[str, ...]:
        """The splits that can be evaluated."""
        return tuple(self.setting.data.splits)

    @abstractmethod
    def init(self) -> Params:
        """The first model, which depends on the seed alone."""

    @abstractmethod
    def train(self, params: Params, jobs: Jobs, weights: Floats, norms: bool = False) -> Sums:
        """Send `params` to each job, train it, and sum the weighted changes that come back."""

    @abstractmethod
    def losses(self, params: Params, jobs: Jobs) -> Losses:
        """A forward pass over each job's samples."""

    @abstractmethod
    def evaluate(self, params: Params, split: str, clients: Ints, bits: Ints) -> Scores:
        """Score the model on each client, rounded to nearest at that client's width."""

    def observe(self, round_number: int, params: Params) -> None:  # noqa: B027
        """See the model after each round, committed or not. May raise `DivergedError`."""

    def end(self) -> None:  # noqa: B027
        """Learn that the last round is over, and that the next evaluation is the last."""

    def summary(self) -> dict[str, float]:
        """Metrics of the whole run, which replace those of the last evaluation."""
        return {}

    def state(self) -> Any:
        """Whatever a checkpoint must keep, as plain data."""
        return None

    def restore(self, state: Any) -> None:  # noqa: B027
        """Carry on from what `state` gave."""
