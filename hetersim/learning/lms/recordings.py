"""The filter on recorded arrays, in order and in float64, with no simulator around it."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from hetersim.arrays import Array, Floats
from hetersim.errors import InputError
from hetersim.jit import kernel
from hetersim.learning.lms.adc import Adc, AdcBits, adc_widths
from hetersim.learning.lms.compensation import Compensation, check_name, sensor
from hetersim.learning.lms.filter import Samples, add_steps, find_betas, find_errors
from hetersim.learning.lms.theory import StepBounds, measured_bounds


class Adaptation(NamedTuple):
    weights: Array
    """The server's weights after each round, shaped (rounds, taps)."""
    errors: Array
    """ŷ − βw*x̂ before each step, shaped like `y`."""
    betas: Floats
    """The compensation of each sample, shaped like `y`."""


def fedavg_lms(
    x: ArrayLike,
    y: ArrayLike,
    step: float,
    adc_bits: AdcBits = None,
    compensation: Compensation = "qa",
) -> Adaptation:
    """Fit y ≈ w*x from w = 0: in each round every device steps once, and the server averages.

    `x` is shaped (rounds, devices, taps) and `y` (rounds, devices); one device needs no axis of its
    own. `adc_bits` is one width, or one for each device. An ADC expects signals of about unit
    power. Too large a `step` gives weights that grow until they are not finite.
    """
    if not 0 < step < np.inf:
        raise InputError(f"step is {step!r}. Give a step size above 0.")
    inputs, targets, betas = _sensed(x, y, adc_bits, compensation)
    by_round = _lanes(inputs), _lanes(targets[..., None]), betas
    weights, errors = _adapt(*by_round, step / betas.shape[1])
    if np.iscomplexobj(inputs):
        real, imaginary = np.split(weights, 2, axis=1)
        weights, errors = real + 1j * imaginary, errors[:, 0] + 1j * errors[:, 1]
    return Adaptation(weights, errors.reshape(np.shape(y)), betas.reshape(np.shape(y)))


def step_bounds(
    x: ArrayLike,
    y: ArrayLike,
    adc_bits: AdcBits = None,
    compensation: Compensation = "qa",
) -> StepBounds:
    """The bounds on the `step` of `fedavg_lms`, from the moments of these samples."""
    inputs, _, betas = _sensed(x, y, adc_bits, compensation)
    regressors = (inputs * betas[..., None]).reshape(betas.size, -1)
    return measured_bounds(regressors, np.full(betas.size, 1 / betas.size), betas.shape[1])


def _sensed(
    x: ArrayLike, y: ArrayLike, adc_bits: AdcBits, compensation: Compensation
) -> tuple[Array, Array, Floats]:
    """x̂, ŷ and β, with an axis for the devices."""
    check_name(compensation)
    inputs, targets = _checked(x, y)
    widths, betas = adc_widths(adc_bits), np.ones(targets.shape)
    rounds, devices = targets.shape
    if len(widths) not in (1, devices):
        raise InputError(
            f"adc_bits lists {len(widths)} widths for {devices} devices. Give one, or one for each."
        )
    for width in np.unique(widths[widths > 0]).tolist():
        these, adc = np.flatnonzero(np.resize(widths, devices) == width), Adc(width)
        inputs[:, these] = input_labels = adc.quantize(inputs[:, these])
        targets[:, these] = target_labels = adc.quantize(targets[:, these])
        slots, found = np.tile(these, rounds), np.ones(rounds * len(these))
        digital = Samples(
            *(_lanes(v.reshape(len(slots), -1)) for v in (input_labels, target_labels))
        )
        device = sensor(width, compensation, np.iscomplexobj(inputs))
        history, scratch = np.zeros((devices, 3)), np.empty((2, len(slots)))
        find_betas(device, digital, history, slots, True, scratch, found)
        betas[:, these] = found.reshape(rounds, -1)
    return inputs, targets, betas


def _checked(x: ArrayLike, y: ArrayLike) -> tuple[Array, Array]:
    try:
        kind = complex if np.iscomplexobj(x) or np.iscomplexobj(y) else float
        inputs, targets = np.array(x, kind), np.array(y, kind)
    except (TypeError, ValueError) as error:
        raise InputError(f"x and y must be arrays of numbers: {error}") from None
    if inputs.ndim not in (2, 3) or inputs.shape[:-1] != targets.shape or inputs.size == 0:
        raise InputError(
            f"x has shape {inputs.shape} and y {targets.shape}. Give (rounds, devices, taps) and "
            "(rounds, devices), or for one device (rounds, taps) and (rounds,), none of them 0."
        )
    for name, values in (("x", inputs), ("y", targets)):
        if not np.isfinite(values).all():
            place = ", ".join(map(str, np.argwhere(~np.isfinite(values))[0]))
            raise InputError(f"{name}[{place}] is not finite. Leave such samples out.")
    return inputs.reshape(len(inputs), -1, inputs.shape[-1]), targets.reshape(len(inputs), -1)


def _lanes(vectors: Array) -> Floats:
    """From (…, samples, taps) to the kernels' (…, rows, lanes)."""
    rows = np.swapaxes(vectors, -1, -2)
    parts = [rows.real, rows.imag] if np.iscomplexobj(rows) else [rows]
    return np.ascontiguousarray(np.concatenate(parts, axis=-2))


@kernel
def _adapt(x: Floats, y: Floats, betas: Floats, rate: float) -> tuple[Floats, Floats]:
    rounds, rows, devices = x.shape
    served, errors = np.empty((rounds, rows)), np.empty(y.shape)
    weights, scaled = np.zeros((rows, devices)), np.empty(y.shape[1:])
    totals, rates = np.zeros((rows, devices)), np.full(devices, rate)
    for now in range(rounds):
        find_errors(weights, x[now], y[now], betas[now], scaled)
        for part in range(len(scaled)):
            for device in range(devices):
                errors[now, part, device] = scaled[part, device]
        add_steps(x[now], scaled, betas[now], rates, totals)
        for row in range(rows):
            weight = weights[row, 0]
            for device in range(devices):
                weight += totals[row, device]
            for device in range(devices):
                weights[row, device], totals[row, device] = weight, 0
            served[now, row] = weight
    return served, errors
