"""The one quantizer: uniform, per tensor, asymmetric, with zero on the grid.

A tensor's range is widened to hold zero and cut into 2^bits − 1 steps. Three roundings share that
grid: to nearest for forward passes, subtractive dither for downloads, and stochastic for uploads.
Each takes flat float32 or float64 arrays and changes nothing at 32 bits. NaN stays NaN.
Loops are several times faster where `out` is not `values`.
"""

from typing import Any, NamedTuple

import numpy as np

from hetersim.arrays import Array
from hetersim.jit import inline_kernel, kernel, simd_kernel
from hetersim.luck import Purpose, bits32, fork
from hetersim.widths import FLOAT_BITS

SMALLEST_STEP = 1e-37  # its inverse is still a float32


class Grid(NamedTuple):
    """The values `step × code`, for whole codes from `lowest` to `highest`."""

    step: float
    per_step: float
    lowest: float
    highest: float


@kernel
def extremes(values: Array) -> tuple[float, float]:
    """The tensor's range, widened to hold zero."""
    ends = np.zeros(2, values.dtype)
    if values.itemsize == 4:
        _largest(values.view(np.uint32), np.int32, ends.view(np.uint32))
    else:
        _largest(values.view(np.uint64), np.int64, ends.view(np.uint64))
    return min(ends[0], values.dtype.type(0)), ends[1]


@kernel
def _largest(patterns: Array, signed: Any, ends: Array) -> None:
    """Find the ends among floats' bit patterns, since only an integer maximum vectorises.

    The most negative float is the largest unsigned integer, and the most positive the largest
    signed one.
    """
    low, high = ends[0], signed(0)
    for index in range(patterns.size):
        low, high = max(low, patterns[index]), max(high, signed(patterns[index]))
    ends[0], ends[1] = low, high


@kernel
def grid_over(low: float, high: float, bits: int, like: Array) -> Grid:
    """The grid for a range that holds zero, in the float type of `like`."""
    real, steps = like.dtype.type, 2.0**bits - 1
    step = max((np.float64(high) - np.float64(low)) / steps, SMALLEST_STEP)
    lowest = np.rint(low / step)
    return Grid(real(step), real(1 / step), real(lowest), real(lowest + steps))


@kernel
def grid_of(values: Array, bits: int) -> Grid:
    low, high = extremes(values)
    return grid_over(low, high, bits, values)


@inline_kernel
def encode(value: float, grid: Grid, noise: float) -> float:
    """The code nearest to `value` once `noise` steps are added."""
    code: float = np.rint(value * grid.per_step + noise)
    code = grid.lowest if code < grid.lowest else code
    return grid.highest if code > grid.highest else code


@inline_kernel
def noise_key(task_key: int, purpose: int, tensor: int) -> int:
    """The stream of a task's noise for one tensor, numbered by its place in the layout."""
    return fork(fork(task_key, purpose), tensor)


@inline_kernel
def noise_at(key: int, index: int) -> float:
    """A float32, uniform within ± half a step and never on the edge."""
    centred = np.int32(np.int32(bits32(key, index)) >> 12)
    return (np.float32(centred) + np.float32(0.5)) * np.float32(2.0**-20)  # type: ignore[return-value]


@kernel
def round_nearest(values: Array, bits: int, out: Array) -> None:
    if bits >= FLOAT_BITS:
        return _copy(values, out)
    grid = grid_of(values, bits)
    for index in range(values.size):
        out[index] = grid.step * encode(values[index], grid, np.float32(0))  # type: ignore[arg-type]
    return None


@kernel
def round_dithered(values: Array, bits: int, task_key: int, tensor: int, out: Array) -> None:
    """What a client recovers: the server adds keyed noise and rounds, and the client removes it."""
    if bits >= FLOAT_BITS:
        return _copy(values, out)
    grid, key = grid_of(values, bits), noise_key(task_key, Purpose.DITHER.value, tensor)
    for index in range(values.size):
        noise = noise_at(key, index)
        out[index] = grid.step * (encode(values[index], grid, noise) - noise)
    return None


@simd_kernel
def add_upload(
    trained: Array,
    received: Array,
    served: Array,
    bits: int,
    whole_weights: bool,
    task_key: int,
    tensor: int,
    weight: float,
    total: Array,
) -> float:
    """Add `weight` × the change that the server decodes to `total`, and return ‖change‖².

    A client uploads `trained − received`, rounded up or down at random so that small changes
    survive on average. With `whole_weights` it uploads `trained`, and the change is counted from
    the float model that was `served`. `trained` is overwritten.
    """
    real = total.dtype.type
    if not whole_weights:
        for index in range(trained.size):
            trained[index] -= received[index]
    quantized = bits < FLOAT_BITS
    grid = grid_of(trained if quantized else trained[:0], bits)
    key = noise_key(task_key, Purpose.ROUNDING.value, tensor)
    squared_norm = 0.0
    for index in range(trained.size):
        change = trained[index]
        if quantized:
            change = grid.step * encode(change, grid, noise_at(key, index))
        if whole_weights:
            change -= served[index]
        total[index] += real(weight) * change
        squared_norm += np.float64(change * change)
    return squared_norm


@kernel
def _copy(values: Array, out: Array) -> None:
    for index in range(values.size):
        out[index] = values[index]
