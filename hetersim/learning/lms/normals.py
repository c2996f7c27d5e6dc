"""Keyed float32 normals, a row of lanes at a time: Box-Muller with polynomials and no branches."""

import math
from collections.abc import Callable

import numpy as np

from hetersim.arrays import Array, Floats
from hetersim.jit import inner_kernel
from hetersim.learning.lms.lanes import Lanes, astype, load, magnitude, root, store, view

_ROOT_HALF = 0x3F3504F3
"""The bits of √½ as a float32."""
_GOLDEN = 0x9E3779B9
"""The points (n, n × this) mod 2³² form a lattice that covers the square evenly."""


def _fit(function: Callable[[Floats], Floats], low: float, high: float, degree: int) -> Array:
    """The coefficients, lowest first, of the polynomial through the Chebyshev points."""
    series = np.polynomial.Chebyshev.interpolate(function, degree, (low, high))
    return np.array(series.convert(kind=np.polynomial.Polynomial).coef, np.float32)


_LOG = _fit(lambda x: -2 * np.log1p(x) / x, math.sqrt(0.5) - 1, math.sqrt(2) - 1, 5)
_SIN = _fit(lambda square: np.sin(np.pi / 2 * square**0.5) / square**0.5, 0, 1, 3)
_COS = _fit(lambda square: np.cos(np.pi / 2 * square**0.5), 0, 1, 3)


@inner_kernel
def random_bits(low: Lanes, high: Lanes) -> Lanes:
    """`luck.bits32` in each lane. `low` is the key's low half plus the index."""
    z = (low ^ (low >> 16)) * 0x21F0AAAD ^ high
    z = (z ^ (z >> 15)) * 0x735A2D97
    return z ^ (z >> 15)


@inner_kernel
def draw_normals(low: Lanes, high: Lanes, first: Lanes, others: Lanes, out: Array) -> None:
    """Fill `out`, which has an even number of rows, from each lane's own stream.

    The first pair of rows has the variance `first`, and the rest `others`. A pair uses one place
    in a stream. The normals are within 1e-4 of the exact transform's, and reach out to 6.6 σ.
    """
    # Three short loops run faster than one long chain of operations.
    for row in range(0, len(out), 2):
        store(out, row, view(random_bits(low + row // 2, high), np.float32))
    for row in range(0, len(out), 2):
        variance = others if row else first
        store(out, row + 1, variance * _minus_two_logs(view(load(out, row), np.int32)))
    for row in range(0, len(out), 2):
        number = view(load(out, row), np.int32)
        radius = view(view(root(load(out, row + 1)), np.int32) | number & -(2**31), np.float32)
        angle = astype(number * _GOLDEN, np.float32) * 2.0**-31  # within ± one right angle
        a2 = angle * angle
        cosine = _COS[0] + a2 * (_COS[1] + a2 * (_COS[2] + a2 * _COS[3]))
        sine = angle * (_SIN[0] + a2 * (_SIN[1] + a2 * (_SIN[2] + a2 * _SIN[3])))
        store(out, row, radius * cosine)
        store(out, row + 1, radius * sine)


@inner_kernel
def _minus_two_logs(number: Lanes) -> Lanes:
    """−2 ln u for u = |number| / 2³¹, from u = 2ᵉ(1 + x) with √½ ≤ 1 + x < √2."""
    size = magnitude(astype(number | 1, np.float32))
    shifted = view(size, np.int32) - (_ROOT_HALF + (31 << 23))
    x = view((shifted & 0x7FFFFF) + _ROOT_HALF, np.float32) - 1
    series = _LOG[0] + x * (_LOG[1] + x * (_LOG[2] + x * (_LOG[3] + x * (_LOG[4] + x * _LOG[5]))))
    return x * series + astype(shifted >> 23, np.float32) * (-2 * math.log(2))
