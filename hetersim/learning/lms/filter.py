"""What a device does with one sample: Table I of Danaee, de Lamare and Nascimento.

A vector has a row for each tap, with a lane for each sample. A complex one has its real parts and
then its imaginary parts, and a complex number has two rows.
"""

from typing import NamedTuple

from hetersim.arrays import Array, Floats, Ints
from hetersim.jit import inner_kernel
from hetersim.learning.lms.lanes import LANES, Lanes, astype, load, repeated, store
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


@inner_kernel
def find_beta(
    sensor: Sensor, digital: Samples, history: Floats, slots: Ints, remember: bool, scratch: Array
) -> Lanes:
    """The compensation of each quantized sample. `scratch` has two rows.

    CALIBRATED takes β = g(σₓ)g(σᵧ)σₓ²/Pₓ from running means that start with one sample of the
    design power. Row `slots[lane]` of `history` holds a count and the sums of |x̂|² and |ŷ|².
    A lane that is not in use has a negative slot.
    """
    taps, real = len(digital.x) // len(digital.y), digital.x.dtype
    if sensor.kind == QA:
        return astype(
            read(sensor.input_curve, _variance(digital.x, taps) + sensor.distortion), real
        )
    if sensor.kind != CALIBRATED:
        return repeated(1, digital.x)
    store(scratch, 0, squared_norm(digital.x) / taps)
    store(scratch, 1, squared_norm(digital.y))
    for lane in range(LANES):
        slot = slots[lane]
        if slot >= 0:
            count = history[slot, 0] + 1
            inputs, targets = (
                history[slot, 1] + scratch[0, lane],
                history[slot, 2] + scratch[1, lane],
            )
            if remember:
                history[slot, 0], history[slot, 1], history[slot, 2] = count, inputs, targets
            scratch[0, lane] = (1 - sensor.distortion + inputs) / (count + 1)
            scratch[1, lane] = (1 - sensor.distortion + targets) / (count + 1)
    for_input = read(sensor.input_curve, load(scratch, 0))
    return astype(for_input * read(sensor.target_curve, load(scratch, 1)), real)


@inner_kernel
def _variance(x: Array, taps: int) -> Lanes:
    """The variance of a vector's entries, summed about its first so that nothing cancels."""
    squares = repeated(0, x)
    for first in range(0, len(x), taps):
        origin, total = load(x, first), repeated(0, x)
        for row in range(first + 1, first + taps):
            offset = load(x, row) - origin
            total += offset
            squares += offset * offset
        squares -= total * total / taps
    return squares / taps


@inner_kernel
def squared_norm(x: Array) -> Lanes:
    total = repeated(0, x)
    for row in range(len(x)):
        total += load(x, row) * load(x, row)
    return total


@inner_kernel
def dot(w: Array, x: Array, out: Array) -> None:
    """w*x. `out` has two rows for a complex result, and else one."""
    real, imaginary, taps = repeated(0, x), repeated(0, x), len(w) // 2
    for row in range(len(w)):
        real += load(w, row) * load(x, row)
    store(out, 0, real)
    if len(out) == 2:
        for re in range(taps):
            imaginary += load(w, re) * load(x, re + taps) - load(w, re + taps) * load(x, re)
        store(out, 1, imaginary)


@inner_kernel
def adapt(
    w: Array, digital: Samples, beta: Lanes, rate: Lanes, errors: Array, total: Array
) -> None:
    """Find e = ŷ − βw*x̂, and add μβx̂e* to `total`, μ being `rate`."""
    x, taps = digital.x, len(digital.x) // 2
    dot(w, x, errors)
    for part in range(len(errors)):
        store(errors, part, load(digital.y, part) - beta * load(errors, part))
    real = rate * beta * load(errors, 0)
    for row in range(len(x)):
        store(total, row, load(total, row) + load(x, row) * real)
    if len(errors) == 2:
        imaginary = rate * beta * load(errors, 1)
        for re in range(taps):
            store(total, re, load(total, re) + load(x, re + taps) * imaginary)
            store(total, re + taps, load(total, re + taps) - load(x, re) * imaginary)
