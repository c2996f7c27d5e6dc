"""The steps of an LSTM through time, forwards and backwards.

    i, f, g, o = σ, σ, tanh, σ of z,  where z = W·x + b + U·h
    c ← f·c + i·g;  h ← o·tanh(c)

Arrays are time × samples × units. `hidden` and `cells` begin with the state before the first step.
"""

from functools import cache

import numpy as np

from hetersim.arrays import Array
from hetersim.jit import inline_kernel, kernel, simd_inner_kernel
from hetersim.learning.neural.layers.products import (
    ONE_PANEL,
    Matrix,
    add_product,
    by_entry,
    by_panel,
)

Fraction = tuple[float, tuple[float, ...], tuple[float, ...]]


@cache
def tanh_fraction(dtype: np.dtype) -> Fraction:
    """tanh(x) ≈ x·P(x²)/Q(x²) as (limit of x, P, Q), exact to the type's rounding.

    It is Lambert's x/(1 + x²/(3 + x²/(5 + …))), cut short. Unlike `math.tanh`, it vectorises.
    """
    limit, depth = (8.5, 14) if dtype.itemsize == 4 else (18.5, 30)
    p, q = np.array([0.0]), np.array([1.0])
    for odd in range(2 * depth - 1, 0, -2):
        p, q = q, np.polyadd(odd * q, np.append(p, 0))
    p, q = (np.trim_zeros(terms, "f") / q[-1] for terms in (p, q))
    return dtype.type(limit), tuple(p.astype(dtype)), tuple(q.astype(dtype))


@inline_kernel
def _polynomial(terms: tuple[float, ...], x: float) -> float:
    total = terms[0]
    for term in terms[1:]:
        total = total * x + term
    return total


@inline_kernel
def _tanh(x: float, fraction: Fraction) -> float:
    limit, p, q = fraction
    x = limit if x > limit else x
    x = -limit if x < -limit else x
    return x * _polynomial(p, x * x) / _polynomial(q, x * x)


@simd_inner_kernel
def _squash(values: Array, scales: Array, fraction: Fraction) -> None:
    """tanh where the scale is 1, and σ(x) = ½·tanh(½x) + ½ where it is ½."""
    one = values.dtype.type(1)
    for row in range(len(values)):
        for unit in range(values.shape[1]):
            scale = scales[unit]
            values[row, unit] = scale * _tanh(scale * values[row, unit], fraction) + (one - scale)


@kernel
def _add_step(rows: Array, recurrent: Matrix, total: Array) -> None:
    add_product(by_entry(rows), recurrent, by_panel(total), recurrent.values[:0], ONE_PANEL)


@kernel
def run_forward(
    gates: Array,
    recurrent: Matrix,
    hidden: Array,
    cells: Array,
    squashed: Array,
    fraction: Fraction,
) -> None:
    """`gates` comes in as W·x + b, and goes out as i, f, g, o. `squashed` gets tanh(c)."""
    steps, samples, units = squashed.shape
    scales = np.empty(4 * units, gates.dtype)
    for unit in range(4 * units):
        scales[unit] = 1 if unit // units == 2 else 0.5
    for t in range(steps):
        _add_step(hidden[t], recurrent, gates[t])
        _squash(gates[t], scales, fraction)
        z, before, after = gates[t].reshape(samples, 4, units), cells[t], cells[t + 1]
        for n in range(samples):
            for u in range(units):
                squashed[t, n, u] = after[n, u] = (
                    z[n, 1, u] * before[n, u] + z[n, 0, u] * z[n, 2, u]
                )
        _squash(squashed[t], scales[2 * units :], fraction)
        h = hidden[t + 1]
        for n in range(samples):
            for u in range(units):
                h[n, u] = z[n, 3, u] * squashed[t, n, u]


@kernel
def run_backward(
    gates: Array,
    recurrent: Matrix,
    cells: Array,
    squashed: Array,
    of_hidden: Array,
    of_cell: Array,
    of_z: Array,
) -> None:
    """Fill `of_z`. The gradients of h and c come in from the loss, and go out through time too."""
    steps, samples, units = squashed.shape
    one = gates.dtype.type(1)
    for t in range(steps - 1, -1, -1):
        z, dz = gates[t].reshape(samples, 4, units), of_z[t].reshape(samples, 4, units)
        dh, before, tanh_c = of_hidden[t + 1], cells[t], squashed[t]
        for n in range(samples):
            for u in range(units):
                o, tanh = z[n, 3, u], tanh_c[n, u]
                dz[n, 3, u] = dh[n, u] * tanh * o * (one - o)
                of_cell[n, u] += dh[n, u] * o * (one - tanh * tanh)
            for u in range(units):
                i, g = z[n, 0, u], z[n, 2, u]
                dz[n, 0, u] = of_cell[n, u] * g * i * (one - i)
                dz[n, 2, u] = of_cell[n, u] * i * (one - g * g)
            for u in range(units):
                f = z[n, 1, u]
                dz[n, 1, u] = of_cell[n, u] * before[n, u] * f * (one - f)
                of_cell[n, u] *= f
        _add_step(of_z[t], recurrent, of_hidden[t])
