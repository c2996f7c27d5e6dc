"""Made-up link and compute traces, for trying a scenario before there are measurements."""

import numpy as np

from hetersim.arrays import Array, Bools, Floats
from hetersim.fleet.dealing import bundled_links
from hetersim.fleet.traces import SECOND_US, Traces, TraceSet
from hetersim.luck import Luck, Purpose

_FADING_S = 30.0
"""The time in which a link forgets its rate, to 1/e."""
_OUTAGE_S = 15.0
_THROTTLED_S = 120.0
_THROTTLED_SPEEDS = (0.3, 0.8)


def generate_links(
    count: int, steps: int, step_s: float, outage_share: float, seed: int
) -> TraceSet:
    """The `mobile` profiles in turn. Each fades around its mean, with its spread, and cuts out.

    ln(rate) is a first-order autoregression that both directions share.
    """
    generator = Luck(seed).of(Purpose.LINK).generator()
    memory = np.exp(-step_s / _FADING_S)
    fading = generator.standard_normal((count, steps))
    for step in range(1, steps):
        fading[:, step] = memory * fading[:, step - 1] + np.sqrt(1 - memory**2) * fading[:, step]
    out = _spells(generator, fading.shape, outage_share, _OUTAGE_S / step_s)
    out[out.all(axis=1), -1] = False
    channels = []
    for profiles in bundled_links("mobile").channels:
        chosen = np.linspace(0, len(profiles.spans), count, endpoint=False).astype(np.int64)
        log_sd = np.sqrt(np.log1p(profiles.spans["cv"][chosen, None] ** 2))
        rates = profiles.means[chosen, None] * np.exp(log_sd * fading - log_sd**2 / 2)
        channels.append(_traces(np.where(out, 0, rates.round(1).clip(min=0.1)), step_s))
    return TraceSet(_names("link", count), tuple(channels))


def generate_compute(
    count: int, steps: int, step_s: float, slow_share: float, seed: int
) -> TraceSet:
    """The usual speed, with spells of load or throttling that each have a speed of their own."""
    generator = Luck(seed).of(Purpose.SPEED).generator()
    slow = _spells(generator, (count, steps), slow_share, _THROTTLED_S / step_s)
    spell = np.diff(slow, prepend=slow[:, :1]).cumsum(axis=1)
    speeds = generator.uniform(*_THROTTLED_SPEEDS, (count, steps)).round(2)
    speeds = np.where(slow, np.take_along_axis(speeds, spell, axis=1), 1.0)
    return TraceSet(_names("load", count), (_traces(speeds, step_s),))


def _spells(
    generator: np.random.Generator, shape: tuple[int, ...], share: float, mean_steps: float
) -> Bools:
    """A two-state Markov chain that is true for `share` of the steps, `mean_steps` at a time.

    A step draws its state afresh at the chance r, so a spell ends at the chance r(1 − share).
    """
    afresh = generator.random(shape) * mean_steps * (1 - share) < 1
    latest = np.maximum.accumulate(afresh * np.arange(shape[1]), axis=1)
    return np.take_along_axis(generator.random(shape) < share, latest, axis=1)


def _traces(values: Floats, step_s: float) -> Traces:
    count, steps = values.shape
    step_us = round(step_s * SECOND_US)
    return Traces.from_steps(
        steps * np.arange(count + 1),
        np.tile(step_us * np.arange(steps), count),
        values.ravel(),
        np.full(count, steps * step_us),
    )


def _names(stem: str, count: int) -> Array:
    return np.array([f"{stem}-{number}" for number in range(count)], object)
