"""A cohort's LMS steps where models travel, or compute, at fewer than 32 bits.

Each trial's model is a tensor of its own, with its own range and its own rounding noise.
"""

import numpy as np

from hetersim.arrays import Floats
from hetersim.jit import kernel
from hetersim.learning.jobs import COMPUTE, DOWNLOAD, UPLOAD, Jobs
from hetersim.learning.lms.filter import adapt
from hetersim.learning.lms.lanes import LANES, repeated
from hetersim.learning.lms.sources import Rows, Stream
from hetersim.learning.lms.tile import Filter, Lineup, Tile, begin, measure
from hetersim.learning.quantizer import add_upload, round_dithered, round_nearest


@kernel
def train_quantized(
    lms: Filter,
    stream: Stream | None,
    rows: Rows | None,
    tile: Tile,
    params: Floats,
    lineup: Lineup,
    jobs: Jobs,
    shares: Floats,
    whole_weights: bool,
    total: Floats,
) -> Floats:
    """Add each job's share of its decoded change to `total`, and return its Σ ‖change‖²."""
    received, squared_norms = np.empty((LANES, params.shape[1])), np.zeros(len(shares))
    local = np.empty(params.shape[1])
    for first_trial in range(0, len(params), tile.trials):
        trials = begin(lms, stream, params, first_trial, tile)
        for first_job in range(0, len(shares), tile.jobs):
            who = lineup.who[first_job // tile.jobs]
            count = min(tile.jobs, len(shares) - first_job)
            beta = measure(lms, stream, rows, who, count, True, tile)
            lanes = [
                (job * tile.trials + trial, first_job + job, first_trial + trial)
                for job in range(count)
                for trial in range(trials)
            ]
            for lane, job, trial in lanes:
                key, bits = jobs.keys[job], jobs.bits[job]
                round_dithered(params[trial], bits[DOWNLOAD], key, trial, received[lane])
                round_nearest(received[lane], bits[COMPUTE], local)
                for row in range(len(local)):
                    tile.weights[row, lane], tile.steps[row, lane] = local[row], 0
            rate = repeated(lms.step, beta)
            adapt(tile.weights, tile.digital, beta, rate, tile.errors, tile.steps)
            for lane, job, trial in lanes:
                for row in range(len(local)):
                    local[row] = received[lane, row] + tile.steps[row, lane]
                models = local, received[lane], params[trial]
                how = jobs.bits[job, UPLOAD], whole_weights, jobs.keys[job], trial
                squared_norms[job] += add_upload(*models, *how, shares[job], total[trial])
    return squared_norms
