"""From stretches of time, as files give them, to traces that start at 0 and repeat."""

from typing import NamedTuple

import numpy as np

from hetersim.arrays import Floats, Ints
from hetersim.fleet.traces import SECOND_US, Traces
from hetersim.jit import kernel


class Segments(NamedTuple):
    """Trace `k` has the rows `offsets[k]:offsets[k + 1]`, by start. Between them its value is 0."""

    offsets: Ints
    start_s: Floats
    end_s: Floats
    values: Floats

    def repeated(self, begin_s: Floats, period_s: Floats, cv: Floats | float = 0.0) -> Traces:
        """Repeat each trace's stretch from `begin_s` to `begin_s + period_s`, in both directions.

        Within that stretch the trace keeps its place on the clock, and so its time of day.
        """
        period_us = np.maximum(np.rint(period_s * SECOND_US), 1).astype(np.int64)
        begin_us = np.rint(begin_s * SECOND_US).astype(np.int64)
        size = 2 * len(self.start_s) + 3 * len(period_us)
        offsets = np.zeros(len(period_us) + 1, np.int64)
        time_us, values = np.empty(size, np.int64), np.empty(size)
        start_s, end_s, levels = (np.ascontiguousarray(column) for column in self[1:])
        _to_steps(
            self.offsets, start_s, end_s, levels, begin_us, period_us, offsets, time_us, values
        )
        used = offsets[-1]
        return Traces.from_steps(offsets, time_us[:used], values[:used], period_us, cv)


def is_in_order(trace: Ints, time_s: Floats) -> bool:
    later, earlier = trace[1:], trace[:-1]
    return bool(((later > earlier) | ((later == earlier) & (time_s[1:] >= time_s[:-1]))).all())


def in_order(trace: Ints, time_s: Floats) -> Ints | slice:
    """An index that sorts rows by trace and then by time. Most files need none."""
    if is_in_order(trace, time_s):
        return slice(None)
    order = np.argsort(time_s)
    place = np.empty_like(order)
    place[order] = np.arange(len(order))
    # One sort of numbers that hold both keys is several times faster than np.lexsort.
    return order.take(np.sort(trace * len(order) + place) % len(order))


def offsets_of(trace: Ints, traces: int) -> Ints:
    """Where each trace's rows begin once they are sorted, and then where the last one's end."""
    return np.concatenate([[0], np.cumsum(np.bincount(trace, minlength=traces))])


@kernel
def _to_steps(
    rows: Ints,
    start_s: Floats,
    end_s: Floats,
    levels: Floats,
    begin_us: Ints,
    period_us: Ints,
    offsets: Ints,
    time_us: Ints,
    values: Floats,
) -> None:
    used = 0
    for trace in range(len(period_us)):
        period = period_us[trace]
        # The stretch is cut where the clock is a multiple of the period; its end comes first.
        cut = -(-begin_us[trace] // period) * period
        time_us[used], values[used] = 0, 0.0
        reached = 0
        for part in range(1 if cut == begin_us[trace] else 2):
            zero = cut - part * period
            low, high = float(begin_us[trace] - zero), float(begin_us[trace] + period - zero)
            for row in range(rows[trace], rows[trace + 1]):
                start = max(np.rint(start_s[row] * SECOND_US) - zero, low, float(reached))
                end = min(np.rint(end_s[row] * SECOND_US) - zero, high, float(period))
                if start < end:
                    used += start > reached
                    time_us[used], values[used] = int(start), levels[row]
                    used, reached = used + 1, int(end)
                    time_us[used], values[used] = reached, 0.0
        used += 1
        offsets[trace + 1] = used
