"""The filter on recorded arrays, in order and in float64, with no simulator around it."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from hetersim.arrays import Array, Floats
from hetersim.errors import InputError
from hetersim.jit import inner_kernel, kernel
from hetersim.learning.lms.adc import Adc, AdcBits, adc_widths
from hetersim.learning.lms.compensation import Compensation, check_name, sensor
from hetersim.learning.lms.filter import Samples, Sensor, adapt, find_beta
from hetersim.learning.lms.lanes import LANES, load, repeated, store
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
    rows = _real_rows(inputs), _real_rows(targets[..., None])
    weights, errors = _run(*rows, betas, step / betas.shape[1])
    if np.iscomplexobj(inputs):
        real, imaginary = np.split(weights, 2, axis=1)
        weights, errors = real + 1j * imaginary, errors.view(complex)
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
        count, device = target_labels.size, sensor(width, compensation, np.iscomplexobj(inputs))
        x_rows, y_rows = (_real_rows(v.reshape(count, -1)) for v in (input_labels, target_labels))
        betas[:, these] = (
            _betas(device, x_rows, y_rows, len(these)).ravel()[:count].reshape(rounds, -1)
        )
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


def _real_rows(vectors: Array) -> Floats:
    """Real parts and then any imaginary ones, along the last axis."""
    parts = [vectors.real, vectors.imag] if np.iscomplexobj(vectors) else [vectors]
    return np.ascontiguousarray(np.concatenate(parts, axis=-1))


@inner_kernel
def _fill(digital: Samples, x: Floats, y: Floats) -> None:
    for lane in range(len(x)):
        for row in range(len(digital.x)):
            digital.x[row, lane] = x[lane, row]
        for part in range(len(digital.y)):
            digital.y[part, lane] = y[lane, part]


@kernel
def _betas(sensor: Sensor, x: Floats, y: Floats, devices: int) -> Floats:
    """For samples in rows, which come from the devices in turn."""
    digital = Samples(np.zeros((x.shape[1], LANES)), np.zeros((y.shape[1], LANES)))
    history, scratch = np.zeros((devices, 3)), np.zeros((2, LANES))
    betas, slots = np.zeros((-(-len(x) // LANES), LANES)), np.empty(LANES, np.int64)
    for start in range(0, len(x), LANES):
        _fill(digital, x[start : start + LANES], y[start : start + LANES])
        for lane in range(LANES):
            slots[lane] = (start + lane) % devices if start + lane < len(x) else -1
        store(betas, start // LANES, find_beta(sensor, digital, history, slots, True, scratch))
    return betas


@kernel
def _run(x: Floats, y: Floats, betas: Floats, rate: float) -> tuple[Floats, Floats]:
    """The weights after each round, and the errors before it."""
    (rounds, devices, size), parts = x.shape, y.shape[2]
    served, errors = np.zeros((rounds, size)), np.zeros((rounds, devices, parts))
    digital = Samples(np.zeros((size, LANES)), np.zeros((parts, LANES)))
    weights, steps = np.zeros((size, LANES)), np.zeros((size, LANES))
    beta, found = np.zeros((1, LANES)), np.zeros((parts, LANES))
    for now in range(rounds):
        for start in range(0, devices, LANES):
            end = min(start + LANES, devices)
            _fill(digital, x[now, start:end], y[now, start:end])
            store(beta, 0, 0)
            for device in range(start, end):
                beta[0, device - start] = betas[now, device]
            adapt(weights, digital, load(beta, 0), repeated(rate, beta), found, steps)
            for device in range(start, end):
                for part in range(parts):
                    errors[now, device, part] = found[part, device - start]
        for row in range(size):
            served[now, row] = weights[row, 0]
            for lane in range(min(devices, LANES)):
                served[now, row] += steps[row, lane]
            store(weights, row, served[now, row])
            store(steps, row, 0)
    return served, errors
