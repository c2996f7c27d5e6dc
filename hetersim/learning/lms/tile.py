"""The samples in hand: a few jobs in a few trials, with a lane for each pair."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from hetersim.arrays import Array, Floats, Ints
from hetersim.jit import inner_kernel, kernel
from hetersim.learning.lms.filter import CALIBRATED, UNQUANTIZED, Samples, Sensor, find_beta
from hetersim.learning.lms.lanes import LANES, Lanes, repeated, store
from hetersim.learning.lms.lookup import convert
from hetersim.learning.lms.sources import (
    DEVICE,
    KEY_HIGH,
    KEY_LOW,
    Rows,
    Stream,
    draw_rows,
    draw_stream,
)
from hetersim.luck import Purpose, fork

_CHANGEOVER = 3
"""Moving on to other trials costs about as much as this many tiles of samples."""


class Filter(NamedTuple):
    """What the jobs of one call have in common."""

    step: float
    targets: Floats
    """The weights to be found in each trial."""
    sensor: Sensor
    history: Floats
    """What `find_beta` remembers, a row for each device and trial."""


class Tile(NamedTuple):
    """Lane `job × trials + trial` of each row. Lanes that are not in use hold stale numbers."""

    jobs: int
    trials: int
    which: Array
    """Each lane's trial, as `draw_stream` wants it."""
    slots: Ints
    normals: Array
    analog: Samples
    digital: Samples
    """The same arrays as `analog` where sensing is unquantized."""
    targets: Array
    weights: Array
    steps: Array
    errors: Array
    scratch: Array


class Lineup(NamedTuple):
    """The jobs of one call, with an entry for each tile that they fill."""

    jobs: int
    who: Array
    shares: Array


@lru_cache(maxsize=1024)
def trials_at_a_time(jobs: int, trials: int) -> int:
    """The share of a tile's lanes between jobs and trials that leaves the least work."""
    choices = [1 << power for power in range(LANES.bit_length())]
    return min(choices, key=lambda n: -(-trials // n) * (_CHANGEOVER - (-jobs * n // LANES)))


def new_tile(size: int, parts: int, trials: int, quantized: bool) -> Tile:
    """For models of `size` real numbers, whose values have `parts` each."""
    normals = lane_rows(2 + size + size % 2)
    analog = Samples(normals[2 : 2 + size], lane_rows(parts))
    return Tile(
        jobs=LANES // trials,
        trials=trials,
        which=lane_rows(2).view(np.uint32),
        slots=np.zeros(LANES, np.int64),
        normals=normals,
        analog=analog,
        digital=Samples(lane_rows(size), lane_rows(parts)) if quantized else analog,
        targets=lane_rows(size),
        weights=lane_rows(size),
        steps=lane_rows(size),
        errors=lane_rows(parts),
        scratch=lane_rows(2),
    )


def lane_rows(count: int) -> Array:
    """Float32 zeros that start on a cache line, so that no SIMD load straddles two."""
    zeros = np.zeros((count + 1) * LANES, np.float32)
    return zeros[-zeros.ctypes.data % 64 // 4 :][: count * LANES].reshape(count, LANES)


@inner_kernel
def begin(lms: Filter, stream: Stream | None, params: Floats, first_trial: int, tile: Tile) -> int:
    """Load the trials from `first_trial` on, and count them. Spare lanes repeat the last one."""
    for lane in range(LANES):
        trial = min(first_trial + lane % tile.trials, len(params) - 1)
        tile.which[0, lane] = trial
        if stream is not None:
            tile.which[1, lane] = np.float32(stream.noise_scales[trial]).view(np.uint32)
        weights, targets = params[trial], lms.targets[trial]
        for row in range(len(weights)):
            tile.weights[row, lane], tile.targets[row, lane] = weights[row], targets[row]
    for row in range(len(tile.steps)):
        store(tile.steps, row, 0)
    return min(tile.trials, len(params) - first_trial)


@inner_kernel
def add_steps(tile: Tile, jobs: int, total: Floats) -> None:
    """Add each lane's steps to its trial's row of `total`, which starts at the tile's first."""
    for job in range(min(tile.jobs, jobs)):
        for trial in range(len(total)):
            change, lane = total[trial], np.uint64(job * tile.trials + trial)
            for row in range(len(change)):
                change[row] += tile.steps[row, lane]


@kernel
def line_up(devices: Ints, keys: Ints, shares: Floats, trials: int) -> Lineup:
    """Give each job so many lanes. Spare lanes repeat the last job, with no share."""
    tiles = -(-len(devices) * trials // LANES)
    who, by_lane = np.empty((tiles, 3, LANES), np.uint32), np.empty((tiles, LANES), np.float32)
    for number in range(tiles):
        for place in range(LANES // trials):
            job = min(number * (LANES // trials) + place, len(devices) - 1)
            share = shares[job] if job == number * (LANES // trials) + place else 0
            key = fork(keys[job], Purpose.SAMPLES.value)
            for lane in range(place * trials, (place + 1) * trials):
                who[number, KEY_LOW, lane], who[number, KEY_HIGH, lane] = key, key >> 32
                who[number, DEVICE, lane], by_lane[number, lane] = devices[job], share
    return Lineup(len(devices), who, by_lane)


@inner_kernel
def measure(
    lms: Filter,
    stream: Stream | None,
    rows: Rows | None,
    who: Array,
    jobs: int,
    remember: bool,
    tile: Tile,
) -> Lanes:
    """Fill the tile with samples, before and after the ADC, and return their β.

    One of `stream` and `rows` is None, and Numba leaves its branch out when it compiles.
    """
    if stream is not None:
        draw_stream(stream, who, tile.which, tile.targets, tile.normals, tile.analog.y)
    if rows is not None:
        draw_rows(rows, who, tile.which, tile.analog.x, tile.analog.y)
    if lms.sensor.kind == UNQUANTIZED:
        return repeated(1, tile.weights)
    convert(lms.sensor.converter, tile.analog.x, tile.digital.x)
    convert(lms.sensor.converter, tile.analog.y, tile.digital.y)
    for lane in range(LANES if lms.sensor.kind == CALIBRATED else 0):
        trial = tile.which[0, 0] + (lane & (tile.trials - 1))
        used = lane < jobs * tile.trials and trial < len(lms.targets)
        tile.slots[lane] = who[DEVICE, lane] * len(lms.targets) + trial if used else -1
    return find_beta(lms.sensor, tile.digital, lms.history, tile.slots, remember, tile.scratch)
