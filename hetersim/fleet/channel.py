"""Traces as devices meet them: dealt, shifted in time, and integrated.

Every function here is a pure function of time, so the order of queries changes nothing.
"""

from typing import NamedTuple

import numpy as np

from hetersim.arrays import Array, Row
from hetersim.jit import inline_kernel, leaf_kernel
from hetersim.luck import uniform

NEVER = 2**62
HORIZON_US = 2**50
"""35 years. What takes longer never happens."""

_SLACK = 1 - 1e-13  # keeps rounding from pushing an exact finish beyond the outage that follows it


class Channel(NamedTuple):
    """One `Traces`, and how they are dealt."""

    spans: Array
    steps: Array
    trace_of: Array
    """Each device's trace. Where this is empty, it is (`stride` × device + `offset`) mod n."""
    stride: int
    offset: int
    shift_key: int
    shift_unit_us: int
    """Shifts are whole multiples of this, in traces that long. With 0 nothing is shifted."""


@inline_kernel
def place(channel: Channel, device: int) -> tuple[int, int]:
    """A device's trace and shift. Nothing is stored, so a large fleet costs no memory."""
    if len(channel.trace_of):
        trace = int(channel.trace_of[device])
    else:
        trace = (channel.stride * device + channel.offset) % len(channel.spans)
    if channel.shift_unit_us == 0:
        return trace, 0
    draw, period_us = uniform(channel.shift_key, device), channel.spans[trace].period_us
    if 1 < channel.shift_unit_us <= period_us:
        return trace, int(draw * (period_us // channel.shift_unit_us)) * channel.shift_unit_us
    return trace, int(draw * HORIZON_US)  # the same for both directions of a link


@inline_kernel
def _step_at(steps: Array, span: Row, phase_us: int) -> int:
    low: int = span.first
    count = span.end - low
    while count > 1:
        half = count >> 1
        low += half if steps[low + half].time_us <= phase_us else 0
        count -= half
    return low


@leaf_kernel
def holding(channel: Channel, trace: int, shift_us: int, now_us: int) -> tuple[float, int]:
    """The value at `now_us`, and when its step ends."""
    span = channel.spans[trace]
    if span.end - span.first == 1:
        return channel.steps[span.first].value, NEVER
    phase_us = (now_us + shift_us) % span.period_us
    step = _step_at(channel.steps, span, phase_us)
    end_us = channel.steps[step + 1].time_us if step + 1 < span.end else span.period_us
    return channel.steps[step].value, now_us + end_us - phase_us


@inline_kernel
def _area_before(steps: Array, span: Row, phase_us: int) -> float:
    step = steps[_step_at(steps, span, phase_us)]
    area: float = step.area + step.value * (phase_us - step.time_us)
    return area


@leaf_kernel
def integral(channel: Channel, trace: int, shift_us: int, start_us: int, end_us: int) -> float:
    """The area under a device's trace between two times."""
    span = channel.spans[trace]
    phase_us = (start_us + shift_us) % span.period_us
    repeats, last_us = divmod(phase_us + end_us - start_us, span.period_us)
    whole: float = repeats * span.area
    return whole + (
        _area_before(channel.steps, span, last_us) - _area_before(channel.steps, span, phase_us)
    )


@leaf_kernel
def reach(channel: Channel, trace: int, shift_us: int, start_us: int, area: float) -> int:
    """The first time, to the nearest microsecond, by which the integral comes to `area`."""
    span, steps = channel.spans[trace], channel.steps
    if area <= 0:
        return start_us
    if span.area == 0:
        return NEVER
    if span.end - span.first == 1:
        taken_us = area / steps[span.first].value
    else:
        phase_us = (start_us + shift_us) % span.period_us
        target = (_area_before(steps, span, phase_us) + area) * _SLACK
        repeats = np.ceil(target / span.area) - 1
        target = min(target - repeats * span.area, span.area)
        low, count = span.first, span.end - span.first
        while count > 1:  # the last step that begins short of the target
            half = count >> 1
            low += half if steps[low + half].area < target else 0
            count -= half
        within_us = (target - steps[low].area) / steps[low].value if steps[low].value else 0.0
        taken_us = repeats * span.period_us + (steps[low].time_us - phase_us) + within_us
    return start_us + max(int(taken_us + 0.5), 0) if taken_us < HORIZON_US else NEVER
