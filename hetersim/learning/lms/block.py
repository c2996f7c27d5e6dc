"""A cache-sized block of lanes, each of which is one job in one trial."""

from typing import NamedTuple

import numpy as np

from hetersim.arrays import Array, Floats, Ints
from hetersim.jit import simd_leaf_kernel
from hetersim.learning.lms.filter import CALIBRATED, UNQUANTIZED, Samples, Sensor, find_betas
from hetersim.learning.lms.lookup import convert
from hetersim.learning.lms.sources import Rows, Span, Stream, Workspace, draw_rows, draw_stream

_VALUES = 8192
_FEWEST_LANES, _MOST_LANES = 64, 256
_SIMD_LANES = 8


class Filter(NamedTuple):
    """What the jobs of one call have in common."""

    step: float
    targets: Floats
    """The weights to be found in each trial."""
    sensor: Sensor
    history: Floats
    """What `find_betas` remembers, a row for each device and trial."""


class Block(NamedTuple):
    """Room for so many jobs in so many trials. Lanes that are not in use hold stale numbers."""

    jobs: int
    trials: int
    analog: Samples
    digital: Samples
    """The same arrays as `analog` where sensing is unquantized."""
    analog_values: tuple[Array, Array]
    digital_values: tuple[Array, Array]
    """Flat views of the samples."""
    targets: Array
    weights: Array
    steps: Array
    betas: Array
    rates: Array
    errors: Array
    slots: Ints
    space: Workspace


def block_shape(size: int, jobs: int, trials: int) -> tuple[int, int]:
    """How many jobs and trials a block takes at a time, for models of `size` real numbers."""
    room = min(max(_VALUES // size, _FEWEST_LANES), _MOST_LANES)
    trials = _even_share(trials, room)
    return _even_share(jobs, room // trials), trials


def _even_share(count: int, most: int) -> int:
    """The size of the fewest equal portions of `count` that are no larger than `most`."""
    return -(-count // -(-count // most))


def new_block(size: int, parts: int, jobs: int, trials: int, quantized: bool) -> Block:
    lanes = jobs * trials
    lanes += -lanes % _SIMD_LANES if lanes > _SIMD_LANES else 0

    def rows(count: int) -> Array:
        return _aligned_zeros(count * lanes).reshape(count, lanes)

    even = size + size % 2
    space = Workspace(rows(2).view(np.uint32), rows(2), rows(even), rows(2), rows(even))
    analog = Samples(space.normals[:size], rows(parts))
    digital = Samples(rows(size), rows(parts)) if quantized else analog
    return Block(
        jobs,
        trials,
        analog,
        digital,
        analog_values=(analog.x.ravel(), analog.y.ravel()),
        digital_values=(digital.x.ravel(), digital.y.ravel()),
        targets=rows(size),
        weights=rows(size),
        steps=rows(size),
        betas=rows(1)[0],
        rates=rows(1)[0],
        errors=rows(parts),
        slots=np.zeros(lanes, np.int64),
        space=space,
    )


def _aligned_zeros(count: int) -> Array:
    """Float32 zeros that start on a cache line, so that no SIMD load straddles two."""
    zeros = np.zeros(count + 16, np.float32)
    return zeros[-zeros.ctypes.data % 64 // 4 :][:count]


@simd_leaf_kernel
def begin(lms: Filter, params: Floats, first_trial: int, block: Block) -> int:
    """Load the trials from `first_trial` on into every job's lanes, and return their number."""
    trials = min(block.trials, len(params) - first_trial)
    for row in range(len(block.weights)):
        for trial in range(trials):
            weight, target = params[first_trial + trial, row], lms.targets[first_trial + trial, row]
            for job in range(block.jobs):
                lane = np.uint64(job * trials + trial)
                block.weights[row, lane], block.targets[row, lane] = weight, target
        for lane in range(len(block.rates)):
            block.steps[row, lane] = 0
    for lane in range(len(block.rates)):
        block.betas[lane], block.rates[lane] = 1, lms.step
    return trials


@simd_leaf_kernel
def measure(
    lms: Filter, stream: Stream | None, rows: Rows | None, span: Span, remember: bool, block: Block
) -> None:
    """Fill the block with its samples, before and after the ADC, and with their β.

    One of `stream` and `rows` is None, and Numba leaves its branch out when it compiles.
    """
    if stream is not None:
        draw_stream(stream, span, block.targets, block.space, block.analog)
    if rows is not None:
        draw_rows(rows, span, block.analog)
    if lms.sensor.kind == UNQUANTIZED:
        return
    for signal in range(2):
        convert(lms.sensor.converter, block.analog_values[signal], block.digital_values[signal])
    slots = block.slots[: len(span.devices) * span.trials]
    for job in range(len(span.devices) if lms.sensor.kind == CALIBRATED else 0):
        first = span.devices[job] * len(lms.targets) + span.first_trial
        for trial in range(span.trials):
            slots[np.uint64(job * span.trials + trial)] = first + trial
    scratch = block.space.scratch
    find_betas(lms.sensor, block.digital, lms.history, slots, remember, scratch, block.betas)
