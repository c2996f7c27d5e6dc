"""Where lanes get their samples: the paper's Gaussian stream, or the rows of a table.

A sample depends on its task's key and its trial alone, so every filter meets the same ones.
"""

from typing import NamedTuple

import numpy as np

from hetersim.arrays import Array, Floats, Ints
from hetersim.jit import inner_kernel, kernel
from hetersim.learning.lms.filter import dot
from hetersim.learning.lms.lanes import LANES, Lanes, astype, load, repeated, store, view
from hetersim.learning.lms.normals import draw_normals, random_bits
from hetersim.luck import uniform

KEY_LOW, KEY_HIGH, DEVICE = range(3)
"""The rows of `who`, a uint32 array that says whose task each lane belongs to."""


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


@inner_kernel
def _within(limits: tuple[float, float], bits: Lanes) -> Lanes:
    share = astype(view(bits, np.int32), np.float32) * 2.0**-32 + 0.5
    return limits[0] + share * (limits[1] - limits[0])


@inner_kernel
def _variances(stream: Stream, devices: Lanes, trials: Lanes) -> tuple[Lanes, Lanes]:
    """Of input, and of noise before its trial's scale."""
    device_key = random_bits(devices + stream.key, repeated(stream.key >> 32, devices))
    place = 2 * trials + stream.key
    return (
        _within(stream.input_range, random_bits(place, device_key)),
        _within(stream.noise_range, random_bits(place + 1, device_key)),
    )


@kernel
def variances_of(stream: Stream, devices: Ints, trials: int) -> Floats:
    """The variances of input and of noise, shaped (2, devices, trials)."""
    variances, count = np.empty((2, len(devices), trials)), len(devices) * trials
    pairs, found = np.empty((2, LANES), np.uint32), np.empty((2, LANES), np.float32)
    for start in range(0, count, LANES):
        used = min(LANES, count - start)
        for lane in range(used):
            pairs[0, lane] = devices[(start + lane) // trials]
            pairs[1, lane] = (start + lane) % trials
        inputs, noises = _variances(stream, load(pairs, 0), load(pairs, 1))
        store(found, 0, inputs)
        store(found, 1, noises)
        for lane in range(used):
            place, trial = (start + lane) // trials, pairs[1, lane]
            variances[0, place, trial] = found[0, lane]
            variances[1, place, trial] = found[1, lane] * stream.noise_scales[trial]
    return variances


@inner_kernel
def draw_stream(
    stream: Stream, who: Array, trials: Array, targets: Array, normals: Array, y: Array
) -> None:
    """Fill `y`, and `normals` with two rows of noise and then the inputs.

    `trials` has each lane's trial, and under it the bits of that trial's noise scale.
    """
    inputs, noises = _variances(stream, load(who, DEVICE), load(trials, 0))
    noises *= view(load(trials, 1), np.float32)
    share = 0.5 if len(y) == 2 else 1.0  # I and Q have half the power each
    start = load(who, KEY_LOW) + load(trials, 0) * (len(normals) // 2)
    draw_normals(start, load(who, KEY_HIGH), noises * share, inputs * share, normals)
    dot(targets, normals[2:], y)
    for part in range(len(y)):
        store(y, part, load(y, part) + load(normals, part))


@inner_kernel
def draw_rows(rows: Rows, who: Array, trials: Array, x: Array, y: Array) -> None:
    """Give each lane one of its device's rows, at random."""
    for lane in range(LANES):
        key = np.int64(who[KEY_HIGH, lane]) << 32 | who[KEY_LOW, lane]
        first, end = rows.offsets[who[DEVICE, lane]], rows.offsets[who[DEVICE, lane] + 1]
        row = np.uint64(first + int(uniform(key, int(trials[0, lane])) * (end - first)))
        y[0, lane] = rows.y[row]
        for tap in range(len(x)):
            x[tap, lane] = rows.x[row, tap]
