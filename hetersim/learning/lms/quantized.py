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
    size, squared_norms = params.shape[1], np.zeros(len(shares))
    received, local = np.empty((LANES, size)), np.empty(size)
    for first_trial in range(0, len(params), tile.trials):
        trials = begin(lms, stream, params, first_trial, tile)
        for start in range(0, len(shares), tile.jobs):
            end = min(start + tile.jobs, len(shares))
            beta = measure(
                lms, stream, rows, lineup.who[start // tile.jobs], end - start, True, tile
            )
            for job in range(start, end):
                key, bits = jobs.keys[job], jobs.bits[job]
                for trial in range(first_trial, first_trial + trials):
                    lane = (job - start) * tile.trials + trial - first_trial
                    round_dithered(params[trial], bits[DOWNLOAD], key, trial, received[lane])
                    round_nearest(received[lane], bits[COMPUTE], local)
                    for row in range(size):
                        tile.weights[row, lane], tile.steps[row, lane] = local[row], 0
            adapt(
                tile.weights, tile.digital, beta, repeated(lms.step, beta), tile.errors, tile.steps
            )
            for job in range(start, end):
                key, bits, share = jobs.keys[job], jobs.bits[job], shares[job]
                for trial in range(first_trial, first_trial + trials):
                    lane = (job - start) * tile.trials + trial - first_trial
                    for row in range(size):
                        local[row] = received[lane, row] + tile.steps[row, lane]
                    sent = local, received[lane], params[trial]
                    squared_norms[job] += add_upload(
                        *sent, bits[UPLOAD], whole_weights, key, trial, share, total[trial]
                    )
    return squared_norms
