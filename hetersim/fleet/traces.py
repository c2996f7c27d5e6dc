"""The one in-memory form of every trace: a value that holds in steps and then repeats.

A link's value is its rate in Mbit/s, which is bits per microsecond. Availability is 1 or 0.
A compute trace is a factor on the device's usual speed.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hetersim.arrays import Array, Floats, Ints
from hetersim.jit import kernel

SECOND_US = 1_000_000
DAY_US = 86_400 * SECOND_US

STEP = np.dtype([("time_us", "i8"), ("value", "f8"), ("area", "f8")])
"""`value` holds from `time_us` to the next step; `area` is the trace's integral up to `time_us`."""
SPAN = np.dtype([("first", "i8"), ("end", "i8"), ("period_us", "i8"), ("area", "f8"), ("cv", "f8")])
"""One trace: its steps `first:end`, its period, the integral over one, and a task's spread."""


class Traces(NamedTuple):
    """Many traces, as kernels read them. Build them with `from_steps` or `constant`."""

    spans: Array
    steps: Array

    @staticmethod
    def from_steps(
        offsets: Ints, time_us: Ints, values: Floats, period_us: Ints, cv: Floats | float = 0.0
    ) -> "Traces":
        """Trace `k` has the steps `offsets[k]:offsets[k + 1]` and repeats after `period_us[k]`.

        Its times start at 0 and never fall. Of steps at one time the last holds, steps from the
        period on are cut, and equal neighbours merge. Each task scales the trace by one normal
        draw with mean 1 and standard deviation `cv`.
        """
        spans, steps = np.zeros(len(offsets) - 1, SPAN), np.empty(len(time_us), STEP)
        spans["period_us"], spans["cv"] = period_us, cv
        kept = _fill(
            spans,
            steps,
            np.array(offsets, np.int64),
            np.array(time_us, np.int64),
            np.array(values, np.float64),
        )
        return Traces(spans, steps[:kept])

    @staticmethod
    def constant(values: Floats | float, cv: Floats | float = 0.0) -> "Traces":
        """One unchanging trace for each value."""
        levels = np.atleast_1d(values)
        starts = np.zeros(len(levels), np.int64)
        return Traces.from_steps(np.arange(len(levels) + 1), starts, levels, starts + SECOND_US, cv)

    @property
    def means(self) -> Floats:
        """Each trace's average over time."""
        means: Floats = self.spans["area"] / self.spans["period_us"]
        return means


@dataclass(frozen=True)
class TraceSet:
    """What a reader gives: named traces, in one `Traces`, or two for a link's down and up."""

    names: Array
    channels: tuple[Traces, ...]
    notes: tuple[str, ...] = ()
    """What users should be told once, such as what was skipped."""
    origin_s: float = 0.0
    """The date of time 0 in seconds since 1970, if the file gives dates."""


@kernel
def _fill(spans: Array, steps: Array, offsets: Ints, time_us: Ints, values: Floats) -> int:
    kept = 0
    for trace in range(len(spans)):
        span = spans[trace]
        span.first = kept
        for row in range(offsets[trace], offsets[trace + 1]):
            next_us = time_us[row + 1] if row + 1 < offsets[trace + 1] else span.period_us
            held_us = min(next_us, span.period_us) - time_us[row]
            if held_us <= 0:
                continue
            if kept == span.first or steps[kept - 1].value != values[row]:
                step = steps[kept]
                step.time_us, step.value, step.area = time_us[row], values[row], span.area
                kept += 1
            span.area += values[row] * held_us
        span.end = kept
    return kept
