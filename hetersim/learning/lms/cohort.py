"""A cohort's LMS steps in every trial, a block at a time."""

import numpy as np

from hetersim.arrays import Floats, Ints
from hetersim.jit import simd_leaf_kernel
from hetersim.learning.lms.block import Block, Filter, begin, measure
from hetersim.learning.lms.filter import add_steps, dot, find_errors
from hetersim.learning.lms.sources import Rows, Span, Stream


@simd_leaf_kernel
def train(
    lms: Filter,
    stream: Stream | None,
    rows: Rows | None,
    block: Block,
    params: Floats,
    devices: Ints,
    keys: Ints,
    shares: Floats,
    total: Floats,
) -> None:
    """Add each job's share of its step to `total`, for jobs whose models are float."""
    for first_trial in range(0, len(params), block.trials):
        trials = begin(lms, params, first_trial, block)
        for start in range(0, len(devices), block.jobs):
            jobs = slice(start, start + block.jobs)
            span = Span(devices[jobs], keys[jobs], first_trial, trials)
            measure(lms, stream, rows, span, True, block)
            for job in range(len(span.devices)):
                for trial in range(trials):
                    block.rates[np.uint64(job * trials + trial)] = lms.step * shares[start + job]
            for lane in range(len(span.devices) * trials, len(block.rates)):
                block.rates[np.uint64(lane)] = 0
            find_errors(block.weights, block.digital.x, block.digital.y, block.betas, block.errors)
            add_steps(block.digital.x, block.errors, block.betas, block.rates, block.steps)
        for row in range(params.shape[1]):
            for trial in range(trials):
                change = 0.0
                for job in range(block.jobs):
                    change += block.steps[row, np.uint64(job * trials + trial)]
                total[first_trial + trial, row] += change


@simd_leaf_kernel
def probe(
    lms: Filter,
    stream: Stream | None,
    rows: Rows | None,
    block: Block,
    params: Floats,
    devices: Ints,
    keys: Ints,
    sums: Floats,
) -> None:
    """Take steps that change nothing, and add |e|², |e|⁴ and EMSE to each job's column of `sums`.

    EMSE is the paper's equation 29, |(w_opt − wₖ)*x|², with the device's weights after its step.
    """
    squares, misses = block.space.noise, block.steps
    for first_trial in range(0, len(params), block.trials):
        trials = begin(lms, params, first_trial, block)
        for start in range(0, len(devices), block.jobs):
            jobs = slice(start, start + block.jobs)
            span = Span(devices[jobs], keys[jobs], first_trial, trials)
            measure(lms, stream, rows, span, False, block)
            for row in range(len(misses)):
                for lane in range(len(block.rates)):
                    misses[row, lane] = block.weights[row, lane] - block.targets[row, lane]
            find_errors(block.weights, block.digital.x, block.digital.y, block.betas, block.errors)
            dot(block.errors, block.errors, squares[:1])
            add_steps(block.digital.x, block.errors, block.betas, block.rates, misses)
            dot(misses, block.analog.x, block.errors)
            dot(block.errors, block.errors, squares[1:])
            for job in range(len(span.devices)):
                for trial in range(trials):
                    lane = np.uint64(job * trials + trial)
                    sums[0, start + job] += squares[0, lane]
                    sums[1, start + job] += np.float64(squares[0, lane]) * squares[0, lane]
                    sums[2, start + job] += squares[1, lane]
