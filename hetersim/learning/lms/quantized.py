"""A cohort's LMS steps where models travel, or compute, at fewer than 32 bits.

Each trial's model is a tensor of its own, with its own range and its own rounding noise. These are
too short to round one by one, so the quantizer's grid and noise are applied across a tile's lanes.
"""

from typing import NamedTuple

import numpy as np

from hetersim.arrays import Array, Floats, Ints
from hetersim.jit import inner_kernel, leaf_kernel
from hetersim.learning.jobs import Jobs
from hetersim.learning.lms.filter import adapt, squared_norm
from hetersim.learning.lms.lanes import LANES, load, repeated, store, where
from hetersim.learning.lms.sources import Rows, Stream
from hetersim.learning.lms.tile import Filter, Lineup, Tile, add_steps, begin, lane_rows, measure
from hetersim.learning.quantizer import Grid, encode, grid_over, noise_at, noise_key
from hetersim.luck import Purpose
from hetersim.widths import COMPUTE, DOWNLOAD, FLOAT_BITS, UPLOAD


class Models(NamedTuple):
    """Each lane's model and its change. The model that was served is the tile's `weights`."""

    received: Array
    used: Array
    sent: Array
    decoded: Array
    grids: Array
    """A row for each field of a `Grid`."""
    bits: Array
    """A row for each stage."""
    keys: Ints
    """The noise of each stage."""


def new_models(size: int) -> Models:
    received, used, sent, decoded = (lane_rows(size) for _ in range(4))
    stages = lane_rows(3).view(np.int32), np.zeros((3, LANES), np.int64)
    return Models(received, used, sent, decoded, lane_rows(len(Grid._fields)), *stages)


@leaf_kernel
def train_quantized(
    lms: Filter,
    stream: Stream | None,
    rows: Rows | None,
    tile: Tile,
    params: Floats,
    lineup: Lineup,
    total: Floats,
    jobs: Jobs,
    whole_weights: bool,
    models: Models,
    squared_norms: Floats,
) -> None:
    """Add each job's share of its decoded change to `total`, and its ‖change‖² to its norm."""
    for first_trial in range(0, len(params), tile.trials):
        trials = begin(lms, stream, params, first_trial, tile)
        for number in range(len(lineup.who)):
            first_job = number * tile.jobs
            count = min(tile.jobs, lineup.jobs - first_job)
            beta = measure(lms, stream, rows, lineup.who[number], count, True, tile)
            _assign(jobs, first_job, tile, models)
            _round(tile.weights, DOWNLOAD, models, models.received)
            _round(models.received, COMPUTE, models, models.used)
            for row in range(len(tile.steps)):
                start = load(models.received, row) if whole_weights else repeated(0, beta)
                store(models.sent, row, start)
            adapt(
                models.used, tile.digital, beta, repeated(lms.step, beta), tile.errors, models.sent
            )
            _round(models.sent, UPLOAD, models, models.decoded)
            for row in range(len(tile.steps)):
                change = load(models.decoded, row)
                change = change - load(tile.weights, row) if whole_weights else change
                store(models.decoded, row, change)
                store(tile.steps, row, load(tile.steps, row) + load(lineup.shares, number) * change)
            store(tile.scratch, 0, squared_norm(models.decoded))
            for job in range(count):
                for trial in range(trials):
                    squared_norms[first_job + job] += tile.scratch[0, job * tile.trials + trial]
        add_steps(tile, lineup.jobs, total[first_trial : first_trial + trials])


@inner_kernel
def _assign(jobs: Jobs, first_job: int, tile: Tile, models: Models) -> None:
    """Give each lane its job's widths and noise. Spare lanes repeat the last job."""
    for place in range(tile.jobs):
        job = min(first_job + place, len(jobs.keys) - 1)
        key, (down, compute, up) = jobs.keys[job], jobs.bits[job]
        for lane in range(np.uint64(place * tile.trials), np.uint64((place + 1) * tile.trials)):
            trial = int(tile.which[0, lane])
            models.keys[DOWNLOAD, lane] = noise_key(key, Purpose.DITHER.value, trial)
            models.keys[UPLOAD, lane] = noise_key(key, Purpose.ROUNDING.value, trial)
            models.bits[DOWNLOAD, lane], models.bits[COMPUTE, lane] = down, compute
            models.bits[UPLOAD, lane] = up


@inner_kernel
def _round(values: Array, stage: int, models: Models, out: Array) -> None:
    """As the stage does: with subtractive dither, to nearest, or up or down at random."""
    keys, grids = models.keys[stage], models.grids
    _fit_grids(values, models.bits[stage], grids)
    narrow = repeated(FLOAT_BITS, models.bits) > load(models.bits, stage)
    for row in range(len(values)):
        store(out, row, 0)
        codes, unrounded = out[row], values[row]
        for lane in range(0 if stage == COMPUTE else len(codes)):
            codes[lane] = noise_at(keys[lane], row)
        removed = load(out, row) if stage == DOWNLOAD else repeated(0, out)
        for lane in range(len(codes)):
            grid = Grid(grids[0, lane], grids[1, lane], grids[2, lane], grids[3, lane])
            codes[lane] = encode(unrounded[lane], grid, codes[lane])
        rounded = load(grids, 0) * (load(out, row) - removed)
        store(out, row, where(narrow, rounded, load(values, row)))


@inner_kernel
def _fit_grids(values: Array, bits: Array, grids: Array) -> None:
    low = high = repeated(0, values)
    for row in range(len(values)):
        value = load(values, row)
        low, high = where(low > value, value, low), where(value > high, value, high)
    store(grids, 0, low)
    store(grids, 1, high)
    for lane in range(LANES):
        grid = grid_over(grids[0, lane], grids[1, lane], bits[lane], values)
        grids[0, lane], grids[1, lane], grids[2, lane], grids[3, lane] = grid
