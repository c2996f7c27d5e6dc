"""Keyed float32 normals, a SIMD register at a time: Box-Muller with polynomials and no branches.

The work is cut into three short loops, which run twice as fast as one long chain of operations.
"""

import math
from collections.abc import Callable

import numpy as np

from hetersim.arrays import Array, Floats
from hetersim.jit import simd_leaf_kernel
from hetersim.luck import bits32

_F = np.float32
_ROOT_HALF = 0x3F3504F3
"""The bits of √½ as a float32."""
_GOLDEN = np.uint32(0x9E3779B9)
"""The points (n, n × this) mod 2³² form a lattice that covers the square evenly."""


def _fit(function: Callable[[Floats], Floats], low: float, high: float, degree: int) -> Array:
    """The coefficients, lowest first, of the polynomial through the Chebyshev points."""
    series = np.polynomial.Chebyshev.interpolate(function, degree, (low, high))
    return np.array(series.convert(kind=np.polynomial.Polynomial).coef, _F)


_LOG = _fit(lambda x: -2 * np.log1p(x) / x, math.sqrt(0.5) - 1, math.sqrt(2) - 1, 5)
_SIN = _fit(lambda square: np.sin(np.pi / 2 * square**0.5) / square**0.5, 0, 1, 3)
_COS = _fit(lambda square: np.cos(np.pi / 2 * square**0.5), 0, 1, 3)


@simd_leaf_kernel
def draw_normals(keys: Array, start: int, variances: Array, scratch: Array, out: Array) -> None:
    """Fill each column of `out`, which has an even number of rows, from its own key's stream.

    `keys` holds the keys' low and high halves. A pair of normals uses one place in a stream, from
    `start` on. They are within 1e-4 of the exact transform's, and reach out to 6.6 σ.
    `scratch` is float32 and at least as large as `out`.
    """
    pairs, lanes = len(out) // 2, out.shape[1]
    patterns, count = scratch.view(np.int32), pairs * lanes
    for pair in range(pairs):
        for lane in range(lanes):
            key = np.int64(keys[1, lane]) << 32 | np.int64(keys[0, lane])
            patterns[pair, lane] = bits32(key, start + pair)
            scratch[np.uint64(pairs + pair), lane] = variances[lane]
    numbers, squares = patterns[:pairs].reshape(count), scratch[pairs : 2 * pairs].reshape(count)
    _square_radii(numbers, squares)
    _turn(numbers, squares, out[:pairs].reshape(count), out[pairs:].reshape(count))


@simd_leaf_kernel
def _square_radii(numbers: Array, squares: Array) -> None:
    """Turn σ² into r² = −2σ² ln u, where u = |number| / 2³¹ = 2ᵉ(1 + x) and √½ ≤ 1 + x < √2."""
    for index in range(len(numbers)):
        size = _F(abs(_F(np.int32(numbers[index] | 1))))
        shifted = np.int32(size.view(np.int32) - _ROOT_HALF - (31 << 23))
        x = np.int32((shifted & 0x7FFFFF) + _ROOT_HALF).view(_F) - _F(1)
        high = _LOG[3] + x * (_LOG[4] + x * _LOG[5])
        logs = x * (_LOG[0] + x * (_LOG[1] + x * (_LOG[2] + x * high)))
        squares[index] *= logs + _F(np.int32(shifted >> 23)) * _F(-2 * math.log(2))


@simd_leaf_kernel
def _turn(numbers: Array, squares: Array, first: Array, second: Array) -> None:
    """(r cos θ, r sin θ), with θ within ± a right angle and r given the number's sign."""
    for index in range(len(numbers)):
        radius = np.copysign(np.sqrt(squares[index]), np.int32(numbers[index]).view(_F))
        angle = _F(np.int32(np.multiply(np.uint32(numbers[index]), _GOLDEN))) * _F(2.0**-31)
        a2 = angle * angle
        first[index] = radius * (_COS[0] + a2 * (_COS[1] + a2 * (_COS[2] + a2 * _COS[3])))
        second[index] = radius * angle * (_SIN[0] + a2 * (_SIN[1] + a2 * (_SIN[2] + a2 * _SIN[3])))
