"""The coefficient β with which each filter makes up for its ADC."""

from collections.abc import Callable
from functools import cache
from typing import Literal, TypeAlias, get_args

import numpy as np

from hetersim.arrays import Floats
from hetersim.errors import InputError, did_you_mean
from hetersim.learning.lms.adc import Adc
from hetersim.learning.lms.filter import CALIBRATED, NONE, QA, UNQUANTIZED, Sensor
from hetersim.learning.lms.lookup import Curve, tabulate

Compensation: TypeAlias = Literal["none", "qa", "calibrated"]

_KNOTS = 65
_VARIANCES = 2 ** np.linspace(-12, 12, 769)
"""The input powers that `calibrated` can tell apart: 36 dB either side of the design power."""


def check_name(compensation: str) -> None:
    if compensation not in get_args(Compensation):
        hint = did_you_mean(str(compensation), get_args(Compensation))
        raise InputError(f"compensation {compensation!r} is unknown. {hint}")


def qa_beta(adc: Adc, variance: Floats, complex_signal: bool) -> Floats:
    """The paper's equation 28, β = g²v / (g²v + D), with its gain as printed in equation 10.

    g = Σ lⱼ (exp(−τⱼ²/v) − exp(−τⱼ₊₁²/v)) / √(πv) is Bussgang's gain for a complex signal. With
    the unscaled thresholds and labels of a real one, it is the gain at half the variance.
    """
    signal = adc.gain(variance if complex_signal else variance / 2) ** 2 * variance
    return signal / (signal + adc.distortion)


def settled_beta(
    adc: Adc,
    compensation: Compensation,
    input_power: Floats,
    target_power: Floats,
    complex_signal: bool,
) -> Floats:
    """β for a device that knows the mean powers of x̂ and ŷ."""
    if compensation == "qa":
        return smoothly(
            lambda power: qa_beta(adc, power + adc.distortion, complex_signal), input_power
        )
    if compensation == "none":
        return np.ones_like(input_power)
    powers, for_input, for_target = _calibration(adc.bits)
    return np.interp(input_power, powers, for_input) * np.interp(target_power, powers, for_target)


def smoothly(function: Callable[[Floats], Floats], values: Floats) -> Floats:
    """A smooth function of many positive values, from a few evaluations."""
    if values.size <= _KNOTS:
        return function(values)
    knots = np.geomspace(values.min(), values.max(), _KNOTS)
    return np.interp(np.log(values), np.log(knots), function(knots))


@cache
def _calibration(bits: int) -> tuple[Floats, Floats, Floats]:
    """The ADC's power curve P(σ), and along it g(σ)σ²/P and g(σ). One bit shows no scale."""
    adc = Adc(bits)
    variances = _VARIANCES if bits > 1 else np.ones(1)
    powers, gains = adc.power(variances), adc.gain(variances)
    telling = powers >= powers[0] * (1 + 1e-4) if bits > 1 else np.ones(1, bool)
    return powers[telling], (gains * variances / powers)[telling], gains[telling]


@cache
def sensor(bits: int | None, compensation: Compensation, complex_signal: bool) -> Sensor:
    """What kernels need of an ADC and its compensation. Unquantized sensing needs none."""
    adc, unused = Adc(bits or 1), tabulate(np.ones_like, 1, 1)
    table = adc.converter(np.float32, complex_signal)
    if bits is None or compensation == "none":
        return Sensor(NONE if bits else UNQUANTIZED, table, unused, unused, adc.distortion)
    if compensation == "qa":
        return Sensor(QA, table, _qa_curve(adc, complex_signal), unused, adc.distortion)
    powers, *factors = _calibration(bits)
    for_input, for_target = (_along(powers, factor) for factor in factors)
    return Sensor(CALIBRATED, table, for_input, for_target, adc.distortion)


def _qa_curve(adc: Adc, complex_signal: bool) -> Curve:
    widest = adc.labels[-1] ** 2 + adc.distortion
    return tabulate(lambda variance: qa_beta(adc, variance, complex_signal), adc.distortion, widest)


def _along(powers: Floats, factors: Floats) -> Curve:
    return tabulate(lambda power: np.interp(power, powers, factors), powers[0], powers[-1])
