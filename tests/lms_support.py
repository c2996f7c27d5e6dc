"""A slow, literal transcription of the LMS paper, and a way to drive the learner by hand."""

import math

import numpy as np
from scipy.optimize import brentq
from scipy.stats import norm

from hetersim.data.dataset import Dataset
from hetersim.learning.jobs import Jobs
from hetersim.learning.learner import Setting
from hetersim.learning.lms.cohort import probe
from hetersim.learning.lms.learner import LmsLearner, describe
from hetersim.learning.lms.tile import line_up
from hetersim.lms import Adc
from hetersim.luck import Luck

from support import scenario


class PaperDevice:
    """One device of Table I, a scalar at a time."""

    def __init__(self, bits, compensation, complex_signal):
        self.bits, self.compensation, self.complex = bits, compensation, complex_signal
        if bits:
            adc, scale = Adc(bits), math.sqrt(0.5) if complex_signal else 1
            self.tau = scale * np.r_[-np.inf, adc.thresholds, np.inf]
            self.labels, self.distortion = scale * adc.labels, adc.distortion
            self.input_powers, self.target_powers = [1 - adc.distortion], [1 - adc.distortion]

    def quantize(self, value):
        if not self.bits:
            return value
        if isinstance(value, complex):
            return complex(self.quantize(value.real), self.quantize(value.imag))
        (cell,) = np.flatnonzero((self.tau[:-1] < value) & (value <= self.tau[1:]))
        return self.labels[cell]

    def printed_gain(self, variance):
        tails = np.exp(-(self.tau**2) / variance)
        return np.sum(self.labels / math.sqrt(math.pi) * (tails[:-1] - tails[1:])) / variance**0.5

    def exact_gain(self, variance):
        return self.printed_gain(variance if self.complex else 2 * variance)

    def power(self, variance):
        parts = 2 if self.complex else 1
        return parts * np.diff(norm.cdf(self.tau / math.sqrt(variance / parts))) @ self.labels**2

    def beta(self, x, y):
        if not self.bits or self.compensation == "none":
            return 1
        if self.compensation == "qa":
            variance = np.mean(abs(x - x.mean()) ** 2) + self.distortion
            g = self.printed_gain(variance)
            return g**2 * variance / (g**2 * variance + self.distortion)
        self.input_powers.append(np.mean(abs(x) ** 2))
        self.target_powers.append(abs(y) ** 2)
        p_x, p_y = np.mean(self.input_powers), np.mean(self.target_powers)
        of_x, of_y = (
            brentq(lambda v, p=p: self.power(v) - p, 1e-3, 1e3) if self.bits > 1 else 1
            for p in (p_x, p_y)
        )
        return self.exact_gain(of_x) * self.exact_gain(of_y) * of_x / p_x

    def step(self, w, x, y, mu):
        x, y = np.array([self.quantize(value) for value in x]), self.quantize(y)
        beta = self.beta(x, y)
        return w + mu * beta * x * np.conj(y - beta * np.vdot(w, x))


def lms_scenario(bits=None, compensation="qa", trials=1, step=0.05, data=None, **sections):
    return scenario(
        **{
            "data": {"kind": "gaussian"} | (data or {}),
            "model": {"kind": "lms", "compensation": compensation, "trials": trials},
            "training": {"learning_rate": step},
            "sensing": {"adc_bits": bits},
        }
        | sections
    )


def stream_data(settings):
    return Dataset(np.ones(settings.data.clients, np.int64), shape=(settings.data.features,))


def learner_for(settings, data=None, classes=("M",), seed=0):
    """Devices take turns among the classes."""
    data = data or stream_data(settings)
    class_of = np.arange(data.clients) % len(classes)
    blueprint = describe(settings, data, timing_only=False)
    return LmsLearner(Setting(settings, data, blueprint, seed, classes, class_of))


def jobs_for(devices, round_number, bits=(32, 32, 32)):
    devices = np.asarray(devices, np.int64)
    keys = (Luck(round_number).uniform(devices) * 2.0**63).astype(np.int64)
    ones = np.ones_like(devices)
    return Jobs(devices, keys, ones, ones, np.array(np.broadcast_to(bits, (len(devices), 3))))


def drive(learner, rounds, devices=None, params=None, bits=(32, 32, 32)):
    """Plain federated averaging through the given round numbers."""
    devices = range(learner.setting.data.clients) if devices is None else devices
    params = learner.init() if params is None else params
    for number in rounds:
        shares = np.full(len(devices), 1 / len(devices))
        params = params + learner.train(params, jobs_for(devices, number, bits), shares).change
        learner.observe(number, params)
    return params


def as_numbers(rows, parts):
    """Real parts followed by imaginary ones, as real or complex numbers."""
    rows = np.array(rows, float)
    return rows if parts == 1 else rows[: len(rows) // 2] + 1j * rows[len(rows) // 2 :]


def sample_of(learner, device, key, trial):
    """The analog sample that one job meets in one trial: the last that a probe up to it draws."""
    *common, tile = learner._sensors.setup(0, "train", 1)
    lineup = line_up(np.array([device]), np.array([key]), np.ones(1), tile.trials)
    probe(*common, tile, learner.init()[: trial + 1], lineup, np.zeros((3, 1)))
    x, y = (as_numbers(rows[:, trial % tile.trials], len(tile.analog.y)) for rows in tile.analog)
    return x, y[0]
