"""QA-FedAvg-LMS as a learner. Its parameters have a row for each trial."""

import math
from collections.abc import Iterator
from copy import deepcopy
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from hetersim.arrays import Array, Floats, Ints
from hetersim.learning.jobs import Jobs
from hetersim.learning.layout import FLOAT_BITS
from hetersim.learning.learner import DivergedError, Learner, Losses, Params, Scores, Setting, Sums
from hetersim.learning.lms import cohort
from hetersim.learning.lms.adc import adc_widths
from hetersim.learning.lms.blueprint import calibrates, describe, step_bounds
from hetersim.learning.lms.compensation import sensor
from hetersim.learning.lms.quantized import train_quantized
from hetersim.learning.lms.signals import signals_of
from hetersim.learning.lms.sources import Rows, Stream
from hetersim.learning.lms.tail import Tail
from hetersim.learning.lms.tile import Filter, Lineup, Tile, line_up, new_tile, trials_at_a_time
from hetersim.learning.quantizer import round_nearest
from hetersim.luck import Luck, Purpose

__all__ = ["LmsLearner", "describe"]

_BLOWN_UP = 1000
"""A run has diverged once its MSD is this many times the weights' expected squared norm."""
_DRAWS, _STEADY_DRAWS = 128, 2048
"""The samples, over all trials, from which a device's EMSE is estimated."""
_STEADY_VALUES = 2**28
"""Where the steady state's draws would hold more numbers than this, there are fewer."""
_KEPT_MSDS, _KEPT_STEPS, _KEPT_DEVICES = 10_000, 16, 128


class _Step(NamedTuple):
    """The model after one of the server's steps, and where its updates came from."""

    params: Floats
    reporting: int
    devices: Ints
    """All of them, or an even sample."""


class LmsLearner(Learner):
    """The steady state is the last tenth of the server's steps; failed rounds are no steps."""

    def __init__(self, setting: Setting) -> None:
        super().__init__(setting)
        scenario = setting.scenario
        self._signals = signals_of(scenario, setting.data)
        self._class_widths = adc_widths(list(map(scenario.sensing.bits_of, setting.class_names)))
        slots = setting.data.clients * scenario.model.trials if calibrates(scenario) else 0
        self._history = np.zeros((slots, 3))
        self._new_tile = cache(new_tile)
        self._msds: Tail[float] = Tail(_KEPT_MSDS)
        self._steps: Tail[_Step] = Tail(_KEPT_STEPS)
        self._trained: list[Ints] = []
        self._plain = scenario.aggregation.rule == "fedavg" and scenario.round.mode == "sync"
        self._round = 0
        self._ended = False

    @property
    def splits(self) -> tuple[str, ...]:
        return super().splits or ("test",)

    def init(self) -> Params:
        return np.zeros_like(self._signals.targets)

    def train(self, params: Params, jobs: Jobs, weights: Floats, norms: bool = False) -> Sums:
        params, weights = np.ascontiguousarray(params, float), np.asarray(weights, float)
        total, squared_norms = np.zeros_like(params), np.zeros(len(weights))
        whole_weights = self.setting.scenario.precision.upload == "weights"
        narrow = (jobs.bits < FLOAT_BITS).any(1)
        for kind, these in _groups(2 * self._widths(jobs.devices) + (narrow | norms)):
            width, one_by_one = divmod(kind, 2)
            taken, shares = jobs.take(these), weights[these]
            common = self._kernel_setup(width, "train", params, taken.devices, taken.keys, shares)
            if one_by_one:
                squared_norms[these] = train_quantized(*common, taken, shares, whole_weights, total)
            else:
                cohort.train(*common, total)
        self._trained.append(jobs.devices)
        self._plain &= not narrow.any()
        return Sums(total, squared_norms / len(params) if norms else None)

    def losses(self, params: Params, jobs: Jobs) -> Losses:
        """|ŷ − βw*x̂|² on the sample that each job trains on, averaged over any trials."""
        mean, mean_square, _ = self._probe(params, "train", jobs.devices, jobs.keys)
        return Losses(mean, mean_square)

    def evaluate(self, params: Params, split: str, clients: Ints, bits: Ints) -> Scores:
        """Score the model, or once the run has ended, the models of its steady state."""
        sizes = self._signals.scored(split, clients)
        if sizes:
            scored = sizes["samples"] > 0
            clients, bits, sizes = (
                clients[scored],
                bits[scored],
                {"samples": sizes["samples"][scored]},
            )
        models, draws = [params], _DRAWS
        if self._ended:
            models = [step.params for step in self._steps.items()] or models
            affordable = _STEADY_VALUES // max(1, len(clients) * params.shape[1])
            draws = min(max(affordable, _DRAWS), _STEADY_DRAWS)
        repeats = -(-draws // (len(models) * len(params)))
        errors: dict[str, Floats] = {}
        for place, model in enumerate(models):
            luck = Luck(self.setting.seed).of(Purpose.EVALUATION, self._round, place)
            for width, these in _groups(bits):
                found = self._errors(_rounded(model, width), split, clients[these], luck, repeats)
                for name, values in found.items():
                    errors.setdefault(name, np.zeros(len(clients)))[these] += values / len(models)
        columns = {f"{name}_db": decibels(values) for name, values in errors.items()}
        means = {"msd": self._msd(params)} | {name: each.mean() for name, each in errors.items()}
        overall = {f"{name}_db": float(decibels(value)) for name, value in means.items()}
        return Scores(clients, sizes | columns, overall)

    def observe(self, round_number: int, params: Params) -> None:
        self._round = round_number
        if not self._trained:
            return
        devices, self._trained = np.concatenate(self._trained), []
        msd = self._msd(params)
        if not msd < _BLOWN_UP * self._signals.scale:
            raise DivergedError(f"the MSD reached {decibels(msd):.0f} dB")
        self._msds.add(msd)
        sample = devices[:: -(-len(devices) // _KEPT_DEVICES)].copy()
        self._steps.add(_Step(np.array(params, float), len(devices), sample))

    def end(self) -> None:
        self._ended = True

    def summary(self) -> dict[str, float]:
        scenario = self.setting.scenario
        msds = self._msds.items() or [self._msd(self.init())]
        metrics = {"msd_db": float(decibels(np.mean(msds)))}
        if predicted := self._predicted_msd():
            metrics["msd_theory_db"] = float(decibels(predicted))
        if scenario.aggregation.rule == "fedavg":
            bounds = step_bounds(scenario, self.setting.data, self._signals)._asdict()
            metrics |= {f"step_bound_{name}": mu for name, mu in bounds.items() if mu < math.inf}
        return metrics

    def state(self) -> Any:
        seen = np.flatnonzero(self._history[:, 0])
        return deepcopy(
            (seen, self._history[seen], self._msds, self._steps, self._plain, self._round)
        )

    def restore(self, state: Any) -> None:
        seen, history, self._msds, self._steps, self._plain, self._round = deepcopy(state)
        self._history[seen] = history

    def _widths(self, devices: Ints) -> Ints:
        widths: Ints = self._class_widths[self.setting.class_of[devices]]
        return widths

    def _kernel_setup(
        self, width: int, split: str, params: Params, devices: Ints, keys: Ints, shares: Floats
    ) -> tuple[Filter, Stream | None, Rows | None, Tile, Params, Lineup]:
        """The arguments that every kernel starts with, for jobs whose ADC has this width."""
        scenario, signals = self.setting.scenario, self._signals
        trials, size = signals.targets.shape
        adc = sensor(width or None, scenario.model.compensation, signals.parts == 2)
        lms = Filter(float(scenario.training.learning_rate), signals.targets, adc, self._history)
        tile = self._new_tile(
            size, signals.parts, trials_at_a_time(len(devices), trials), width > 0
        )
        return (
            lms,
            *signals.source(split),
            tile,
            params,
            line_up(devices, keys, shares, tile.trials),
        )

    def _probe(self, params: Params, split: str, devices: Ints, keys: Ints) -> Floats:
        params, means = np.ascontiguousarray(params, float), np.empty((3, len(devices)))
        for width, these in _groups(self._widths(devices)):
            sums = np.zeros((3, len(these)))
            jobs = devices[these], keys[these], np.ones(len(these))
            cohort.probe(*self._kernel_setup(width, split, params, *jobs), sums)
            means[:, these] = sums / len(params)
        return means

    def _errors(
        self, params: Params, split: str, clients: Ints, luck: Luck, repeats: int
    ) -> dict[str, Floats]:
        """Each client's errors. Its `emse` needs steps, which it takes on fresh samples."""
        numbers = (clients[:, None] * _STEADY_DRAWS + np.arange(repeats)).ravel()
        keys = (luck.uniform(numbers) * 2.0**63).astype(np.int64)
        *_, excess = self._probe(params, split, np.repeat(clients, repeats), keys)
        emse = excess.reshape(len(clients), repeats).mean(1)
        return {"emse": emse} | self._signals.errors(params, split, clients)

    def _msd(self, params: Params) -> float:
        deviations = self._signals.targets - params
        return float(np.einsum("ij,ij", deviations, deviations)) / len(params)

    def _predicted_msd(self) -> float | None:
        """Theory for the devices that took part. It covers the plain mean of float updates."""
        steps = self._steps.items()
        if not (self._plain and steps):
            return None
        devices = np.concatenate([step.devices for step in steps])
        widths = [width or None for width in self._widths(devices).tolist()]
        reporting = 1 / float(np.mean([1 / step.reporting for step in steps]))
        step_size = self.setting.scenario.training.learning_rate
        return self._signals.steady_msd(step_size, devices, widths, reporting)


def decibels(power: Any) -> Array:
    """10 log₁₀, with no error counted as the smallest float32 so that means stay finite."""
    levels: Array = 10 * np.log10(np.maximum(power, np.finfo(np.float32).tiny, dtype=float))
    return levels


def _groups(values: Ints) -> Iterator[tuple[int, Ints]]:
    """Each of the small whole numbers that occur, and where."""
    for value in np.flatnonzero(np.bincount(values)).tolist():
        yield value, np.flatnonzero(values == value)


def _rounded(params: Params, bits: int) -> Params:
    if bits >= FLOAT_BITS:
        return params
    rounded = np.empty_like(params)
    for model, out in zip(params, rounded, strict=True):
        round_nearest(model, bits, out)
    return rounded
