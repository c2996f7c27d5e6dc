"""What a policy may see: only what a real server could know by now."""

import math
from functools import cache, cached_property
from statistics import NormalDist

import numpy as np

from hetersim.arrays import Array, Floats, Ints
from hetersim.fleet.channel import NEVER
from hetersim.fleet.fleet import Fleet
from hetersim.fleet.traces import SECOND_US
from hetersim.luck import Luck, Purpose
from hetersim.policies.forecast import on_time_chances, recent_speeds
from hetersim.policies.tariff import Tariff
from hetersim.scenario.schema import Scenario

_PROFILE_US = 60 * SECOND_US
"""How far back the rates that a device reports go."""
_IMAGINED = 256
_CHOICES, _PROFILES = 0, 1


class Devices:
    """Some devices, and what they tell the server when they check in."""

    def __init__(self, ids: Ints, fleet: Fleet) -> None:
        self.ids = ids
        self._fleet = fleet

    def __len__(self) -> int:
        return len(self.ids)

    def __getitem__(self, which: Array | slice) -> "Devices":
        return Devices(self.ids[which].reshape(-1), self._fleet)

    @property
    def classes(self) -> Array:
        """Each device's index into `ServerView.class_names`."""
        return self._fleet.class_of[self.ids]

    @property
    def samples(self) -> Ints:
        """The samples that each device's task would use."""
        return self._fleet.hardware.samples[self.ids]

    @property
    def batches(self) -> Ints:
        """The batches that each device's task would train."""
        hardware = self._fleet.hardware
        return hardware.epochs * -(-self.samples // hardware.batch_size)


class ServerView:
    def __init__(
        self, fleet: Fleet, scenario: Scenario, seed: int, tariff: Tariff, cohort: int
    ) -> None:
        self.class_names = fleet.class_names
        self._overhead_s = scenario.fleet.overhead_s
        self.round = self.turn = self.now_us = self.selection_key = 0
        self.allowed_us = NEVER
        self.least_bits: Ints = tariff.menu[:, 0]
        """By class: the narrowest width that the precision policy gives."""
        self._hardware, self._sizes, self._tariff = fleet.hardware, fleet.sizes, tariff
        self._noise = scenario.round.profile_noise
        self._selection, self._policy = map(Luck(seed).of, (Purpose.SELECTION, Purpose.POLICY))
        down, up = scenario.server.down_mbps, scenario.server.up_mbps
        self._fair_rates = 1e6 * np.array([down, math.inf, up]) / cohort

    def begin(self, number: int, allowed_us: int) -> None:
        self.round, self.allowed_us = number, allowed_us
        self.selection_key = self._selection.of(number).key

    @property
    def now_s(self) -> float:
        return self.now_us / SECOND_US

    @property
    def deadline_s(self) -> float:
        """The time that this round's tasks are allowed."""
        return self.allowed_us / SECOND_US if self.allowed_us < NEVER else math.inf

    @property
    def luck(self) -> Luck:
        """Random numbers that depend on the seed and on this selection alone."""
        return self._policy.of(self.round, _CHOICES, self.turn)

    @cached_property
    def cumulative_sizes(self) -> Ints:
        """The running total of the devices' training samples."""
        return np.cumsum(self._sizes, dtype=np.int64)

    def widths(self, devices: Devices) -> Ints:
        """A row for each device: the widths that it supports from `min_bits` up, ascending."""
        return self._tariff.menu[devices.classes]

    def estimated_s(self, devices: Devices, bits: int | Ints | None = None) -> Floats:
        """Each task's time, going by the device's profile. Default: at the narrowest width."""
        bits = self.least_bits[devices.classes] if bits is None else bits
        columns, shape = _as_columns(bits, len(devices))
        rates = np.minimum(self._profiles(devices)[0], self._fair_rates)
        stage_s = self._work(devices, columns) / rates[:, None]
        times: Floats = self._overhead_s + stage_s.sum(axis=2).reshape(shape)
        return times

    def on_time_chance(self, devices: Devices, bits: int | Ints) -> Floats:
        """The chance that each task beats the deadline, going by the device's profile."""
        return self._chances(devices, bits, *self._profiles(devices), self._noise)

    def _work(self, devices: Devices, bits: Ints) -> Floats:
        return self._tariff.work(devices.classes, bits, devices.batches)

    def _profiles(self, devices: Devices) -> tuple[Floats, Floats]:
        """What devices report at check-in: each stage's recent rate, noisily, and its spread."""
        rates, cvs = self._speeds(devices, _PROFILE_US)
        draws = (3 * devices.ids[:, None] + np.arange(3)).ravel()
        errors = self._policy.of(self.round, _PROFILES).normal(draws).reshape(rates.shape)
        return rates * np.exp(self._noise * errors), cvs

    def _speeds(self, devices: Devices, memory_us: int) -> tuple[Floats, Floats]:
        rates, cvs = np.empty((2, len(devices), 3))
        recent_speeds(self._hardware, devices.ids, self.now_us, memory_us, rates, cvs)
        return rates, cvs

    def _chances(
        self, devices: Devices, bits: int | Ints, rates: Floats, cvs: Floats, noise: float
    ) -> Floats:
        columns, shape = _as_columns(bits, len(devices))
        work = self._work(devices, columns)
        allowed_s = self.deadline_s - self._overhead_s
        chances = on_time_chances(work, rates, cvs, self._fair_rates, *_imagined(noise), allowed_s)
        return chances.reshape(shape)


def _as_columns(bits: int | Ints, devices: int) -> tuple[Ints, tuple[int, ...]]:
    """Widths as a row for each device, and the shape that the answer should have."""
    given = np.asarray(bits)
    return (given, given.shape) if given.ndim == 2 else (given.reshape(-1, 1), (devices,))


@cache
def _imagined(noise: float) -> tuple[Array, Array]:
    """A Latin hypercube of normal draws: each stage's luck, and the error in its profile."""
    quantiles = np.array([NormalDist().inv_cdf((k + 0.5) / _IMAGINED) for k in range(_IMAGINED)])
    spread_out = np.sqrt([2, 3, 5, 7, 11, 13])[:, None] * np.arange(1, _IMAGINED + 1) % 1
    normals = quantiles[spread_out.argsort().argsort()]
    return normals[:3].astype(np.float32), np.exp(noise * normals[3:]).astype(np.float32)
