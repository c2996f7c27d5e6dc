"""Matrix products for shapes that BLAS serves badly: few rows, scattered entries, many zeros.

A *panel* is as many neighbouring columns as fill a `Pair`. Each product keeps five panels of sums
in registers. Where fewer than five are left the last is repeated, which writes its answer twice.
"""

from typing import NamedTuple

import numpy as np

from hetersim.arrays import Array, Ints
from hetersim.jit import inner_kernel, kernel, leaf_kernel
from hetersim.learning.simd import (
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

Block = tuple[int, int]
"""The rows and panels of a right-hand matrix that are taken at a time, and should stay in cache."""
WHOLE, ONE_PANEL, FEW_ROWS, SOME_ROWS = (2**30, 2**30), (2**30, 1), (32, 2**30), (256, 16)


class Matrix(NamedTuple):
    """Entry (i, j) is `values[rows[i] + columns[j]]`, so an image's patches need no copying.

    On the right of a product, and in its result, each of `columns` starts a whole panel.
    """

    values: Array
    rows: Ints
    columns: Ints


class Sparse(NamedTuple):
    """The left of a product, whose row i has the entries `starts[i]:starts[i + 1]`."""

    values: Array
    places: Ints
    """Where the row that each entry multiplies starts, in the matrix on the right."""
    starts: Ints


@kernel
def offsets(count: int, step: int) -> Ints:
    places = np.empty(count, np.int64)
    for index in range(count):
        places[index] = index * step
    return places


@kernel
def by_entry(array: Array) -> Matrix:
    count, columns = array.shape
    return Matrix(array.reshape(-1), offsets(count, columns), offsets(columns, 1))


@kernel
def by_panel(array: Array) -> Matrix:
    (count, columns), width = array.shape, 2 * lanes(array)
    return Matrix(array.reshape(-1), offsets(count, columns), offsets(columns // width, width))


@inner_kernel
def panel(values: Array, at: int) -> Pair:
    return load(values, at, at + lanes(values))


@inner_kernel
def _five(offsets: Ints, first: int) -> tuple[int, int, int, int, int]:
    last = len(offsets) - 1
    return (
        offsets[np.uint64(first)],
        offsets[np.uint64(min(first + 1, last))],
        offsets[np.uint64(min(first + 2, last))],
        offsets[np.uint64(min(first + 3, last))],
        offsets[np.uint64(min(first + 4, last))],
    )


@leaf_kernel
def add_product(a: Matrix, b: Matrix, c: Matrix, base: Array, block: Block) -> None:
    """c ← c + a·b, or base + a·b unless the row `base` is empty."""
    depth, span = block
    for top in range(0, len(a.columns), depth):
        fresh = top == 0 and len(base) > 0
        for left in range(0, len(c.columns), span):
            for first in range(0, len(c.rows), 5):
                a0, a1, a2, a3, a4 = _five(a.rows, first)
                i0, i1, i2, i3, i4 = _five(c.rows, first)
                for column in range(left, min(left + span, len(c.columns))):
                    j, corner = c.columns[np.uint64(column)], b.columns[np.uint64(column)]
                    if fresh:
                        c0 = c1 = c2 = c3 = c4 = panel(base, column * 2 * lanes(base))
                    else:
                        c0, c1 = panel(c.values, i0 + j), panel(c.values, i1 + j)
                        c2, c3 = panel(c.values, i2 + j), panel(c.values, i3 + j)
                        c4 = panel(c.values, i4 + j)
                    for term in range(top, min(top + depth, len(a.columns))):
                        k, at = a.columns[np.uint64(term)], corner + b.rows[np.uint64(term)]
                        row = panel(b.values, at)
                        prefetch(b.values, at + 128)
                        c0 = fma(spread(a.values, a0 + k), row, c0)
                        c1 = fma(spread(a.values, a1 + k), row, c1)
                        c2 = fma(spread(a.values, a2 + k), row, c2)
                        c3 = fma(spread(a.values, a3 + k), row, c3)
                        c4 = fma(spread(a.values, a4 + k), row, c4)
                    store(c.values, i0 + j, c0)
                    store(c.values, i1 + j, c1)
                    store(c.values, i2 + j, c2)
                    store(c.values, i3 + j, c3)
                    store(c.values, i4 + j, c4)


@leaf_kernel
def add_dots(a: Array, b: Array, c: Array) -> None:
    """c ← c + a·bᵀ. Each register of the pair serves its own row of b.

    a is groups × registers × five rows × lanes, and c has a spare column.
    """
    (count, terms), width = b.shape, lanes(c)
    for j in range(0, count, 2):
        upper, lower = j * terms, min(j + 1, count - 1) * terms
        for group in range(len(a)):
            c0 = c1 = c2 = c3 = c4 = zero(c)
            at, ahead = 5 * group * terms, (j + 2 + group % 2) * terms
            for k in range(0, terms, width):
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


@leaf_kernel
def compress(a: Matrix, b_rows: Ints, into: Sparse) -> None:
    """Keep the entries of a that are not zero."""
    count = np.uint64(0)
    for i, row in enumerate(a.rows):
        for j, column in enumerate(a.columns):
            value = a.values[np.uint64(row + column)]
            into.values[count], into.places[count] = value, b_rows[j]
            count += np.uint64(value != 0)
        into.starts[i + 1] = count


@leaf_kernel
def add_sparse_product(a: Sparse, b: Array, b_columns: Ints, c: Matrix, fresh: np.bool_) -> None:
    """c ← c + a·b, or a·b if `fresh`."""
    for first in range(0, len(c.columns), 5):
        b0, b1, b2, b3, b4 = _five(b_columns, first)
        j0, j1, j2, j3, j4 = _five(c.columns, first)
        for row, i in enumerate(c.rows):
            c0 = c1 = c2 = c3 = c4 = zero(b)
            if not fresh:
                c0, c1 = panel(c.values, i + j0), panel(c.values, i + j1)
                c2, c3 = panel(c.values, i + j2), panel(c.values, i + j3)
                c4 = panel(c.values, i + j4)
            for entry in range(a.starts[row], a.starts[row + 1]):
                value, k = spread(a.values, entry), a.places[np.uint64(entry)]
                c0 = fma(value, panel(b, k + b0), c0)
                c1 = fma(value, panel(b, k + b1), c1)
                c2 = fma(value, panel(b, k + b2), c2)
                c3 = fma(value, panel(b, k + b3), c3)
                c4 = fma(value, panel(b, k + b4), c4)
            store(c.values, i + j0, c0)
            store(c.values, i + j1, c1)
            store(c.values, i + j2, c2)
            store(c.values, i + j3, c3)
            store(c.values, i + j4, c4)
