"""Generated availability that follows the day, as phones' does.

A phone is available while it charges, locked, on Wi-Fi. FLASH's 710 usable phones show three kinds
of spell: blips of seconds, top-ups of minutes, and charges of hours that mostly begin at night.
While offline, a device begins a spell of kind k at the rate

    keenness × share_k × exp(κ_k cos(2π(hour − peak_k) / 24)) / I₀(κ_k)

and the spell's length is log-normal. Keenness is gamma-distributed over devices, and scaled to
give the online share asked for. `benchmarks/fit_diurnal.py` fits the constants and shows the fit.
"""

from typing import NamedTuple

import numpy as np

from hetersim.arrays import Floats
from hetersim.fleet.readers.units import DAY_S
from hetersim.fleet.segments import Segments, in_order, offsets_of
from hetersim.fleet.traces import Traces, TraceSet
from hetersim.luck import Luck, Purpose
from hetersim.scenario.schema.fleet import Diurnal, Fleet


class Spells(NamedTuple):
    """One entry for each kind of spell."""

    share: Floats
    median_s: Floats
    log_sd: Floats
    peak_hour: Floats
    kappa: Floats


SPELLS = Spells(
    share=np.array([0.378, 0.585, 0.037]),
    median_s=np.array([10.6, 661.0, 20_800.0]),
    log_sd=np.array([1.123, 1.536, 0.5]),
    peak_hour=np.array([17.8, 16.5, 0.68]),
    kappa=np.array([0.66, 0.604, 2.087]),
)
KEENNESS_SHAPE = 0.84

_WARM_UP_S = 2 * DAY_S
"""Simulated before time 0, so that the first night is like any other."""


def diurnal(fleet: Fleet, seed: int) -> TraceSet:
    """Traces of whole days from midnight. Trace `k` lives in time zone `k` mod their number."""
    settings, luck = fleet.diurnal, Luck(seed).of(Purpose.AVAILABILITY, 2)
    keenness = luck.of(0).generator().gamma(KEENNESS_SHAPE, size=settings.traces)
    # The closed form ignores the hour of the day, so its miss is measured and taken off.
    aim = settings.online_share
    first = _simulate(keenness * _scale_for(aim, keenness), settings, luck.of(1))
    aim = float(np.clip(2 * aim - first.means.mean(), aim / 2, (1 + aim) / 2))
    traces = _simulate(keenness * _scale_for(aim, keenness), settings, luck.of(1))
    return TraceSet(np.array([f"phone-{k}" for k in range(settings.traces)], object), (traces,))


def _scale_for(share: float, keenness: Floats) -> float:
    """A device that begins spells of mean length m at the rate r is online rm / (1 + rm)."""
    mean_s = SPELLS.share @ (SPELLS.median_s * np.exp(SPELLS.log_sd**2 / 2))
    low, high = 1e-6, 1e6
    for _ in range(30):
        middle = (low * high) ** 0.5
        online = np.mean(1 - 1 / (1 + middle * keenness))
        low, high = (middle, high) if online < share else (low, middle)
    return float(low / mean_s)


def _simulate(rates: Floats, settings: Diurnal, luck: Luck) -> Traces:
    """All devices at once, by thinning: chances come at the peak rate, and some are taken."""
    generator, span_s = luck.generator(), settings.days * DAY_S
    peaks = SPELLS.share * np.exp(SPELLS.kappa) / np.i0(SPELLS.kappa)
    zones = np.resize(settings.time_zones, len(rates))
    devices, now_s = np.arange(len(rates)), np.full(len(rates), -_WARM_UP_S)
    spells = []
    while len(devices):
        now_s = now_s + generator.exponential(1 / (rates[devices] * peaks.sum()))
        kind = generator.choice(len(peaks), len(devices), p=peaks / peaks.sum())
        angle = (now_s / 3600 + zones[devices] - SPELLS.peak_hour[kind]) * (2 * np.pi / 24)
        taken = generator.random(len(devices)) < np.exp(SPELLS.kappa[kind] * (np.cos(angle) - 1))
        end_s = now_s + taken * SPELLS.median_s[kind] * generator.lognormal(0, SPELLS.log_sd[kind])
        spells.append((devices[taken], now_s[taken], end_s[taken]))
        devices, now_s = devices[end_s < span_s], end_s[end_s < span_s]
    trace, start_s, end_s = map(np.concatenate, zip(*spells, strict=True))
    order = in_order(trace, start_s)
    segments = Segments(
        offsets_of(trace, len(rates)),
        start_s[order].round(),
        end_s[order].round(),
        np.ones(len(trace)),
    )
    return segments.repeated(np.zeros(len(rates)), np.full(len(rates), span_s))
