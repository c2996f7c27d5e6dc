"""The analog-to-digital converter, and what it does to a Gaussian signal."""

import math
from collections.abc import Callable, Sequence
from functools import cache, cached_property
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from hetersim.arrays import Array, Floats, Ints
from hetersim.errors import InputError
from hetersim.jit import kernel
from hetersim.learning.lms.lanes import LANES
from hetersim.learning.lms.lloyd_max import lloyd_max
from hetersim.learning.lms.lookup import Converter, convert, converter

AdcBits: TypeAlias = int | Sequence[int | None] | None
"""One width or one for each device. None is unquantized."""

MAX_BITS = 16
_BUNDLES = 256
"""Thresholds whose squares are within 1/256 of each other count as one in sums over thresholds."""

_solved = cache(lloyd_max)


class Adc:
    """The Lloyd-Max quantizer for a Gaussian signal of unit power.

    A complex signal's I and Q are quantized apart, by the same quantizer scaled by 1/√2.
    """

    def __init__(self, bits: int) -> None:
        if isinstance(bits, bool) or bits not in range(1, MAX_BITS + 1):
            raise InputError(
                f"An ADC has a whole number of bits from 1 to {MAX_BITS}, not {bits!r}."
            )
        self.bits = int(bits)
        self._cells = _solved(self.bits)

    def __repr__(self) -> str:
        return f"Adc({self.bits})"

    @property
    def thresholds(self) -> Floats:
        """The 2^bits − 1 finite thresholds, in order."""
        return np.concatenate([-self._cells.starts[:0:-1], self._cells.starts])

    @property
    def labels(self) -> Floats:
        """The 2^bits outputs, in order."""
        return np.concatenate([-self._cells.centroids[::-1], self._cells.centroids])

    @property
    def distortion(self) -> float:
        """The mean square error for an input of unit power."""
        return self._cells.distortion

    def converter(self, real: type[np.floating], complex_signal: bool) -> Converter:
        """The table with which kernels quantize real numbers, or the parts of complex ones."""
        scale = math.sqrt(0.5) if complex_signal else 1.0
        return converter(scale * self._cells.starts, scale * self._cells.centroids, real)

    def quantize(self, signal: ArrayLike) -> Array:
        """The label of each value, real or complex. NaN stays NaN."""
        complex_signal = np.iscomplexobj(signal)
        values = np.array(signal, complex if complex_signal else float, order="C")
        parts = values.reshape(-1).view(float)
        rows = np.pad(parts, (0, -len(parts) % LANES)).reshape(-1, LANES)
        convert(self.converter(np.float64, complex_signal), rows, rows)
        np.copyto(parts, rows.ravel()[: len(parts)], where=~np.isnan(parts))
        return values

    def gain(self, variance: ArrayLike) -> Floats:
        """Bussgang's gain E[x̂x*] / E|x|² for Gaussian input of this variance, real or complex.

        g = Σ lⱼ (exp(−τⱼ²/2σ²) − exp(−τⱼ₊₁²/2σ²)) / √(2πσ²)
        """
        return self._over_variances(_gains, self._label_steps, variance)

    def power(self, variance: ArrayLike) -> Floats:
        """The output's power E|x̂|² for Gaussian input of this variance, real or complex."""
        return self._over_variances(_powers, self._square_steps, variance)

    @cached_property
    def _label_steps(self) -> Floats:
        return _steps(self._cells.starts, self._cells.centroids)

    @cached_property
    def _square_steps(self) -> Floats:
        return _steps(self._cells.starts, self._cells.centroids**2)

    @staticmethod
    def _over_variances(
        function: Callable[[Floats, Floats], Floats], steps: Floats, variance: ArrayLike
    ) -> Floats:
        variances = np.asarray(variance, float)
        if (variances <= 0).any():
            raise InputError(f"A variance must be above 0, and {variances.min():g} is not.")
        results: Floats = function(steps, variances.flatten()).reshape(variances.shape)
        return results[()]


def adc_widths(adc_bits: AdcBits) -> Ints:
    """One width or several as an array, with 0 for unquantized."""
    given = np.array(adc_bits, object, ndmin=1)
    known = {bits: 0 if bits is None else Adc(bits).bits for bits in set(given.flat)}
    return np.array([known[bits] for bits in given.flat], np.int64)


def _steps(starts: Floats, heights: Floats) -> Floats:
    """A staircase over |x| as rows of (τ², rise), with close steps merged at their centre.

    That leaves narrow ADCs exact, and changes a wide one's gain and power by about 1e-6.
    """
    rises, squares = np.diff(heights, prepend=0), starts**2
    bundles = np.floor(_BUNDLES * np.log(np.maximum(squares, 1e-300)))
    firsts = np.unique(bundles, return_index=True)[1]
    merged = np.add.reduceat(rises, firsts)
    return np.stack([np.add.reduceat(rises * squares, firsts) / merged, merged], axis=1)


@kernel
def _gains(steps: Floats, variances: Floats) -> Floats:
    """Each step adds its rise times the density of |x| there."""
    gains = np.zeros(len(variances))
    for place, variance in enumerate(variances):
        for square, rise in steps:
            gains[place] += rise * math.exp(-square / (2 * variance))
        gains[place] *= math.sqrt(2 / (math.pi * variance))
    return gains


@kernel
def _powers(steps: Floats, variances: Floats) -> Floats:
    """Each step adds its rise times the chance that |x| is beyond it."""
    powers = np.zeros(len(variances))
    for place, variance in enumerate(variances):
        for square, rise in steps:
            powers[place] += rise * math.erfc(math.sqrt(square / (2 * variance)))
    return powers
