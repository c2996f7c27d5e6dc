"""QA-FedAvg-LMS as a learner. Its parameters have a row for each trial."""

import math
from copy import deepcopy
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from hetersim.arrays import Floats, Ints
from hetersim.learning.jobs import Jobs
from hetersim.learning.learner import DivergedError, Learner, Losses, Params, Scores, Setting, Sums
from hetersim.learning.lms.blueprint import describe, step_bounds
from hetersim.learning.lms.scoring import DRAWS, Scorer, decibels, steady_draws
from hetersim.learning.lms.sensors import Sensors
from hetersim.learning.lms.signals import signals_of
from hetersim.learning.lms.tail import Tail
from hetersim.luck import Luck, Purpose
from hetersim.widths import FLOAT_BITS

__all__ = ["LmsLearner", "describe"]

_BLOWN_UP = 1000
"""A run has diverged once its MSD is this many times the weights' expected squared norm."""
_KEPT_MSDS, _KEPT_STEPS, _KEPT_DEVICES = 10_000, 16, 128
_THEORY_DEVICES = 512


class _Step(NamedTuple):
    """The model after one of the server's steps, and where its updates came from."""

    params: Floats
    reporting: int
    devices: Ints
    """All of them, or an even sample."""


@dataclass
class _Past:
    msds: Tail[float] = field(default_factory=lambda: Tail(_KEPT_MSDS))
    steps: Tail[_Step] = field(default_factory=lambda: Tail(_KEPT_STEPS))
    all_float: bool = True


class LmsLearner(Learner):
    """The steady state is the last tenth of the server's steps; a failed round is no step."""

    def __init__(self, setting: Setting) -> None:
        super().__init__(setting)
        self._signals = signals_of(setting.scenario, setting.data)
        self._sensors = Sensors(setting, self._signals)
        self._scorer = Scorer(self._sensors, self._signals)
        self._past = _Past()
        self._trained: list[Ints] = []
        self._ended = False

    @property
    def splits(self) -> tuple[str, ...]:
        return super().splits or ("test",)

    def init(self) -> Params:
        return np.zeros_like(self._signals.targets)

    def train(self, params: Params, jobs: Jobs, weights: Floats, norms: bool = False) -> Sums:
        self._trained.append(jobs.devices)
        self._past.all_float &= bool(jobs.bits.min() >= FLOAT_BITS)
        return self._sensors.train(params, jobs, weights, norms)

    def losses(self, params: Params, jobs: Jobs) -> Losses:
        """|ŷ − βw*x̂|² on the sample that each job trains on."""
        mean, mean_square, _ = self._sensors.probe(params, "train", jobs.devices, jobs.keys)
        return Losses(mean, mean_square)

    def evaluate(self, params: Params, split: str, clients: Ints, bits: Ints) -> Scores:
        """Score the model, or once the run has ended, the models of its steady state."""
        columns = {}
        if (samples := self._signals.samples(split, clients)) is not None:
            clients, bits, columns["samples"] = (v[samples > 0] for v in (clients, bits, samples))
        models, draws = [params], DRAWS
        if self._ended:
            models = [step.params for step in self._past.steps.items()] or models
            draws = steady_draws(len(clients), params.shape[1])
        luck = Luck(self.setting.seed).of(Purpose.EVALUATION, self._past.steps.count)
        errors = self._scorer.errors(models, split, clients, bits, draws, luck)
        means = {"msd": self._msd(params)} | {name: each.mean() for name, each in errors.items()}
        return Scores(
            clients,
            columns | {f"{name}_db": decibels(values) for name, values in errors.items()},
            {f"{name}_db": float(decibels(value)) for name, value in means.items()},
        )

    def observe(self, round_number: int, params: Params) -> None:
        if not self._trained:
            return
        devices, self._trained = np.concatenate(self._trained), []
        msd = self._msd(params)
        if not msd < _BLOWN_UP * self._signals.scale:
            raise DivergedError(f"the MSD reached {decibels(msd):.0f} dB")
        self._past.msds.add(msd)
        sample = devices[:: -(-len(devices) // _KEPT_DEVICES)].copy()
        self._past.steps.add(_Step(np.array(params, float), len(devices), sample))

    def end(self) -> None:
        self._ended = True

    def summary(self) -> dict[str, float]:
        scenario = self.setting.scenario
        msds = self._past.msds.items() or [self._msd(self.init())]
        metrics = {"msd_db": float(decibels(np.mean(msds)))}
        if not scenario.aggregation.is_plain_mean:
            return metrics
        if predicted := self._predicted_msd():
            metrics["msd_theory_db"] = float(decibels(predicted))
        bounds = step_bounds(scenario, self.setting.data, self._signals)._asdict()
        return metrics | {f"step_bound_{name}": mu for name, mu in bounds.items() if mu < math.inf}

    def state(self) -> Any:
        return self._sensors.state(), deepcopy(self._past)

    def restore(self, state: Any) -> None:
        self._sensors.restore(state[0])
        self._past = deepcopy(state[1])

    def _msd(self, params: Params) -> float:
        deviations = self._signals.targets - params
        return float(np.einsum("ij,ij", deviations, deviations)) / len(params)

    def _predicted_msd(self) -> float | None:
        """Theory for the devices that took part. It covers fresh, float updates."""
        scenario, steps = self.setting.scenario, self._past.steps.items()
        if not (steps and self._past.all_float and scenario.round.mode == "sync"):
            return None
        devices = np.concatenate([step.devices for step in steps])[-_THEORY_DEVICES:]
        widths = [width or None for width in self._sensors.widths(devices).tolist()]
        reporting = 1 / float(np.mean([1 / step.reporting for step in steps]))
        return self._signals.steady_msd(scenario.training.learning_rate, devices, widths, reporting)
