"""Tables that stand in for slow functions inside kernels: the ADC, and smooth curves."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from hetersim.arrays import Array, Floats
from hetersim.jit import inline_kernel, simd_leaf_kernel

_COMPARED = 4
"""Up to this many positive labels, comparing with each threshold beats looking one up."""
_KNOT_SHIFT = 16
"""A float32 without this many low bits numbers a knot, which gives 128 knots an octave."""


class Converter(NamedTuple):
    """The positive half of a symmetric quantizer, as rows of (threshold, below, above).

    A narrow one lists its thresholds. A wide one has a row for each of many equal stretches of
    the axis, which are so short that none holds two thresholds.
    """

    rows: Array
    rows_per_unit: float
    """Zero where the rows list the thresholds."""


def converter(starts: Floats, labels: Floats, real: type[np.floating]) -> Converter:
    """For the cells that begin at `starts`, to convert values of type `real`."""
    rows = np.c_[np.r_[starts[1:], np.inf], labels, np.r_[labels[1:], labels[-1]]].astype(real)
    if len(labels) <= _COMPARED:
        return Converter(rows[np.minimum(np.arange(_COMPARED - 1), len(rows) - 1)], 0.0)
    per_unit = 2.0 ** np.ceil(-np.log2(np.diff(starts).min()))  # a power of two scales exactly
    stretches = np.arange(int(starts[-1] * per_unit) + 2) / per_unit
    return Converter(rows[np.searchsorted(rows[:, 0], stretches)], float(per_unit))


@simd_leaf_kernel
def convert(table: Converter, values: Array, out: Array) -> None:
    """Write each value's label. Zero counts as negative, as in the paper's cells (τⱼ, τⱼ₊₁]."""
    rows = table.rows
    if not table.rows_per_unit:
        first, second, third = rows[0, 0], rows[1, 0], rows[2, 0]
        labels = rows[0, 1], rows[0, 2], rows[1, 2], rows[2, 2]
        for index in range(len(values)):
            size = abs(values[index])
            label = labels[1] if size > first else labels[0]
            label = labels[2] if size > second else label
            label = labels[3] if size > third else label
            out[index] = label if values[index] > 0 else -label
        return
    per_unit, last = values.dtype.type(table.rows_per_unit), values.dtype.type(len(rows) - 1)
    for index in range(len(values)):  # three loops, so that the outer two vectorise
        place = abs(values[index]) * per_unit
        out[index] = place if place < last else last
    for index in range(len(values)):
        row = np.uint64(np.int64(out[index]))
        out[index] = rows[row, np.uint64(1 + (abs(values[index]) > rows[row, 0]))]
    for index in range(len(values)):
        out[index] = out[index] if values[index] > 0 else -out[index]


class Curve(NamedTuple):
    """A function of a positive number, linear between knots and level beyond them."""

    values: Array
    first: int
    """The number of the first knot."""


def tabulate(function: Callable[[Floats], Floats], low: float, high: float) -> Curve:
    first, last = np.array([low, high], np.float32).view(np.int32) >> _KNOT_SHIFT
    knots = (np.arange(first, last + 2, dtype=np.int32) << _KNOT_SHIFT).view(np.float32)
    return Curve(function(knots.astype(np.float64)).astype(np.float32), int(first))


@inline_kernel
def read(curve: Curve, at: float) -> float:
    place = np.float32(at).view(np.int32) - (curve.first << _KNOT_SHIFT)
    place = max(0, min(place, ((len(curve.values) - 1) << _KNOT_SHIFT) - 1))
    knot = np.uint64(place >> _KNOT_SHIFT)
    beyond = np.float32(place & ((1 << _KNOT_SHIFT) - 1)) * np.float32(2.0**-_KNOT_SHIFT)
    left, right = curve.values[knot], curve.values[knot + np.uint64(1)]
    return left + beyond * (right - left)  # type: ignore[no-any-return]
