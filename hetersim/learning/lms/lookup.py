"""Tables that stand in for slow functions inside kernels: the ADC, and smooth curves."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from hetersim.arrays import Array, Floats
from hetersim.jit import inner_kernel, leaf_kernel
from hetersim.learning.lms.lanes import (
    Lanes,
    astype,
    gather,
    load,
    magnitude,
    repeated,
    store,
    view,
    where,
)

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
        return Converter(rows, 0.0)
    per_unit = 2.0 ** np.ceil(-np.log2(np.diff(starts).min()))  # a power of two scales exactly
    stretches = np.arange(int(starts[-1] * per_unit) + 2) / per_unit
    return Converter(rows[np.searchsorted(rows[:, 0], stretches)], float(per_unit))


@leaf_kernel
def convert(table: Converter, values: Array, out: Array) -> None:
    """Write the label of each value in rows of lanes.

    Zero counts as negative, as in the paper's cells (τⱼ, τⱼ₊₁].
    """
    if table.rows_per_unit:
        _look_up(table.rows, table.rows_per_unit, values, out)
    else:
        _compare(table.rows, values, out)


@inner_kernel
def _with_sign(value: Lanes, label: Lanes) -> Lanes:
    return where(value > 0, label, -1 * label)


@inner_kernel
def _compare(rows: Array, values: Array, out: Array) -> None:
    """For one, two or four rows."""
    second, third = rows[min(1, len(rows) - 1)], rows[min(2, len(rows) - 1)]
    thresholds = rows[0, 0], second[0], third[0]
    labels = rows[0, 1], rows[0, 2], second[2], third[2]
    for row in range(len(values)):
        value = load(values, row)
        size, label = magnitude(value), repeated(labels[0], value)
        if len(rows) > 1:
            label = where(size > thresholds[0], repeated(labels[1], value), label)
        if len(rows) > 2:
            label = where(size > thresholds[1], repeated(labels[2], value), label)
            label = where(size > thresholds[2], repeated(labels[3], value), label)
        store(out, row, _with_sign(value, label))


@inner_kernel
def _look_up(rows: Array, per_unit: float, values: Array, out: Array) -> None:
    last = repeated(len(rows) - 1, values)
    for row in range(len(values)):
        value = load(values, row)
        stretch = magnitude(value) * per_unit
        place = 3 * astype(where(last > stretch, stretch, last), np.int32)
        above = magnitude(value) > gather(rows, place)
        store(out, row, _with_sign(value, gather(rows, where(above, place + 2, place + 1))))


class Curve(NamedTuple):
    """A function of a positive number, linear between knots and level beyond them."""

    values: Array
    first: int
    """The number of the first knot."""


def tabulate(function: Callable[[Floats], Floats], low: float, high: float) -> Curve:
    first, last = np.array([low, high], np.float32).view(np.int32) >> _KNOT_SHIFT
    knots = (np.arange(first, last + 2, dtype=np.int32) << _KNOT_SHIFT).view(np.float32)
    return Curve(function(knots.astype(np.float64)).astype(np.float32), int(first))


@inner_kernel
def read(curve: Curve, at: Lanes) -> Lanes:
    place = view(astype(at, np.float32), np.int32) - (curve.first << _KNOT_SHIFT)
    last = repeated(((len(curve.values) - 1) << _KNOT_SHIFT) - 1, place)
    place = where(place > 0, where(place > last, last, place), repeated(0, place))
    knot = place >> _KNOT_SHIFT
    beyond = astype(place & (2**_KNOT_SHIFT - 1), np.float32) * 2.0**-_KNOT_SHIFT
    left = gather(curve.values, knot)
    return left + beyond * (gather(curve.values, knot + 1) - left)
