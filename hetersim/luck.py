"""Keyed randomness: a draw depends on what it is for, never on the draws before it.

A *key* is an int64 that names a stream of numbers. `fork` derives a key from a key and a number,
and `uniform(key, index)` reads any place in a stream. Variants with one seed thus meet the same
devices, links and data order, whatever else they do.
"""

import math
from enum import IntEnum

import numpy as np

from hetersim.arrays import Floats, Ints
from hetersim.jit import inline_kernel, kernel


class Purpose(IntEnum):
    """What a stream is for. The numbers are part of every result, so they never change."""

    CLASS = 1
    LINK = 2
    AVAILABILITY = 3
    SPEED = 4
    SELECTION = 5
    TASK = 6
    COSTS = 7
    ORDER = 8
    DITHER = 9
    ROUNDING = 10
    INIT = 11
    EVALUATION = 12
    DROPOUT = 13
    SAMPLES = 14
    POLICY = 15
    DATA = 16


@inline_kernel
def _hash(key: int, number: int) -> np.uint64:
    """Output `number` of the SplitMix64 generator that starts from `key`."""
    z = np.uint64(key) + (np.uint64(number) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return z ^ (z >> np.uint64(31))


@inline_kernel
def fork(key: int, number: int) -> int:
    """The key of an independent stream. A seed is a key too."""
    return np.int64(_hash(key, number))  # type: ignore[return-value]


@inline_kernel
def uniform(key: int, index: int) -> float:
    """A draw from the open interval (0, 1)."""
    return (float(np.int64(_hash(key, index) >> np.uint64(12))) + 0.5) * 2.0**-52


@inline_kernel
def bits32(key: int, index: int) -> np.uint32:
    """32 random bits from 32-bit arithmetic alone, for SIMD loops over millions of values.

    Numba's operators widen to 64 bits, which halves the SIMD width. NumPy's functions do not.
    """
    z = np.add(np.uint32(index), np.uint32(key))
    z = np.multiply(_shift_xor(z, 16), np.uint32(0x21F0AAAD))
    z = np.bitwise_xor(z, np.uint32(key >> 32))
    z = np.multiply(_shift_xor(z, 15), np.uint32(0x735A2D97))
    return _shift_xor(z, 15)


@inline_kernel
def _shift_xor(z: np.uint32, places: int) -> np.uint32:
    return np.uint32(np.bitwise_xor(z, np.right_shift(z, np.uint32(places))))


@kernel
def permuted(key: int, position: int, size: int) -> int:
    """Entry `position` of a random permutation of `range(size)`, without building it.

    A Feistel network permutes the next power of four, and is applied until it lands in range.
    """
    half = 3
    while 1 << 2 * half < size:
        half += 1
    mask = (1 << half) - 1
    while True:
        left, right = position >> half, position & mask
        for turn in range(6):
            left, right = right, left ^ (fork(key, 6 * right + turn) & mask)
        position = left << half | right
        if position < size:
            return position


@kernel
def shuffle_front(key: int, values: Ints, count: int) -> None:
    """Move a random choice of `count` values to the front, in random order (Fisher-Yates)."""
    for place in range(count):
        other = place + int(uniform(key, place) * (len(values) - place))
        values[place], values[other] = values[other], values[place]


@kernel
def normal_cdf(z: float) -> float:
    return 0.5 * math.erfc(-z * math.sqrt(0.5))


@kernel
def normal_quantile(p: float) -> float:
    """The inverse of `normal_cdf`: a rational guess, then one third-order correction.

    The guess is formula 26.2.23 of Abramowitz and Stegun. The result is within 1e-8.
    """
    tail = min(p, 1 - p)
    t = math.sqrt(-2 * math.log(tail))
    z = (2.515517 + t * (0.802853 + t * 0.010328)) / (
        1 + t * (1.432788 + t * (0.189269 + t * 0.001308))
    ) - t
    miss = (normal_cdf(z) - tail) * math.sqrt(2 * math.pi) * math.exp(z * z / 2)
    z -= miss / (1 + z * miss / 2)
    return z if p < 0.5 else -z


@kernel
def _uniforms(key: int, indices: Ints) -> Floats:
    draws = np.empty(len(indices))
    for place, index in enumerate(indices):
        draws[place] = uniform(key, index)
    return draws


@kernel
def _normals(key: int, indices: Ints) -> Floats:
    draws = _uniforms(key, indices)
    for place in range(len(draws)):
        draws[place] = normal_quantile(draws[place])
    return draws


class Luck:
    """The streams under one key, for code that is not compiled.

    `Luck(seed).of(Purpose.POLICY, round).normal(devices)` gives each device its own draw.
    """

    def __init__(self, key: int) -> None:
        self.key = key

    def of(self, *numbers: int) -> "Luck":
        key = self.key
        for number in numbers:
            key = fork(key, int(number))
        return Luck(key)

    def uniform(self, indices: Ints) -> Floats:
        return _uniforms(self.key, np.asarray(indices, np.int64))

    def normal(self, indices: Ints) -> Floats:
        return _normals(self.key, np.asarray(indices, np.int64))

    def generator(self) -> np.random.Generator:
        """A NumPy generator, for bulk draws. Making one is too slow to do for each task."""
        return np.random.default_rng(self.key % 2**64)
