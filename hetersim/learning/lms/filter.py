"""What a device does with one sample: Table I of Danaee, de Lamare and Nascimento.

Every array has a column, or *lane*, for each sample, so that loops run over many samples at once.
A vector has a row for each tap. A complex one has its real parts and then its imaginary parts,
and a complex number has two rows.
"""

from typing import NamedTuple

import numpy as np

from hetersim.arrays import Array, Floats, Ints
from hetersim.jit import simd_leaf_kernel
from hetersim.learning.lms.lookup import Converter, Curve, read

UNQUANTIZED, NONE, QA, CALIBRATED = range(4)


class Sensor(NamedTuple):
    """An ADC, and how a device makes up for it."""

    kind: int
    converter: Converter
    input_curve: Curve
    """For QA, β from the variance of x̂'s entries. For CALIBRATED, g(σₓ)σₓ²/Pₓ from Pₓ."""
    target_curve: Curve
    """For CALIBRATED, g(σᵧ) from Pᵧ."""
    distortion: float


class Samples(NamedTuple):
    x: Array
    y: Array


@simd_leaf_kernel
def find_betas(
    sensor: Sensor,
    digital: Samples,
    history: Floats,
    slots: Ints,
    remember: bool,
    scratch: Array,
    betas: Array,
) -> None:
    """The compensation β of each quantized sample. `scratch` has two rows or more.

    CALIBRATED takes β = g(σₓ)g(σᵧ)σₓ²/Pₓ from running means that start with one sample of the
    design power. Row `slots[lane]` of `history` holds a count and the sums of |x̂|² and |ŷ|².
    """
    taps, design_power = len(digital.x) // len(digital.y), 1 - sensor.distortion
    if sensor.kind == QA:
        _variances(digital.x, taps, scratch, betas)
        for lane in range(len(slots)):
            betas[lane] = read(sensor.input_curve, betas[lane] + np.float32(sensor.distortion))
    if sensor.kind == CALIBRATED:
        dot(digital.x, digital.x, scratch[:1])
        dot(digital.y, digital.y, scratch[1:2])
        for lane in range(len(slots)):
            slot = np.uint64(slots[lane])
            count = history[slot, 0] + 1
            inputs = history[slot, 1] + scratch[0, lane] / taps
            targets = history[slot, 2] + scratch[1, lane]
            if remember:
                history[slot, 0], history[slot, 1], history[slot, 2] = count, inputs, targets
            for_input = read(sensor.input_curve, (design_power + inputs) / (count + 1))
            for_target = read(sensor.target_curve, (design_power + targets) / (count + 1))
            betas[lane] = for_input * for_target


@simd_leaf_kernel
def _variances(x: Array, taps: int, scratch: Array, out: Array) -> None:
    """The variance of each lane's entries, summed about its first so that nothing cancels."""
    for lane in range(len(out)):
        out[lane] = scratch[0, lane] = scratch[1, lane] = 0
    for row in range(len(x)):
        part, first = np.uint64(row // taps), np.uint64(row - row % taps)
        for lane in range(len(out)):
            offset = x[row, lane] - x[first, lane]
            scratch[part, lane] += offset
            out[lane] += offset * offset
    for lane in range(len(out)):
        squared_sum = scratch[0, lane] * scratch[0, lane] + scratch[1, lane] * scratch[1, lane]
        out[lane] = (out[lane] - squared_sum / np.float32(taps)) / np.float32(taps)


@simd_leaf_kernel
def dot(w: Array, x: Array, out: Array) -> None:
    """w*x in each lane. `out` has two rows for a complex result, and else one."""
    lanes, taps = x.shape[1], len(x) // 2
    for lane in range(lanes):
        out[0, lane] = out[len(out) - 1, lane] = 0
    if len(out) == 1:
        for row in range(len(x)):
            for lane in range(lanes):
                out[0, lane] += w[row, lane] * x[row, lane]
        return
    for re in range(taps):
        im = np.uint64(re + taps)
        for lane in range(lanes):
            out[0, lane] += w[re, lane] * x[re, lane] + w[im, lane] * x[im, lane]
            out[1, lane] += w[re, lane] * x[im, lane] - w[im, lane] * x[re, lane]


@simd_leaf_kernel
def find_errors(w: Array, x: Array, y: Array, betas: Array, errors: Array) -> None:
    """e = ŷ − βw*x̂"""
    dot(w, x, errors)
    for part in range(len(errors)):
        for lane in range(len(betas)):
            errors[part, lane] = y[part, lane] - betas[lane] * errors[part, lane]


@simd_leaf_kernel
def add_steps(x: Array, errors: Array, betas: Array, rates: Array, total: Array) -> None:
    """Add μβx̂e* to each lane of `total`, μ being the lane's rate. `errors` is overwritten."""
    lanes, taps = x.shape[1], len(x) // 2
    for part in range(len(errors)):
        for lane in range(lanes):
            errors[part, lane] *= rates[lane] * betas[lane]
    if len(errors) == 1:
        for row in range(len(x)):
            for lane in range(lanes):
                total[row, lane] += x[row, lane] * errors[0, lane]
        return
    for re in range(taps):
        im = np.uint64(re + taps)
        for lane in range(lanes):
            total[re, lane] += x[re, lane] * errors[0, lane] + x[im, lane] * errors[1, lane]
        for lane in range(lanes):
            total[im, lane] += x[im, lane] * errors[0, lane] - x[re, lane] * errors[1, lane]
