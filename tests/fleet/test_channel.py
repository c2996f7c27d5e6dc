"""Integration over a trace, against a sum over every microsecond."""

import numpy as np
import pytest

from hetersim.fleet.channel import NEVER, Channel, holding, integral, reach
from hetersim.fleet.traces import Traces


def channel_of(time_us, values, period_us):
    traces = Traces.from_steps([0, len(values)], time_us, values, [period_us])
    return Channel(*traces, np.zeros(0, np.int32), 1, 0, 0, 0)


@pytest.mark.parametrize("seed", range(10))
def test_queries_in_any_order_agree_with_the_unrolled_trace(seed):
    random = np.random.default_rng(seed)
    time_us = np.append(0, np.sort(random.integers(0, 50, 6)))
    values = np.append(random.integers(0, 3, 6), 1.0)
    channel, shift_us = channel_of(time_us, values, 50), int(random.integers(1000))
    phases = (np.arange(20_000) + shift_us) % 50
    unrolled = values[np.searchsorted(time_us, phases, "right") - 1]
    for start, length in random.integers(1, 300, (40, 2)).tolist():
        value, until = holding(channel, 0, shift_us, start)
        assert until > start
        assert (unrolled[start:until] == value).all()
        area = unrolled[start : start + length].sum()
        assert integral(channel, 0, shift_us, start, start + length) == area
        first = np.searchsorted(np.append(0, np.cumsum(unrolled[start:])), area)
        assert reach(channel, 0, shift_us, start, area) == start + first


def test_what_takes_longer_than_a_lifetime_never_happens():
    assert reach(channel_of([0], [1e-12], 10), 0, 0, 5, 1e9) == NEVER
    assert reach(channel_of([0], [0.0], 10), 0, 0, 5, 1.0) == NEVER
