"""A cohort's LMS steps in every trial, a tile at a time."""

import numpy as np

from hetersim.arrays import Floats
from hetersim.jit import leaf_kernel
from hetersim.learning.lms.filter import adapt, dot, squared_norm
from hetersim.learning.lms.lanes import load, repeated, store
from hetersim.learning.lms.sources import Rows, Stream
from hetersim.learning.lms.tile import Filter, Lineup, Tile, add_steps, begin, measure


@leaf_kernel
def train(
    lms: Filter,
    stream: Stream | None,
    rows: Rows | None,
    tile: Tile,
    params: Floats,
    lineup: Lineup,
    total: Floats,
) -> None:
    """Add each job's share of its step to `total`, for jobs whose models are float."""
    for first_trial in range(0, len(params), tile.trials):
        trials = begin(lms, stream, params, first_trial, tile)
        for number in range(len(lineup.who)):
            jobs = lineup.jobs - number * tile.jobs
            beta = measure(lms, stream, rows, lineup.who[number], jobs, True, tile)
            rate = lms.step * load(lineup.shares, number)
            adapt(tile.weights, tile.digital, beta, rate, tile.errors, tile.steps)
        add_steps(tile, lineup.jobs, total[first_trial : first_trial + trials])


@leaf_kernel
def probe(
    lms: Filter,
    stream: Stream | None,
    rows: Rows | None,
    tile: Tile,
    params: Floats,
    lineup: Lineup,
    sums: Floats,
) -> None:
    """Take steps that change nothing, and add |e|², |e|⁴ and EMSE to each job's column of `sums`.

    EMSE is the paper's equation 29, |(w_opt − wₖ)*x|², with the device's weights after its step.
    """
    squares, misses = tile.scratch, tile.steps
    for first_trial in range(0, len(params), tile.trials):
        trials = begin(lms, stream, params, first_trial, tile)
        for start in range(0, lineup.jobs, tile.jobs):
            end = min(start + tile.jobs, lineup.jobs)
            beta = measure(
                lms, stream, rows, lineup.who[start // tile.jobs], end - start, False, tile
            )
            for row in range(len(misses)):
                store(misses, row, load(tile.weights, row) - load(tile.targets, row))
            adapt(tile.weights, tile.digital, beta, repeated(lms.step, beta), tile.errors, misses)
            store(squares, 0, squared_norm(tile.errors))
            dot(misses, tile.analog.x, tile.errors)
            store(squares, 1, squared_norm(tile.errors))
            for job in range(start, end):
                for trial in range(trials):
                    lane = np.uint64((job - start) * tile.trials + trial)
                    sums[0, job] += squares[0, lane]
                    sums[1, job] += np.float64(squares[0, lane]) * squares[0, lane]
                    sums[2, job] += squares[1, lane]
