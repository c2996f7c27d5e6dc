"""A cohort's LMS steps where models travel, or compute, at fewer than 32 bits.

Each trial's model is a tensor of its own, with its own range and its own rounding noise.
"""

import numpy as np

from hetersim.arrays import Floats
from hetersim.jit import kernel
from hetersim.learning.jobs import COMPUTE, DOWNLOAD, UPLOAD, Jobs
from hetersim.learning.lms.block import Block, Filter, begin, measure
from hetersim.learning.lms.filter import add_steps, find_errors
from hetersim.learning.lms.sources import Rows, Span, Stream
from hetersim.learning.quantizer import add_upload, round_dithered, round_nearest


@kernel
def train_quantized(
    lms: Filter,
    stream: Stream | None,
    rows: Rows | None,
    block: Block,
    params: Floats,
    jobs: Jobs,
    shares: Floats,
    whole_weights: bool,
    total: Floats,
) -> Floats:
    """Add each job's share of its decoded change to `total`, and return its Σ ‖change‖²."""
    size, squared_norms = params.shape[1], np.zeros(len(shares))
    received, local = np.empty((len(block.rates), size)), np.empty(size)
    for first_trial in range(0, len(params), block.trials):
        trials = begin(lms, params, first_trial, block)
        for start in range(0, len(shares), block.jobs):
            taken = slice(start, start + block.jobs)
            span = Span(jobs.devices[taken], jobs.keys[taken], first_trial, trials)
            measure(lms, stream, rows, span, True, block)
            for lane in range(len(span.devices) * trials):
                job, trial = start + lane // trials, first_trial + lane % trials
                download, compute = jobs.bits[job, DOWNLOAD], jobs.bits[job, COMPUTE]
                round_dithered(params[trial], download, jobs.keys[job], trial, received[lane])
                round_nearest(received[lane], compute, local)
                for row in range(size):
                    block.weights[row, lane], block.steps[row, lane] = local[row], 0
            find_errors(block.weights, block.digital.x, block.digital.y, block.betas, block.errors)
            add_steps(block.digital.x, block.errors, block.betas, block.rates, block.steps)
            for lane in range(len(span.devices) * trials):
                job, trial = start + lane // trials, first_trial + lane % trials
                for row in range(size):
                    local[row] = received[lane, row] + block.steps[row, lane]
                squared_norms[job] += add_upload(
                    local,
                    received[lane],
                    params[trial],
                    jobs.bits[job, UPLOAD],
                    whole_weights,
                    jobs.keys[job],
                    trial,
                    shares[job],
                    total[trial],
                )
    return squared_norms
