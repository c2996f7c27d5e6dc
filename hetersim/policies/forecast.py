"""Kernels that tell how a task would go: from a device's recent speeds, or with foresight."""

import math

import numpy as np

from hetersim.arrays import Array, Bools, Floats, Ints
from hetersim.fleet.channel import Channel, holding, integral, place
from hetersim.fleet.costs import FLOOR, draw_luck, set_width
from hetersim.fleet.fleet import Hardware
from hetersim.fleet.stages import ARRIVES, begin
from hetersim.jit import leaf_kernel, simd_kernel
from hetersim.widths import COMPUTE, DOWNLOAD, UPLOAD

_WINDOWS = 4
_SLOWEST = 1e-20
"""The rate of a dead link, so that times stay finite."""


@leaf_kernel
def _lately(
    channel: Channel, device: int, now_us: int, memory_us: int
) -> tuple[float, float, float]:
    """A trace's recent mean, its spread over that time, and its spread from task to task."""
    trace, shift_us = place(channel, device)
    span, window_us = channel.spans[trace], min(memory_us, now_us) // _WINDOWS
    if span.end - span.first == 1 or window_us == 0:
        return holding(channel, trace, shift_us, now_us)[0], 0.0, span.cv
    mean = mean_square = 0.0
    for window in range(_WINDOWS):
        end_us = now_us - window * window_us
        value = integral(channel, trace, shift_us, end_us - window_us, end_us) / window_us
        mean += value / _WINDOWS
        mean_square += value * value / _WINDOWS
    variance = max(mean_square - mean * mean, 0.0) * _WINDOWS / (_WINDOWS - 1)
    return mean, math.sqrt(variance) / mean if mean > 0 else 0.0, span.cv


@leaf_kernel
def recent_speeds(
    hardware: Hardware, devices: Ints, now_us: int, memory_us: int, rates: Floats, cvs: Floats
) -> None:
    """By device and stage: the work a second over the last `memory_us`, and its spread."""
    for index in range(len(devices)):
        kind = hardware.kinds[hardware.kind_of[devices[index]]]
        for stage in range(UPLOAD + 1):
            mean, drift, cv = _lately(hardware.channels[stage], devices[index], now_us, memory_us)
            rates[index, stage] = max(1e6 * kind.rate[stage] * mean, _SLOWEST)
            cvs[index, stage] = math.hypot(max(kind.cv[stage], cv), drift)


@simd_kernel
def on_time_chances(
    work: Floats,
    rates: Floats,
    cvs: Floats,
    limits: Floats,
    normals: Array,
    errors: Array,
    allowed_s: float,
) -> Floats:
    """By device and width: the share of imagined tasks that end within `allowed_s`.

    Imagined task k has the rate × (1 + cv × normals[stage, k]) × errors[stage, k], within the
    stage's limit; for compute, the time has that spread. Those below the floor do not occur.
    """
    count, one, floor = normals.shape[1], np.float32(1), np.float32(FLOOR)
    chances = np.empty(work.shape[:2])
    unit_s, occurs = np.empty((UPLOAD + 1, count), np.float32), np.empty(count, np.float32)
    for device in range(len(work)):
        occurs[:] = one
        for stage in range(UPLOAD + 1):
            usual_s, cv = np.float32(1 / rates[device, stage]), np.float32(cvs[device, stage])
            least_s = np.float32(1 / limits[stage])
            for k in range(count):
                factor = one + cv * normals[stage, k]
                occurs[k] *= np.float32(factor >= floor)
                slowness = factor if stage == COMPUTE else one / max(factor, floor)
                unit_s[stage, k] = max(usual_s * slowness * errors[stage, k], least_s)
        possible = np.float32(0)
        for k in range(count):
            possible += occurs[k]
        for width in range(work.shape[1]):
            down = np.float32(work[device, width, DOWNLOAD])
            batches = np.float32(work[device, width, COMPUTE])
            up = np.float32(work[device, width, UPLOAD])
            on_time, limit_s = np.float32(0), np.float32(allowed_s * (1 + 1e-6))
            for k in range(count):
                taken_s = down * unit_s[0, k] + batches * unit_s[1, k] + up * unit_s[2, k]
                on_time += occurs[k] * np.float32(taken_s <= limit_s)
            chances[device, width] = on_time / possible
    return chances


@leaf_kernel
def rehearse(
    hardware: Hardware,
    scratch: Array,
    number: int,
    devices: Ints,
    bits: Ints,
    work: Floats,
    now_us: int,
    deadline_us: int,
    on_time: Bools,
) -> None:
    """By device and width: whether the task of round `number` would arrive, whole and on time."""
    task = scratch[0]
    for index in range(len(devices)):
        draw_luck(hardware, task, number, devices[index], 0)
        steps = task.steps
        for width in range(bits.shape[1]):
            task.steps = steps
            set_width(hardware, task, bits[index, width])
            for stage in (DOWNLOAD, UPLOAD):
                task.work[stage] = work[index, width, stage]
            begin(hardware, task, now_us, deadline_us)
            on_time[index, width] = task.fate == ARRIVES and task.steps == steps
