"""Figures that describe traces."""

from typing import NamedTuple

import numpy as np

from hetersim.arrays import Floats, Ints
from hetersim.fleet.traces import SECOND_US, Traces


class Stretches(NamedTuple):
    """Stretches of time in many traces, by trace and then by time."""

    trace: Ints
    start_s: Floats
    length_s: Floats
    values: Floats


def stretches(traces: Traces) -> Stretches:
    """Every step, with how long it holds."""
    spans, steps = traces
    end_us = np.roll(steps["time_us"], -1)
    end_us[spans["end"] - 1] = spans["period_us"]
    return Stretches(
        np.repeat(np.arange(len(spans)), spans["end"] - spans["first"]),
        steps["time_us"] / SECOND_US,
        (end_us - steps["time_us"]) / SECOND_US,
        steps["value"],
    )


def spells(traces: Traces, value: float) -> Stretches:
    """The stretches at one value. One that goes on across its trace's repeat is one stretch."""
    every = stretches(traces)
    first, last = traces.spans["first"], traces.spans["end"] - 1
    chosen = every.values == value
    joined = chosen[first] & chosen[last] & (first != last)
    every.length_s[last[joined]] += every.length_s[first[joined]]
    chosen[first[joined]] = False
    return Stretches(*(column[chosen] for column in every))


def mean_over_time(traces: Traces, edges_s: Floats) -> Floats:
    """The mean of all traces between each two edges, with every trace repeating."""
    return np.diff([areas_until(traces, edge_s).mean() for edge_s in edges_s]) / np.diff(edges_s)


def areas_until(traces: Traces, time_s: Floats | float) -> Floats:
    """Each trace's integral from 0, in its unit times seconds."""
    spans, steps = traces
    repeats, phase_us = np.divmod(np.rint(time_s * SECOND_US).astype(np.int64), spans["period_us"])
    low, high = spans["first"], spans["end"]
    while (high - low > 1).any():  # a bisection in all traces at once
        middle = (low + high) // 2
        passed = steps["time_us"][middle] <= phase_us
        low, high = np.where(passed, middle, low), np.where(passed, high, middle)
    within = steps["area"][low] + steps["value"][low] * (phase_us - steps["time_us"][low])
    return np.asarray((repeats * spans["area"] + within) / SECOND_US)
