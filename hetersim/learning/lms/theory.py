"""What to expect of the filters: the largest stable step size, and the steady-state MSD.

A device steps along u = βx̂, so the server's error is multiplied in each round by I − μH, where H is
the mean of uu* over the N devices that report. Samples are taken to be independent.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from hetersim.arrays import Array, Floats
from hetersim.errors import InputError
from hetersim.learning.lms.adc import Adc, AdcBits, adc_widths
from hetersim.learning.lms.compensation import Compensation, check_name, settled_beta, smoothly

RANK_TOLERANCE = 1e-10
"""Eigenvalues below this share of the largest belong to features that repeat others."""


class StepBounds(NamedTuple):
    mean: float
    """Equation 24, 2 / λmax(E[H]): with a larger step, the mean of the weights diverges."""
    mean_square: float
    """With a smaller step, their mean square converges as well."""


class _Seen(NamedTuple):
    """For each device, the moments of u = βx̂ and ŷ."""

    input_power: Floats
    target_power: Floats
    linear: Floats
    cubic: Floats
    """E[uŷ*] is linear × w_opt + cubic × w_opt³, entry by entry, to third order."""


@dataclass(frozen=True)
class Network:
    """Devices with white Gaussian inputs and noise, and a target of random direction.

    `input_variance`, `noise_variance` and `adc_bits` are each one value, or one for each device.
    The variances may also have a row for each of several trials.
    """

    taps: int
    input_variance: ArrayLike
    noise_variance: ArrayLike
    adc_bits: AdcBits = None
    compensation: Compensation = "qa"
    target_norm: float = 1.0
    complex_signal: bool = False

    def step_bounds(self, reporting: float | None = None) -> StepBounds:
        """The bounds on μ when so many devices report in each round (default: all).

        For equal devices of power σ², they are 2/σ² and 2 / (σ²(1 + (M + 1)/N)).
        """
        powers = self._seen().input_power
        h, h_squared = powers.mean(), self._square_of_h(powers, reporting).mean()
        return StepBounds(float(2 / h), float(2 * h / h_squared))

    def steady_msd(self, step: float, reporting: float | None = None) -> float:
        """E‖w_opt − w‖² in the steady state, which is infinite past the mean-square bound.

        The weights settle around αw_opt + γw_opt³. To that bias, each device's residual error J
        adds μM·mean(power × J) / N(2E[H] − μE[H²]). This is exact for unquantized sensing. With an
        ADC it takes β as constant and the distortion as independent, which needs many taps.
        """
        powers, target_powers, linear, cubic = self._seen()
        h = _over_devices(powers)
        damping = 2 * h - step * self._square_of_h(powers, reporting)
        if (damping <= 0).any():
            return math.inf
        alpha, gamma = _over_devices(linear) / h, _over_devices(cubic) / h
        second, fourth, sixth = self._sums_of_powers()
        bias = (alpha - 1) ** 2 * second + 2 * (alpha - 1) * gamma * fourth + gamma**2 * sixth
        explained = alpha * (2 * (linear * second + cubic * fourth) - alpha * powers * second)
        residuals = np.maximum(target_powers - explained, 0)
        noise = self.taps * _over_devices(powers * residuals) / (reporting or powers.shape[1])
        return float(np.mean(bias + step * noise / damping))

    def _sums_of_powers(self) -> tuple[float, float, float]:
        """E[Σw²], E[Σw⁴] and E[Σw⁶] over the real entries of a point on a sphere."""
        entries, second = self.taps * (2 if self.complex_signal else 1), self.target_norm**2
        fourth = second * 3 * second / (entries + 2)
        return second, fourth, fourth * 5 * second / (entries + 4)

    def _square_of_h(self, powers: Floats, reporting: float | None) -> Floats:
        """E[H²], from a Gaussian's fourth moment."""
        excess = (self.taps + (0 if self.complex_signal else 1)) / (reporting or powers.shape[1])
        return _over_devices(powers) ** 2 + excess * _over_devices(powers**2)

    def _seen(self) -> _Seen:
        inputs, noises, widths = self._devices()
        targets = inputs * self.target_norm**2 + noises
        seen = np.stack([inputs, targets, inputs, np.zeros_like(inputs)])
        for width in np.unique(widths[widths > 0]):
            these = widths == width
            seen[:, these] = self._through(Adc(width), inputs[these], targets[these])
        return _Seen(*seen)

    def _through(self, adc: Adc, inputs: Floats, targets: Floats) -> _Seen:
        """By Price's theorem, E[x̂ŷ] = gₓgᵧc + ⅔gₓ′gᵧ′c³ + …, with c = E[xy] and g′ = dg/dσ²."""

        def slope(variance: Floats) -> Floats:
            return (adc.gain(variance * 1.01) - adc.gain(variance * 0.99)) / (0.02 * variance)

        input_power, target_power = (
            signal * smoothly(lambda v: adc.power(v) / v, signal) for signal in (inputs, targets)
        )
        beta = settled_beta(adc, self.compensation, input_power, target_power, self.complex_signal)
        linear = smoothly(adc.gain, inputs) * smoothly(adc.gain, targets) * inputs
        cubic = 2 / 3 * smoothly(slope, inputs) * smoothly(slope, targets) * inputs**3
        return _Seen(beta**2 * input_power, target_power, beta * linear, beta * cubic)

    def _devices(self) -> tuple[Array, ...]:
        """The variances and ADC widths, each shaped (trials, devices)."""
        check_name(self.compensation)
        inputs = np.array(self.input_variance, float, ndmin=2)
        noises, widths = np.array(self.noise_variance, float), adc_widths(self.adc_bits)
        if not (inputs.size and (inputs > 0).all() and (noises >= 0).all() and self.taps >= 1):
            raise InputError(
                "taps and input_variance must be above 0, and noise_variance 0 or more."
            )
        try:
            return np.broadcast_arrays(inputs, noises, widths)
        except ValueError:
            raise InputError(
                "input_variance, noise_variance and adc_bits differ in length. "
                "Give each one value, or one for each device."
            ) from None


def _over_devices(values: Floats) -> Floats:
    means: Floats = values.mean(1, keepdims=True)
    return means


def measured_bounds(regressors: Array, shares: Floats, reporting: float) -> StepBounds:
    """The bounds for regressors u of any distribution, given as rows with their probabilities.

    With R = E[uu*] and E[H²] = (1 − 1/N)R² + E[‖u‖²uu*]/N, the error's mean square shrinks in
    every direction while μE[H²] < 2R. That is sufficient, and for white inputs necessary too.
    """
    weighted = regressors.T * shares
    eigenvalues, vectors = np.linalg.eigh(weighted @ regressors.conj())
    if eigenvalues[-1] <= 0:
        return StepBounds(math.inf, math.inf)
    spanned = eigenvalues > RANK_TOLERANCE * eigenvalues[-1]
    whitening = vectors[:, spanned] / np.sqrt(eigenvalues[spanned])
    fourth = (weighted * (abs(regressors) ** 2).sum(1)) @ regressors.conj()
    square = whitening.conj().T @ fourth @ whitening / reporting
    square += np.diag((1 - 1 / reporting) * eigenvalues[spanned])
    return StepBounds(float(2 / eigenvalues[-1]), float(2 / np.linalg.eigvalsh(square)[-1]))


def tightest(bounds: Iterable[StepBounds]) -> StepBounds:
    return StepBounds(*map(min, zip(*bounds, strict=True)))
