"""Matrix products for shapes that BLAS serves badly: few rows, scattered entries, many zeros.

Each works on five rows of a *panel* at a time, a panel being the columns that fill a `Pair`. Past
the last row the last is repeated, which writes the same answer twice.
"""

import math
from typing import NamedTuple

import numpy as np

from hetersim.arrays import Array, Ints
from hetersim.jit import inline_kernel, kernel
from hetersim.learning.neural.layers.simd import (
    PAIR_BYTES,
    REGISTER_BYTES,
    Pair,
    fma,
    lanes,
    load,
    prefetch,
    spread,
    store,
    totals,
    zero,
)

_DOT_TERMS = 640
"""Columns of a dot product taken at a time, so that ten rows stay in the first-level cache."""
EVERY = 1 << 30
"""A depth or span that takes the whole matrix as one block."""


class Scattered(NamedTuple):
    """A matrix whose entry (i, j) is `values[rows[i] + columns[j]]`, such as an image's patches."""

    values: Array
    rows: Ints
    columns: Ints


class Panels(NamedTuple):
    """A matrix whose row i of panel p starts at `values[i × row_step + p × panel_step]`."""

    values: Array
    row_step: int
    panel_step: int


class Sparse(NamedTuple):
    """A matrix whose row i has the entries `starts[i]:starts[i + 1]`."""

    values: Array
    places: Ints
    """Where the row of the right-hand matrix that each entry multiplies starts."""
    starts: Ints


def fills_panels(columns: int, itemsize: int) -> bool:
    return columns * itemsize % PAIR_BYTES == 0


def aligned(shape: tuple[int, ...], dtype: np.dtype) -> Array:
    """An empty array whose panels do not straddle cache lines."""
    size = math.prod(shape) * dtype.itemsize
    raw = np.empty(size + PAIR_BYTES, np.uint8)
    start = -raw.ctypes.data % PAIR_BYTES
    return raw[start : start + size].view(dtype).reshape(shape)


def aligned_copy(array: Array) -> Array:
    copy = aligned(array.shape, array.dtype)
    copy[...] = array
    return copy


def packed(matrix: Array) -> Panels:
    """A copy in which each panel is contiguous. All axes but the last count as rows."""
    width = PAIR_BYTES // matrix.itemsize
    copy = aligned_copy(np.moveaxis(matrix.reshape(*matrix.shape[:-1], -1, width), -2, 0))
    return Panels(copy.ravel(), width, copy[0].size)


@kernel
def scattered(matrix: Array) -> Scattered:
    count, columns = matrix.shape
    return Scattered(matrix.reshape(-1), np.arange(0, count * columns, columns), np.arange(columns))


@kernel
def in_place(matrix: Array) -> Panels:
    return Panels(matrix.reshape(-1), matrix.shape[1], 2 * lanes(matrix))


@inline_kernel
def _five(first: int, count: int) -> tuple[int, int, int, int, int]:
    last = count - 1
    return (
        first,
        min(first + 1, last),
        min(first + 2, last),
        min(first + 3, last),
        min(first + 4, last),
    )


@inline_kernel
def _panel(values: Array, at: int) -> Pair:
    return load(values, at, at + lanes(values))


@kernel
def add_product(a: Scattered, b: Panels, c: Array, base: Array, depth: int, span: int) -> None:
    """c ← base + a·b, where `base` is c itself or one row.

    b is taken in blocks of `depth` rows by `span` panels, which should stay in cache.
    """
    (count, columns), width, terms = c.shape, 2 * lanes(c), len(a.columns)
    values, rows, places, right = a.values, a.rows, a.columns, b.values
    for top in range(0, terms, depth):
        start = c if top else base
        step = columns if len(start) > 1 else 0
        for left in range(0, columns // width, span):
            for first in range(0, count, 5):
                i0, i1, i2, i3, i4 = _five(first, count)
                a0, a1, a2, a3, a4 = rows[i0], rows[i1], rows[i2], rows[i3], rows[i4]
                for panel in range(left, min(left + span, columns // width)):
                    j, at = panel * width, top * b.row_step + panel * b.panel_step
                    c0, c1 = _panel(start, i0 * step + j), _panel(start, i1 * step + j)
                    c2, c3 = _panel(start, i2 * step + j), _panel(start, i3 * step + j)
                    c4 = _panel(start, i4 * step + j)
                    for term in range(top, min(top + depth, terms)):
                        place, row = places[np.uint64(term)], _panel(right, at)
                        prefetch(right, at + 128)
                        c0 = fma(spread(values, a0 + place), row, c0)
                        c1 = fma(spread(values, a1 + place), row, c1)
                        c2 = fma(spread(values, a2 + place), row, c2)
                        c3 = fma(spread(values, a3 + place), row, c3)
                        c4 = fma(spread(values, a4 + place), row, c4)
                        at += b.row_step
                    store(c, i0 * columns + j, c0)
                    store(c, i1 * columns + j, c1)
                    store(c, i2 * columns + j, c2)
                    store(c, i3 * columns + j, c3)
                    store(c, i4 * columns + j, c4)


def times_transposed(a: Array, b: Array) -> Array:
    """a·bᵀ, for a few rows of a and a large b."""
    groups, width = -(-len(a) // 5), REGISTER_BYTES // a.itemsize
    interleaved = np.resize(a, (groups, 5, a.shape[1] // width, width)).swapaxes(1, 2)
    c = np.zeros((5 * groups, len(b) + 1), a.dtype)
    _add_dots(aligned_copy(interleaved), b, c)
    return c[: len(a), :-1]


@kernel
def _add_dots(a: Array, b: Array, c: Array) -> None:
    """Each register of the pair serves its own row of b."""
    (count, terms), width = b.shape, lanes(c)
    for left in range(0, terms, _DOT_TERMS):
        for j in range(0, count, 2):
            upper, lower = j * terms, min(j + 1, count - 1) * terms
            for group in range(len(a)):
                c0 = c1 = c2 = c3 = c4 = zero(c)
                at, ahead = 5 * (group * terms + left), (j + 4 + group % 2) * terms
                for k in range(left, min(left + _DOT_TERMS, terms), width):
                    both = load(b, upper + k, lower + k)
                    prefetch(b, ahead + k)
                    c0 = fma(load(a, at, at), both, c0)
                    c1 = fma(load(a, at + width, at + width), both, c1)
                    c2 = fma(load(a, at + 2 * width, at + 2 * width), both, c2)
                    c3 = fma(load(a, at + 3 * width, at + 3 * width), both, c3)
                    c4 = fma(load(a, at + 4 * width, at + 4 * width), both, c4)
                    at += 5 * width
                sums = totals(c0), totals(c1), totals(c2), totals(c3), totals(c4)
                for i in range(5):
                    c[5 * group + i, j] += sums[i][0]
                    c[5 * group + i, j + 1] += sums[i][1]


@kernel
def compress(a: Scattered, b_rows: Ints, into: Sparse) -> None:
    """Keep a's entries that are not zero, each with where the row of b that it meets starts."""
    count = np.uint64(0)
    for i, row in enumerate(a.rows):
        for j, column in enumerate(a.columns):
            value = a.values[np.uint64(row + column)]
            into.values[count], into.places[count] = value, b_rows[j]
            count += np.uint64(value != 0)
        into.starts[i + 1] = count


@kernel
def add_sparse_product(a: Sparse, b: Scattered, c: Scattered) -> None:
    """c ← c + a·b. Here the columns of b and c are whole panels, taken five at a time."""
    for first in range(0, len(c.columns), 5):
        j0, j1, j2, j3, j4 = _five(first, len(c.columns))
        b0, b1, b2, b3, b4 = (
            b.columns[j0],
            b.columns[j1],
            b.columns[j2],
            b.columns[j3],
            b.columns[j4],
        )
        for i, row in enumerate(c.rows):
            c0, c1 = _panel(c.values, row + c.columns[j0]), _panel(c.values, row + c.columns[j1])
            c2, c3 = _panel(c.values, row + c.columns[j2]), _panel(c.values, row + c.columns[j3])
            c4 = _panel(c.values, row + c.columns[j4])
            for entry in range(a.starts[i], a.starts[i + 1]):
                value, at = spread(a.values, entry), a.places[np.uint64(entry)]
                c0 = fma(value, _panel(b.values, at + b0), c0)
                c1 = fma(value, _panel(b.values, at + b1), c1)
                c2 = fma(value, _panel(b.values, at + b2), c2)
                c3 = fma(value, _panel(b.values, at + b3), c3)
                c4 = fma(value, _panel(b.values, at + b4), c4)
            store(c.values, row + c.columns[j0], c0)
            store(c.values, row + c.columns[j1], c1)
            store(c.values, row + c.columns[j2], c2)
            store(c.values, row + c.columns[j3], c3)
            store(c.values, row + c.columns[j4], c4)
