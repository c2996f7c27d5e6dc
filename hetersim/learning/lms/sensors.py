"""The fleet as the filter sees it: each device's ADC, its samples and its running means."""

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import numpy as np

from hetersim.arrays import Floats, Ints
from hetersim.learning.jobs import Jobs
from hetersim.learning.learner import Params, Setting, Sums
from hetersim.learning.lms import cohort
from hetersim.learning.lms.adc import adc_widths
from hetersim.learning.lms.blueprint import calibrates
from hetersim.learning.lms.compensation import sensor
from hetersim.learning.lms.quantized import new_models, train_quantized
from hetersim.learning.lms.signals import Signals
from hetersim.learning.lms.sources import Rows, Stream
from hetersim.learning.lms.tile import Filter, Tile, line_up, new_tile, trials_at_a_time
from hetersim.widths import FLOAT_BITS


class Setup(NamedTuple):
    """The arguments that every kernel starts with."""

    lms: Filter
    stream: Stream | None
    rows: Rows | None
    tile: Tile


class Sensors:
    """Sorts jobs by their ADC's width, and gives each group to the kernels."""

    def __init__(self, setting: Setting, signals: Signals) -> None:
        scenario = self._scenario = setting.scenario
        self._signals, self._class_of = signals, setting.class_of
        self._class_widths = adc_widths(list(map(scenario.sensing.bits_of, setting.class_names)))
        slots = setting.data.clients * scenario.model.trials if calibrates(scenario) else 0
        self._history = np.zeros((slots, 3))
        self._tile = cache(new_tile)
        self._models = cache(new_models)

    def widths(self, devices: Ints) -> Ints:
        """Of the devices' ADCs, with 0 for unquantized."""
        widths: Ints = self._class_widths[self._class_of[devices]]
        return widths

    def train(self, params: Params, jobs: Jobs, shares: Floats, norms: bool) -> Sums:
        params, shares = np.ascontiguousarray(params, float), np.asarray(shares, float)
        total, squared_norms = np.zeros(params.shape), np.zeros(len(shares))
        whole_weights = self._scenario.precision.upload == "weights"
        kinds = 2 * self.widths(jobs.devices)
        if norms or jobs.bits.min() < FLOAT_BITS:
            kinds += norms | (jobs.bits.min(1) < FLOAT_BITS)
        for kind, these in groups(kinds):
            width, quantized = divmod(kind, 2)
            taken, weights = jobs.take(these), shares[these]
            setup = self.setup(width, "train", len(weights))
            lineup = line_up(taken.devices, taken.keys, weights, setup.tile.trials)
            if quantized:
                models, found = self._models(params.shape[1]), np.zeros(len(weights))
                train_quantized(*setup, params, lineup, total, taken, whole_weights, models, found)
                squared_norms[these] = found
            else:
                cohort.train(*setup, params, lineup, total)
        return Sums(total, squared_norms / len(params) if norms else None)

    def probe(self, params: Params, split: str, devices: Ints, keys: Ints) -> Floats:
        """|e|², |e|⁴ and EMSE of steps that change nothing: each job's means over the trials."""
        params, means = np.ascontiguousarray(params, float), np.empty((3, len(devices)))
        for width, these in groups(self.widths(devices)):
            count = len(devices[these])
            setup = self.setup(width, split, count)
            lineup = line_up(devices[these], keys[these], np.ones(count), setup.tile.trials)
            sums = np.zeros((3, count))
            cohort.probe(*setup, params, lineup, sums)
            means[:, these] = sums / len(params)
        return means

    def setup(self, width: int, split: str, jobs: int) -> Setup:
        """For so many jobs with this ADC."""
        scenario, signals = self._scenario, self._signals
        trials, size = signals.targets.shape
        adc = sensor(width or None, scenario.model.compensation, signals.parts == 2)
        lms = Filter(float(scenario.training.learning_rate), signals.targets, adc, self._history)
        tile = self._tile(size, signals.parts, trials_at_a_time(jobs, trials), width > 0)
        return Setup(lms, *signals.source(split), tile)

    def state(self) -> tuple[Ints, Floats]:
        seen = np.flatnonzero(self._history[:, 0])
        return seen, self._history[seen]

    def restore(self, state: tuple[Ints, Floats]) -> None:
        seen, rows = state
        self._history[seen] = rows


def groups(values: Ints) -> Iterator[tuple[int, Ints | slice]]:
    """Each of the small whole numbers that occur, and where."""
    found = np.bincount(values).nonzero()[0].tolist()
    for value in found:
        yield value, np.flatnonzero(values == value) if len(found) > 1 else slice(None)
