"""Where lanes get their samples: the paper's Gaussian stream, or the rows of a table.

A sample depends on its task's key and its trial alone, so every filter meets the same ones.
"""

from typing import NamedTuple

import numpy as np

from hetersim.arrays import Array, Floats, Ints
from hetersim.jit import inline_kernel, kernel, simd_leaf_kernel
from hetersim.learning.lms.filter import Samples, dot
from hetersim.learning.lms.normals import draw_normals
from hetersim.luck import Purpose, bits32, fork, uniform

_F = np.float32


class Stream(NamedTuple):
    """y = w*x + v, where each device has its own variances of x and v in each trial."""

    key: int
    input_range: tuple[float, float]
    noise_range: tuple[float, float]
    noise_scales: Array
    """A factor on each trial's noise variances."""


class Rows(NamedTuple):
    """A split of a table. Client `k` has rows `offsets[k]:offsets[k + 1]`."""

    x: Array
    y: Array
    offsets: Ints


class Span(NamedTuple):
    """The jobs and trials in a block of lanes. A job's trials lie side by side."""

    devices: Ints
    keys: Ints
    first_trial: int
    trials: int


class Workspace(NamedTuple):
    """What drawing from a stream needs."""

    keys: Array
    variances: Array
    normals: Array
    """The inputs, with a spare row if their number is odd."""
    noise: Array
    scratch: Array


@inline_kernel
def _within(limits: tuple[float, float], key: int, index: int) -> np.float32:
    centred = _F(np.int32(bits32(key, index))) * _F(2.0**-32)
    return _F(limits[0]) + (centred + _F(0.5)) * _F(limits[1] - limits[0])


@inline_kernel
def _set_variances(
    stream: Stream, device: int, first_trial: int, out: Array, at: int, count: int
) -> None:
    input_key, noise_key = fork(stream.key, 2 * device), fork(stream.key, 2 * device + 1)
    for place in range(count):
        lane, trial = np.uint64(at + place), np.uint64(first_trial + place)
        out[0, lane] = _within(stream.input_range, input_key, trial)
        out[1, lane] = _within(stream.noise_range, noise_key, trial) * stream.noise_scales[trial]


@kernel
def variances_of(stream: Stream, devices: Ints, trials: int) -> Floats:
    """The variances of input and of noise, shaped (2, devices, trials)."""
    variances = np.empty((2, len(devices) * trials), _F)
    for place, device in enumerate(devices):
        _set_variances(stream, device, 0, variances, place * trials, trials)
    return variances.reshape(2, len(devices), trials).astype(np.float64)


@simd_leaf_kernel
def draw_stream(stream: Stream, span: Span, targets: Array, space: Workspace, out: Samples) -> None:
    """Fill `out`, whose `x` is the front of `space.normals`."""
    parts, lanes = out.y.shape
    places = len(space.normals) // 2 + 1
    for job in range(len(span.devices)):
        at = job * span.trials
        _set_variances(
            stream, span.devices[job], span.first_trial, space.variances, at, span.trials
        )
        key = fork(span.keys[job], Purpose.SAMPLES.value)
        for trial in range(span.trials):
            space.keys[0, np.uint64(at + trial)] = key + (span.first_trial + trial) * places
            space.keys[1, np.uint64(at + trial)] = key >> 32
    for lane in range(lanes if parts == 2 else 0):  # I and Q share the power
        space.variances[0, lane] *= _F(0.5)
        space.variances[1, lane] *= _F(0.5)
    draw_normals(space.keys, 0, space.variances[1], space.scratch, space.noise)
    draw_normals(space.keys, 1, space.variances[0], space.scratch, space.normals)
    dot(targets, out.x, out.y)
    for part in range(parts):
        for lane in range(lanes):
            out.y[part, lane] += space.noise[part, lane]


@simd_leaf_kernel
def draw_rows(rows: Rows, span: Span, out: Samples) -> None:
    """Give each job and trial one of its device's rows, at random."""
    for job in range(len(span.devices)):
        first, end = rows.offsets[span.devices[job]], rows.offsets[span.devices[job] + 1]
        key = fork(span.keys[job], Purpose.SAMPLES.value)
        for trial in range(span.trials):
            lane = np.uint64(job * span.trials + trial)
            row = np.uint64(first + int(uniform(key, span.first_trial + trial) * (end - first)))
            out.y[0, lane] = rows.y[row]
            for tap in range(len(out.x)):
                out.x[tap, lane] = rows.x[row, tap]
